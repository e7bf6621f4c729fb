"""The text of a real WordPress."""

from support.apps.serving import prose
from support.apps.wordpress import wordpress


def test_every_post_has_its_comments_and_its_reply_pages_are_copies(gossamer):
    with wordpress(posts=2) as blog:
        with_code = blog.wanted[0]
        blog.edit(with_code, f"<p>{prose('code')}</p><pre><code>x = 1</code></pre>")
        replies = [f"{url}?replytocom={n}" for n, url in enumerate(blog.wanted, 2)]
        gossamer.crawl(*blog.wanted, *replies, "--scope", "page")
    rows = gossamer.lines("sql", "select url, text, markdown, duplicate_of from pages")
    assert {row["url"]: row["duplicate_of"] for row in rows} == {
        **dict.fromkeys(blog.wanted),
        **dict(zip(replies, blog.wanted, strict=True)),
    }
    for row in rows:
        assert "Ada" not in row["text"]
        assert "Ada" in row["markdown"].partition("## Comments")[2]
