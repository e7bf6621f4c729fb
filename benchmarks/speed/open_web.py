"""Many small named sites of real news pages over TLS, beside wget2 and a floor.

    uv run -m benchmarks.speed.open_web ARTICLES [RUNS]

Each of 550 sites has an address, a chain of three certificates and ten stories. Their other links
lead out of the scope, so a crawler must resolve and judge each, and leave it. common/articles.py
describes the folder. Needs: apt-get install nginx-light dnsmasq-base wget2
"""

import gzip
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import trustme

from benchmarks.common import articles, manuals
from benchmarks.common.harness import CORES, isolate, measure, print_table

SITES, STORIES, NAMES_A_CERTIFICATE = 550, 10, 25
COMMANDS = {
    "Gossamer": "{python} -m gossamer crawl --seeds {work}/seeds.txt --dir {out} --delay 0 --quiet"
    " --workers 1 --allow-private",
    "wget2": "wget2 -q -r -l 0 --no-parent --max-threads=5 --compression=gzip --no-ocsp"
    " --ignore-tags=img,link,script,object,form,iframe --ca-certificate={work}/ca.pem"
    " -i {work}/seeds.txt -P {out}",
    "floor": "{python} {peers}/open_web_floor.py {work}/seeds.txt",
}
_CONFIG = """
daemon off; user root; pid {work}/nginx.pid; error_log {work}/error.log crit;
worker_rlimit_nofile 16384; events {{ worker_connections 8192; }}
http {{
  types {{ text/html html; }} gzip_static on; ssl_protocols TLSv1.3; server_names_hash_max_size 65536;
  log_format counted '$status $host $uri'; access_log {work}/access.log counted buffer=256k;
  {servers}
}}
"""
_LEADS_AWAY = re.compile(rb"<base\b[^>]*>|<meta\b[^>]*(?:robots|refresh)[^>]*>", re.I)


def write_stories(pages: list[articles.Article], root: Path) -> None:
    menu = b"".join(b'<a href="/story/%d.html">Story %d</a>' % (n, n) for n in range(STORIES))
    for number, page in enumerate(pages):
        own = rb"(?:(?:https?:)?//%b/|/(?=story/)|(?=\?))(?:story/)?" % re.escape(
            page.host.encode()
        )
        html = re.sub(rb"(href=[\"'])" + own, rb"\1/", _LEADS_AWAY.sub(b"", page.html))
        html = re.sub(rb"(?i)<body\b[^>]*>", lambda tag: tag[0] + menu, html)
        html += menu * (menu not in html)
        file = root / f"{number // STORIES}/story/{number % STORIES}.html"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(html)
        Path(f"{file}.gz").write_bytes(gzip.compress(html, 6))


def server_blocks(work: Path, hosts: list[str], folders: int) -> Iterator[str]:
    authority = trustme.CA(key_type=trustme.KeyType.RSA)
    authority.cert_pem.write_to_path(work / "ca.pem")
    issuer = authority.create_child_ca()
    for number, start in enumerate(range(0, len(hosts), NAMES_A_CERTIFICATE)):
        names, pem = hosts[start : start + NAMES_A_CERTIFICATE], work / f"{number}.pem"
        issuer.issue_cert(*names).private_key_and_cert_chain_pem.write_to_path(pem)
        yield (
            f"server {{ listen {manuals.PORT} ssl; server_name {' '.join(names)};"
            f" root {work}/{number % folders}; ssl_certificate {pem}; ssl_certificate_key {pem}; }}"
        )


@contextmanager
def name_server(work: Path, hosts: list[str]) -> Iterator[None]:
    lines = (f"127.4.{n // 250}.{n % 250 + 1} {host}\n" for n, host in enumerate(hosts))
    (work / "hosts").write_text("".join(lines))
    (work / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    flags = "-k -u root -C /dev/null --pid-file= --no-resolv --no-hosts --local=/#/ --local-ttl=300"
    with subprocess.Popen(["dnsmasq", *flags.split(), f"--addn-hosts={work}/hosts"]) as server:
        try:
            yield
        finally:
            server.terminate()


def run(command: str, work: Path, config: str) -> tuple[float, int, int]:
    """Returns pages a CPU-second, peak MB and the pages that were fetched twice."""
    (log := work / "access.log").unlink(missing_ok=True)
    # The crawler alone gets this resolv.conf, in a mount namespace of its own.
    mounted = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/resolv.conf && exec "$@"']
    with manuals.nginx(work, config), tempfile.TemporaryDirectory() as out:
        values = {"python": sys.executable, "peers": Path(__file__).with_name("peers")}
        words = command.format(work=work, out=out, **values).split()
        env = os.environ | {"SSL_CERT_FILE": str(work / "ca.pem")}
        usage = measure([*mounted, work / "resolv.conf", *words], core=CORES[0], ok=(0, 8), env=env)
    served = [line for line in log.read_text().splitlines() if line.startswith("200")]
    assert len(set(served)) == SITES * STORIES, f"{command} got {len(set(served))} pages"
    return len(set(served)) / usage.cpu, usage.peak_mb, len(served) - len(set(served))


def main(pages: list[articles.Article], runs: int) -> None:
    hosts = [f"www.site{n}.test" for n in range(SITES)]
    with tempfile.TemporaryDirectory() as folder, name_server(work := Path(folder), hosts):
        write_stories(pages, work)
        servers = "\n".join(server_blocks(work, hosts, len(pages) // STORIES))
        seeds = (f"https://{host}:{manuals.PORT}/story/0.html\n" for host in hosts)
        (work / "seeds.txt").write_text("".join(seeds))
        config = _CONFIG.format(work=work, servers=servers)
        rounds = [
            [run(command, work, config) for command in COMMANDS.values()] for _ in range(runs)
        ]
    rows = []
    for name, results in zip(COMMANDS, zip(*rounds, strict=True), strict=True):
        speeds, peaks, repeats = zip(*results, strict=True)
        ratios = [speed / one[1][0] for speed, one in zip(speeds, rounds, strict=True)]
        each = " ".join(f"{ratio:.2f}" for ratio in ratios)
        medians = (round(statistics.median(speeds)), f"{statistics.median(ratios):.2f}")
        rows.append((name, *medians, each, max(peaks), sum(repeats)))
    print_table(["", "pages/CPU-s", "to wget2's", "in each run", "peak MB", "fetched twice"], rows)


if __name__ == "__main__":
    isolate()
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(articles.load(Path(sys.argv[1])), int((*sys.argv, 5)[2]))
