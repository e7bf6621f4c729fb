import gzip
import select
import socket
import socketserver
import threading
from base64 import b64encode

import pytest
from support.server import links, page, redirect, reply, star

SECRET = "hunter2secret"


def everything_stored(gossamer):
    files = [path for path in gossamer.dir.rglob("*") if path.is_file()]
    return b"".join(
        gzip.decompress(f.read_bytes()) if f.suffix == ".gz" else f.read_bytes() for f in files
    )


@pytest.mark.parametrize("way", ["header", "cookies", "auth", "url"])
def test_a_credential_reaches_one_origin_and_is_never_stored(gossamer, serve, way):
    site = serve()
    other = serve({"*": page()}, address=site.address)
    site.routes = {
        "/": reply(links("/a", "/away"), 200, f"Set-Cookie: s={SECRET}x"),
        "/away": redirect(other.url()),
        "/a": page(),
    }
    (gossamer.home / "jar").write_text(
        f"# Netscape\r\n#HttpOnly_{site.address}\tFALSE\t/\tFALSE\t0\tid\t{SECRET}\r\n"
    )
    words = {
        "header": [site.url(), "--header", f"X-Key: {SECRET}"],
        "cookies": [site.url(), "--cookies", "jar"],
        "auth": [site.url(), "--auth", f"me:{SECRET}"],
        "url": [site.url().replace("//", f"//me:{SECRET}@")],
    }[way]
    sent = b64encode(f"me:{SECRET}".encode()).decode() if way in ("auth", "url") else SECRET
    done = gossamer.crawl(
        *words, "--scope", "web", "--allow-private", "--header", "Accept-Language: de"
    )
    assert all(sent in request.head for request in site.log) and f"s={SECRET}x" in site.log[-1].head
    assert other.paths == ["/"] and other.log[-1].header("accept-language") == "de"
    seen_elsewhere = (
        "".join(r.head for r in other.log)
        + done.stdout
        + done.stderr
        + everything_stored(gossamer).decode("latin-1")
    )
    assert SECRET not in seen_elsewhere and sent not in seen_elsewhere
    assert "never stored" in gossamer.crawl(status=2).stderr
    gossamer.crawl(*words)
    gossamer.assert_archive_is_sound()


def test_with_several_seeds_the_origin_must_be_named(gossamer, serve):
    one, other = serve(star(0)), serve(star(0))
    words = (one.url(), other.url(), "--header", "X-Key: k")
    assert "--auth-origin" in gossamer.crawl(*words, status=2).stderr and not gossamer.dir.exists()
    gossamer.crawl(*words, "--auth-origin", other.origin)
    assert (one.log[-1].header("x-key"), other.log[-1].header("x-key")) == (None, "k")


def test_cookies_stay_with_their_site_and_survive_a_restart(gossamer, serve):
    other = serve(star(0))
    site = serve({"/": reply(links("/a", other.url()), 200, "Set-Cookie: lang=de"), "/a": page()})
    gossamer.crawl(site.url(), "--max-pages", 1, "--scope", "web", "--allow-private")
    gossamer.crawl("--max-pages", "none")
    assert (site.log[-1].header("cookie"), other.log[-1].header("cookie")) == ("lang=de", None)


class Proxy(socketserver.BaseRequestHandler):
    """Speaks HTTP and SOCKS5, and takes every request to the one site that it was given."""

    def handle(self):
        client, first = self.request, self.request.recv(65536)
        with socket.create_connection(self.server.target) as target:
            if first[:1] == b"\x05":
                client.sendall(b"\x05\x00")
                self.server.asked.append(client.recv(512))
                client.sendall(b"\x05\x00\x00\x01" + bytes(6))
            else:
                self.server.asked.append(first)
                target.sendall(first)
            while data := (source := select.select([client, target], [], [])[0][0]).recv(65536):
                (target if source is client else client).sendall(data)


@pytest.fixture
def proxy():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy) as server:
        server.asked, server.daemon_threads = [], True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("kind", ["http", "socks5", "environment"])
def test_a_proxy_carries_the_crawl_and_the_target_is_vetted(gossamer, serve, names, proxy, kind):
    site = serve({"*": page("http://inner.example/")})
    proxy.target, names.table = (site.address, site.port), {"inner.example": "127.5.0.1"}
    address = f"127.0.0.1:{proxy.server_address[1]}"
    gossamer.env |= {"HTTP_PROXY": f"http://me:{SECRET}@{address}"} if kind == "environment" else {}
    flag = () if kind == "environment" else ("--proxy", f"{kind}://{address}")
    (gossamer.home / "seeds").write_text("http://outer.example/")
    gossamer.crawl("--seeds", "seeds", *flag, "--dns", names.address, "--scope", "web")
    assert gossamer.captured() == ["http://outer.example/"] and b"outer.example" in proxy.asked[0]
    assert gossamer.why("http://inner.example/")["reason"] == "private"
    assert (b"Proxy-Authorization" in proxy.asked[0]) == (kind == "environment")
    assert b"Proxy-Authorization" not in everything_stored(gossamer)


def test_links_redirects_and_listed_names_never_lead_to_a_private_address(gossamer, serve, names):
    inner = serve({"*": page()}, name="inner.example")
    by_address = f"http://{inner.address}:{inner.port}"
    names.table = {"inner.example": inner.address}
    site = serve(
        {
            "/": page(inner.url("/link"), f"{by_address}/literal", "/r"),
            "/r": redirect(f"{by_address}/hop"),
        }
    )
    (gossamer.home / "seeds").write_text(inner.url("/listed"))
    gossamer.crawl(site.url(), "--seeds", "seeds", "--scope", "web", "--dns", names.address)
    assert not inner.log
    assert "--allow-private" in gossamer.why(inner.url("/listed"))["detail"]
    gossamer.crawl("--allow-private")
    assert sorted(inner.paths) == ["/hop", "/link", "/listed", "/literal"]
