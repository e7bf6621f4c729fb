"""The browser reaches nothing but through the network that it is given."""

import select
import socket
from contextlib import ExitStack, closing

import pytest
from support.browser import LoopbackNetwork, Reader, data, hrefs, scripted
from support.server import redirect, reply

from gossamer.render import browser

# Each gets a forbidden port of its own, in place of TARGET.
ATTEMPTS = {
    "websocket": "new WebSocket('ws://TARGET/')",
    "websocket in a worker": "new Worker(blob(`new WebSocket('ws://TARGET/')`))",
    "webrtc": "call('stun:TARGET')",
    "webrtc over tcp": "call('turn:TARGET?transport=tcp')",
    "webtransport": "new WebTransport('https://TARGET/')",
    "shared worker": "new SharedWorker(blob(`fetch('http://TARGET/')`))",
    "worker": "new Worker(blob(`fetch('http://TARGET/')`))",
    "service worker": "ServiceWorkerContainer.prototype.register.call(navigator.serviceWorker, '/sw.js?TARGET')",
    "prefetch": "add('link', {rel: 'prefetch', href: 'http://TARGET/'})",
    "preconnect": "add('link', {rel: 'preconnect', href: 'http://TARGET/'})",
    "speculation": "add('script', {type: 'speculationrules', text: JSON.stringify({prefetch: [{urls: ['http://TARGET/']}], prerender: [{urls: ['http://TARGET/']}]})})",
    "beacon": "navigator.sendBeacon('http://TARGET/', 'x')",
    "events": "new EventSource('http://TARGET/')",
    "redirect": "fetch('/redirect?TARGET')",
    "frame": "add('iframe', {src: 'http://TARGET/'})",
    "redirect of a frame": "add('iframe', {src: '/redirect?TARGET'})",
    "popup": "add('a', {href: 'http://TARGET/', target: 'other'}).click()",
}
HELPERS = """
const blob = code => URL.createObjectURL(new Blob([code]));
const add = (name, fields) => document.body.appendChild(Object.assign(document.createElement(name), fields));
const call = urls => {
  const peer = window[urls] = new RTCPeerConnection({iceServers: [{urls, username: "a", credential: "b"}]});
  peer.createDataChannel("data");
  peer.setLocalDescription();
};
setTimeout(() => link("/done"), 2000);"""


@pytest.fixture
def attempt(serve):
    """Renders a page that tries every way out, and returns those that reached their port."""

    def answer(request):
        path, _, target = request.path.partition("?")
        if path == "/redirect":
            return redirect(f"http://{target}/")
        return reply(f"fetch('http://{target}/')", type="text/javascript")

    def run(reader):
        with ExitStack() as stack:
            listeners, code = {}, HELPERS
            for name, source in ATTEMPTS.items():
                tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
                udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
                udp.bind(tcp.getsockname())
                listeners |= {tcp: name, udp: name}
                code += source.replace("TARGET", f"127.0.0.1:{tcp.getsockname()[1]}") + ";\n"
            site = serve({"/": scripted(code), "*": answer})
            assert "/done" in hrefs(*reader.read(site, "/"))
            return {listeners[sock] for sock in select.select(listeners, [], [], 0)[0]}

    return run


def test_a_page_reaches_no_forbidden_server(reader, attempt):
    assert attempt(reader) == set()


def test_the_same_page_gets_out_of_a_browser_that_is_not_confined(attempt, monkeypatch):
    # Names still do not resolve, so the browser can reach only the test's own ports.
    only_loopback = (
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--allow-loopback-in-peer-connection",
        "--no-proxy-server",
    )
    monkeypatch.setattr(browser, "_NO_NETWORK", only_loopback)
    with closing(Reader()) as unconfined:
        assert attempt(unconfined) >= {
            "websocket",
            "websocket in a worker",
            "webrtc",
            "shared worker",
        }


def test_a_script_may_read_with_post_but_sends_no_form_and_keeps_no_popup(reader, serve):
    code = """
    load("/moved", {method: "POST", body: new Uint8Array([0, 255, 65])}).then(link);
    fetch("/delete", {method: "DELETE"}).catch(() => {});
    navigator.sendBeacon("/beacon", "x");
    new Worker("/worker.js");
    for (const form of document.forms) { form.submit(); form.querySelector("button").click(); }
    open("/popup");
    file.click();"""
    body = """<form method="post" action="/order"><button>Go</button></form>
    <form action="/search"><button>Go</button></form><a id="file" href="/file.zip" download>File</a>
    <link rel="prefetch" href="/prefetched"><img src="/a.png"><link rel="stylesheet" href="/a.css">"""
    site = serve(
        {
            "/": scripted(code, body),
            "/moved": redirect("/query", 307),
            "/query": lambda request: data("/" + request.body.hex()),
            "/worker.js": reply("fetch('/from-worker')", type="text/javascript"),
        }
    )
    network = LoopbackNetwork(site)
    [page] = reader.read(site, "/", network=network)
    assert (hrefs(page), page.links, page.redirect) == (
        ["/file.zip", "/00ff41"],
        [site.url("/popup")],
        None,
    )
    assert set(site.paths) == {
        "/",
        "/moved",
        "/query",
        "/worker.js",
        "/from-worker",
        "/a.png",
        "/a.css",
    }
    kinds = {request.url.removeprefix(site.origin): request.kind for request in network.asked}
    assert [kinds[path] for path in ("/query", "/a.png", "/a.css")] == ["data", "image", "style"]
    assert site.log[-1].header("User-Agent") == "Gossamer/test"
