"""The dashboard as a team runs it: PostgreSQL and S3, named HTTPS hosts, and nginx before it."""

import ssl
from contextlib import closing

import trustme
from playwright.sync_api import expect
from support.dashboard import url_of
from support.http2 import Nginx
from support.server import page, reply, star

HOSTS = ("www.shop.org", "docs.library.org")
TOKEN = "a+b/c%41=="


def test_a_crawl_is_followed_to_its_end_under_a_path(gossamer, serve, names, on_cluster, tab):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(*HOSTS).configure_cert(tls)
    authority.cert_pem.write_to_path(gossamer.home / "ca.pem")
    routes = {"/": page("/kept", "/gone"), "/kept": reply("<title>Kept in S3</title><p>Words")}
    shop = serve(routes, address="127.4.0.1", name=HOSTS[0], tls=tls)
    library = serve(star(2000), address="127.4.0.2", name=HOSTS[1], tls=tls)
    names.table = {site.name: site.address for site in (shop, library)}
    access = ("--dns", names.address, "--ca-file", "ca.pem", "--delay", 0.1, "--quiet")
    dashboard = ("--dashboard", "--port", 0, "--token", TOKEN)
    crawl = gossamer.start("crawl", shop.url(), library.url(), *access, *dashboard)
    forward = f"proxy_pass {url_of(crawl)}; proxy_set_header X-Forwarded-For $remote_addr;"
    location = f"location /team/crawl/ {{ {forward} }}"

    with closing(Nginx(gossamer.home / "nginx", gossamer.home, authority, location)) as nginx:
        address = f"{nginx.origin}/team/crawl/"
        assert tab.goto(address).status == tab.goto(f"{address}metrics").status == 401
        tab.goto(f"{address}?token={TOKEN}")
        expect(tab.locator("#state")).to_have_text("Running")
        assert tab.url == address
        assert [cookie["path"].rstrip("/") for cookie in tab.context.cookies()] == ["/team/crawl"]

        # The archive is S3, so the table learns of pages only when the worker is idle.
        tab.get_by_label("Search sites").fill(library.url("/some/page?x=1"))
        expect(tab.locator("#sites td:first-child")).to_have_text(["library.org"])
        tab.get_by_role("button", name="Pause").click()
        expect(tab.locator("#state")).to_have_text("Paused")
        tab.locator("#errors tr", has_text="HTTP 404").get_by_role("link").click()
        cells = tab.locator("#url-list td")
        expect(cells).to_have_text([shop.url("/gone"), "HTTP 404", shop.url()])
        tab.get_by_label("URL", exact=True).fill(shop.url("/kept"))
        tab.get_by_role("button", name="Why?").click()
        expect(tab.locator("#inspection")).to_contain_text("Kept in S3")

        tab.get_by_role("button", name="Block").click()
        tab.evaluate("Object.defineProperty(document, 'hidden', {value: true})")
        expect(tab.locator("#warning")).to_contain_text("The run has ended")
        assert crawl.wait() == 0
        expect(tab.locator("#state")).to_have_text("Complete")
        pages = gossamer.json("status")["pages"]
        expect(tab.locator("#headline")).to_have_text(f"Complete: {pages} pages from 2 sites.")
        assert all(path.startswith(("/team/crawl/", "/favicon")) for *_, path in nginx.take_log())
