"""The rendered page is what a reader would see."""

import lxml.html
from support.browser import LoopbackNetwork, data, hrefs, scripted
from support.server import redirect, reply

FEED = """
let batch = 0, busy = false;
const more = async () => {
  if (busy || batch == last) return;
  busy = true;
  link("/item/" + await load("/batch?" + ++batch), root).style.height = "150vh";
  busy = false;
};
more();"""
BATCHES = {"*": lambda request: data(request.path.partition("?")[2])}
ITEMS = [f"/item/{n}" for n in range(1, 5)]


def test_a_page_is_read_once_its_timers_requests_and_workers_are_done(reader, serve):
    worker = "setTimeout(() => postMessage('/computed'), 600)"
    site = serve(
        {
            "/timer": scripted("setTimeout(() => load('/name').then(link), 1500)"),
            "/screen": scripted("link(`/${innerWidth}x${document.documentElement.clientHeight}`)"),
            "/dialogs": scripted("alert('Hi'); link('/' + confirm('Delete?') + prompt('Name?'))"),
            "/poll": scripted(
                "link('/ok'); setInterval(() => load('/now?' + Date.now()).then(n => root.innerText = n), 300)"
            ),
            "/worker": scripted("new Worker('/w.js').onmessage = event => link(event.data)"),
            "/w.js": reply(worker, type="text/javascript"),
            "/name": data("/late"),
            "*": data(1),
        }
    )
    pages = reader.read(site, "/timer", "/dialogs", "/poll", "/worker", "/screen")
    assert list(map(hrefs, pages)) == [
        ["/late"],
        ["/falsenull"],
        ["/ok"],
        ["/computed"],
        ["/1280x900"],
    ]
    polls = sum(path.startswith("/now") for path in site.paths)
    reader.wait(1)
    assert sum(path.startswith("/now") for path in site.paths) == polls < 60


def test_feeds_are_scrolled_and_extended_up_to_a_limit(reader, serve):
    at_end = "onscroll = () => scrollY + innerHeight > root.offsetHeight - 99 && more();"
    sentinel = "new IntersectionObserver(([e]) => e.isIntersecting && more()).observe(end);"
    virtual = """
    const draw = () => {
      rows.replaceChildren();
      const first = Math.floor(box.scrollTop / 100);
      for (let n = first; n < Math.min(first + 6, 40); n++) link("/row/" + n, rows);
    };
    box.addEventListener("scroll", draw); draw();"""
    box = '<div id="box" style="height: 500px; overflow: auto"><div id="rows" style="height: 4000px"></div></div>'
    button = '<button onclick="more()"><span>Load more&hellip;</span></button>'
    site = serve(
        {
            "/scroll": scripted(f"const last = 4; {FEED} {at_end}"),
            "/observer": scripted(f"const last = 4; {FEED} {sentinel}", '<p id="end">End'),
            "/button": scripted(f"const last = 4; {FEED}", button),
            "/endless": scripted(f"const last = -1; {FEED}", button),
            "/virtual": scripted(virtual, box),
            **BATCHES,
        }
    )
    endless, rows, *feeds = reader.read(
        site, "/endless", "/virtual", "/scroll", "/observer", "/button"
    )
    assert list(map(hrefs, feeds)) == [ITEMS] * 3
    assert 4 < len(hrefs(endless)) <= 31
    assert len(hrefs(rows)) <= 6
    assert {*rows.links, *map(site.url, hrefs(rows))} == {site.url(f"/row/{n}") for n in range(40)}


def test_nothing_but_load_more_is_pressed(reader, serve):
    controls = """
    <button>Buy now</button> <button>Delete</button> <button>Send</button> <button>More</button>
    <button>Load more credits</button> <button>Show more and subscribe</button>
    <button aria-label="Load more">Pay</button> <button>Order <span>see more</span></button>
    <form><button>Load more</button></form> <button hidden>Load more</button>
    <button id="wanted">Mehr laden</button>"""
    code = "for (const b of document.querySelectorAll('button')) b.onclick = () => { fetch('/pressed/' + b.id) }"
    site = serve({"/": scripted(code, controls), "*": data(1)})
    reader.read(site, "/")
    assert site.paths == ["/", "/pressed/wanted"]


def test_shadow_trees_and_frames_are_written_into_the_page(reader, serve):
    other = serve({"/widget/": scripted("load('name').then(link)"), "/widget/name": data("far")})
    code = """
    const shadow = card.attachShadow({mode: "open"});
    shadow.innerHTML = "<h2>Before</h2><slot></slot><h2>After \\u00e9 &lt;b></h2>";
    link("/shadow", shadow);
    function Map() {}"""
    body = f"""<div id="card"><h2>Slotted</h2></div><noscript>Turn on JavaScript</noscript>
    <iframe src="/inner/page"></iframe><iframe src="{other.url("/widget/")}"></iframe>
    <iframe srcdoc="<a href=inline>inline</a>" sandbox></iframe>
    <script type="application/ld+json">{{"name": "Kept"}}</script><meta charset="utf-8">"""
    site = serve({"/": scripted(code, body), "/inner/page": scripted("link('near')")})
    [page] = reader.read(site, "/", network=LoopbackNetwork(site, other))
    assert hrefs(page) == ["/shadow", site.url("/inner/near"), other.url("/widget/far"), "inline"]
    tree = lxml.html.fromstring(page.html)
    assert tree.xpath("//h2/text()") == ["Before", "Slotted", "After é <b>"]
    assert tree.xpath("//script/text()") == ['{"name": "Kept"}']
    assert b"Turn on" not in page.html


def test_a_navigation_is_a_redirect_and_a_change_of_address_is_not(reader, serve):
    site = serve(
        {
            "/away": scripted("location.replace('/en/#/start')"),
            "/a/push": scripted("history.pushState(0, '', '/b/'); link('next'); history.back()"),
            "/hash": scripted("location.hash = '/home'; link('/kept')"),
            "/once": [scripted("location.reload()"), redirect("/moved")],
            "/blank": scripted("link('/kept'); onload = () => location = 'about:blank'"),
            "/again": scripted("link('/kept'); onload = () => location.reload()"),
        }
    )
    away, push, fragment, once, blank, again = reader.read(site, *site.routes)
    assert (away.redirect, once.redirect) == (site.url("/en/#/start"), site.url("/moved"))
    assert (hrefs(push), push.redirect) == ([site.url("/b/next")], None)
    assert (hrefs(fragment), fragment.redirect) == (["/kept"], None)
    assert (hrefs(again), again.redirect) == (["/kept"], None)
    assert (hrefs(blank), blank.redirect) == (["/kept"], None)
    assert site.paths.count("/again") == 4
    assert not {"/en/", "/moved"} & set(site.paths)


def test_each_route_is_rendered_afresh_in_a_reused_tab(reader, serve):
    site = serve(
        {
            "/": scripted(
                "link('/at' + location.hash.slice(1)); link('/' + (sessionStorage.n = +(sessionStorage.n ?? 0) + 1))"
            )
        }
    )
    pages = [reader.read(site, path)[0] for path in ("/", "/#/news", "/#!team", "/")]
    assert list(map(hrefs, pages)) == [
        ["/at", "/1"],
        ["/at/news", "/2"],
        ["/at!team", "/3"],
        ["/at", "/4"],
    ]


def test_cookies_pass_both_ways_and_stay_on_their_site(reader, serve):
    show = "link('/' + document.cookie.split('; ').sort() + '/' + localStorage.seen);"
    gate = scripted("document.cookie = 'zone=42'; localStorage.seen = 1; location.reload()")
    code = f"document.cookie = 'old=; max-age=0'; load('/token').then(() => {{ {show} document.cookie = 'last=1' }})"
    site = serve(
        {
            "/": lambda request: (
                scripted(code, "", "Set-Cookie: old=1") if request.header("Cookie") else gate
            ),
            "/token": data(1, "Set-Cookie: token=7"),
            "/show": scripted(show),
        }
    )
    network = LoopbackNetwork(site)
    assert hrefs(*reader.read(site, "/", network=network)) == ["/token=7,zone=42/1"]
    assert [request.header("Cookie") for request in site.log] == [None, "zone=42", "zone=42"]
    assert {cookie.name for cookie in network.jar.cookies()} == {"zone", "token", "last"}

    network.jar.reset([])  # as when the crawl logs in again
    assert hrefs(*reader.read(site, "/show", network=network)) == ["//1"]

    other = serve({"/": scripted("", f'<iframe src="{site.url("/show")}"></iframe>')})
    assert hrefs(*reader.read(other, "/", network=LoopbackNetwork(other, site)))[0].endswith(
        "//undefined"
    )
