"""--lean on real applications."""

import re

from support.apps import mediawiki, shop


def test_lean_gets_every_article_of_a_wiki_in_few_requests(gossamer):
    with mediawiki() as wiki:
        gossamer.crawl(wiki.seed, "--lean")
        assert not wiki.missing()
        assert len(wiki.log) <= 160
    texts = gossamer.sql("select text from pages where regexp_matches(url, '/index.php/[^:?]*$')")
    assert len(texts) >= 40
    for (text,) in texts:
        assert len(text) > 500
        assert not re.search(r"Jump to|\[edit|Retrieved from|Privacy policy|Navigation menu", text)


def test_lean_gets_every_product_of_a_shop_and_leaves_its_cart_alone(gossamer):
    with shop() as app:
        gossamer.crawl(app.seed, "--lean")
        assert not app.missing()
        assert len(app.requests_to("/cart/")) <= 5
        assert not app.changes()
