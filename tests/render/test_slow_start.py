"""An application that computes for long before it draws, as a large one does on a busy machine."""

from support.browser import LINK, hrefs
from support.server import reply


def test_the_wait_for_a_page_starts_when_its_script_has_run(reader, serve):
    code = """for (const end = Date.now() + 2700; Date.now() < end;);
    setTimeout(() => link("/drawn"), 400);"""
    site = serve(
        {
            "/": reply('<body><script src="/app.js"></script>'),
            "/app.js": reply(LINK + code, type="text/javascript"),
        }
    )
    assert list(map(hrefs, reader.read(site, "/"))) == [["/drawn"]]
