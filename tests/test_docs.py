import re

import pytest
from support.docs import ROOT, blocks
from support.server import links, reply

import gossamer as api
from gossamer.cli.parser import build_parser

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
EXAMPLES = [
    pytest.param(code, id=f"{page.stem}-{number}")
    for page in PAGES
    if "```python" in page.read_text()
    for number, code in enumerate(blocks(page, "python"))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_a_python_example_runs(gossamer, serve, code):
    home = b"<title>Home</title><h1>Welcome</h1><h2>Welcome back</h2><p>A few words"
    site = serve({"/docs/": reply(home + links("private/a"))})
    script = gossamer.home / "example.py"
    script.write_text(code.replace("https://example.org", site.origin))
    if function := re.fullmatch(r"def (\w+)\(page\):\n(?: .*\n)+", code):
        gossamer.crawl(site.url("/docs/"))
        gossamer.run("map", f"{script}:{function[1]}")
        assert gossamer.sql(f"select url from {function[1]}") == [(site.url("/docs/"),)]
    else:
        assert re.search(f"{site.origin}/docs/|Home", gossamer.script(script))


def test_the_reference_names_every_command_flag_and_export():
    commands = (ROOT / "docs/commands.md").read_text()
    parsers = build_parser().commands
    flags = [flag for flag in parsers["crawl"].flags() if not flag.startswith(("--no-", "--help"))]
    assert [word for word in [*parsers, *flags] if f"`{word}" not in commands] == []
    manual = (ROOT / "docs/python.md").read_text()
    names = [name for name in [*api.__all__, *dir(api.Crawl), *dir(api.Page)] if name[0] != "_"]
    assert [name for name in names if f"`{name}" not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_between_pages_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
