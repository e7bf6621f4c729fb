"""Whatever a server sends, a CommonMark reader finds no HTML and no link that runs code."""

import json
import random
import re
from html import escape

import pytest
from markdown_it import MarkdownIt

from gossamer.fetch.head import parse_head
from gossamer.jobs.tree import write_tree
from gossamer.page.extract.chunks import chunks_of
from gossamer.page.extract.page import Page

READERS = [MarkdownIt("commonmark"), MarkdownIt("commonmark").enable("table")]
for reader in READERS:
    reader.validateLink = lambda url: True

PIECES = [
    *("<script>ring(1)</script>", "<img src=x onerror=ring(1)>", "<div", "<!--", "<?x ?>", "</p>"),
    *(
        "[a](javascript:ring(1))",
        "![a](data:text/html,x)",
        "<javascript:ring(1)>",
        "[r]",
        "](",
        ")",
    ),
    *("\n\n[r]: javascript:x\n", "[a](<java&#115;cript:x>)", "[a](\nvbscript:x)", "javascript:x"),
    *("`", "``", "```", "\n```\n", "\n~~~\n", "\\", "|", "\n|-|-|\n", "$$", "\\(", "\\)", "&lt;"),
    *(
        "\n",
        "\n\n",
        "\r",
        "\n    ",
        "\n> ",
        "\n- ",
        "\t",
        " ",
        "<",
        ">",
        "b",
        '"',
        "[",
        "]",
        "!",
        "*",
    ),
    *("é", "\x1b", "\xa0", "&#160;", "some words. ", "<http://a/", "# "),
]
ELEMENTS = [
    *(f"<{tag}>{{0}}</{tag}>" for tag in ("p", "h2", "pre", "code", "kbd", "b", "blockquote", "q")),
    "<ul><li>{0}<li>{1}</ul>",
    "<dl><dt>{0}<dd>{1}</dl>",
    "<table><tr><th>{0}<th>b<tr><td>{1}<td>c</table>",
    "<math><mi>{1}</mi></math>{0}",
    '<math alttext="{1}" display=block></math>{0}',
    '<img src="/i.png" alt="{1}" title="{1}">{0}',
    '<a href="{1}">{0}</a>',
    '<a href="/x#{1}" title="{1}">{0}</a>',
    '<a href="mailto:{1}">{0}</a>',
    '<pre data-lang="{1}">{0}</pre>',
    "{0}<br>{1}",
]


def hostile_text(rng, most=5):
    return "".join(rng.choices(PIECES, k=rng.randint(1, most)))


def hostile_html(rng, depth=3):
    if not depth or rng.random() < 0.2:
        return escape(hostile_text(rng))
    return "".join(
        rng.choice(ELEMENTS).format(hostile_html(rng, depth - 1), escape(hostile_text(rng)))
        for _ in range(rng.randint(1, 2))
    )


def page(body, mime="text/html"):
    head = f"HTTP/1.1 200 OK\r\nContent-Type: {mime}; charset=utf-8\r\n\r\n"
    return Page("http://a/", 0, parse_head(head.encode()), body.encode())


def live_parts(markdown):
    found = []
    for reader in READERS:
        tokens = reader.parse(markdown)
        for token in (*tokens, *(child for block in tokens for child in block.children or ())):
            target = token.attrs.get("href") or token.attrs.get("src") or ""
            if token.type.startswith("html") or re.match(r"(?i)(\w+script|data):", target):
                found.append(token.content or target)
    return found


@pytest.mark.parametrize("mime", ["text/html", "text/plain", "text/markdown"])
def test_no_page_chunk_or_file_has_live_markup(mime, tmp_path):
    for seed in range(150):
        rng = random.Random(seed)
        body = hostile_html(rng) if mime == "text/html" else hostile_text(rng, 30)
        markdown, size = page(body, mime).markdown, rng.choice([20, 60, 200])
        chunks = chunks_of("http://a/", markdown, size, is_markdown=mime != "text/plain")
        texts = [chunk.text for chunk in chunks]
        assert all(len(text) <= size for text in texts)
        title, folder = hostile_text(rng), tmp_path / str(seed)
        write_tree(["http://a/"], [["http://a/", title, "2026-01-01", markdown]], folder)
        file = next(folder.rglob("*.md")).read_text()
        assert json.loads(file.split("\n")[2].removeprefix("title: ")) == title
        for text in (markdown, *texts, file):
            assert not live_parts(text), (seed, text)


def test_escaped_text_reads_the_same_and_code_is_untouched():
    code = "`<b>` and [a](https://a/b)\n\n```html\n<script>x</script>\n```"
    assert page(code, "text/markdown").markdown == code
    markdown = page("Use <b>this</b>, a < b", "text/plain").markdown
    assert READERS[0].render(markdown) == "<p>Use &lt;b&gt;this&lt;/b&gt;, a &lt; b</p>\n"
    assert page(r"<p>If \(a&lt;b c&gt;d\) holds").markdown == "If $a< b c>d$ holds"


def test_awkward_emphasis_leaves_no_tags_behind():
    html = "<p>a<b>.x.</b>b <i>c</i><i>d</i> <code>e</code><code>&lt;em></code> &lt;em> <code>&lt;s></code>"
    assert READERS[0].render(page(html).markdown) == (
        "<p>a.x.b <em>c</em>d <code>e</code>&lt;em&gt; &lt;em&gt; <code>&lt;s&gt;</code></p>\n"
    )


def test_a_block_leaves_no_fence_open_for_the_next():
    html = "<b><pre>x</pre><math><mi>y</mi></math></b><pre>&lt;script></pre>"
    assert not live_parts(page(html).markdown)
