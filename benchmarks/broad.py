"""20,000 named hosts at default politeness, on one worker.

    uv run benchmarks/broad.py [RUNS [TRIAL...]]

Needs what manuals.py needs, and libnginx-mod-http-echo for the slow replies.
"""

import socket
import statistics
import sys
import tempfile
import threading
from itertools import accumulate
from pathlib import Path

import manuals
import trustme
from harness import CORES, GOSSAMER, isolate, measure, print_table

HOSTS, NAMES_A_CERTIFICATE, PAGES_A_HOST = 20_000, 50, 2
CONFIG = """
load_module /usr/lib/nginx/modules/ngx_http_echo_module.so;
daemon off; user root; pid {work}/nginx.pid; error_log {work}/error.log crit;
events {{ worker_connections 19000; }}
http {{
  types {{ text/html html; }} gzip_static on; root {root};
  server_names_hash_max_size 200000; server_names_hash_bucket_size 128;
  log_format timed '$msec $request_time $status'; access_log {work}/access.log timed buffer=1m;
  server {{ listen {port} {tls} default_server backlog=8192; ssl_certificate {work}/0.pem; ssl_certificate_key {work}/0.pem; }}
  {servers}
}}
"""
SERVER = """server {{
  listen {port} {tls}; server_name {names}; ssl_certificate {pem}; ssl_certificate_key {pem};
  location / {{ echo_sleep {delay}; echo_exec @file; }} location @file {{ }}
}}"""


def answer_names(listener: socket.socket) -> None:
    """`host-N.test` has an IPv4 address of its own."""
    while True:
        query, asker = listener.recvfrom(512)
        question, number = query[12 : query.index(0, 12) + 5], int(query[18 : 13 + query[12]])
        is_ipv4 = question[-3] == 1
        record = b"\xc0\x0c\0\1\0\1\0\0\1\x2c\0\4\x7f\5" + number.to_bytes(2)
        listener.sendto(
            query[:2] + b"\x81\x80\0\1\0%c\0\0\0\0" % is_ipv4 + question + record * is_ipv4, asker
        )


def run(root: Path, first: str, delay: float, connections: int, tls: bool) -> tuple[float, ...]:
    names, authority = [f"host-{n}.test" for n in range(HOSTS)], trustme.CA()
    with tempfile.TemporaryDirectory() as work:
        servers = []
        for start in range(0, HOSTS, NAMES_A_CERTIFICATE):
            own, pem = names[start : start + NAMES_A_CERTIFICATE], f"{work}/{start}.pem"
            authority.issue_cert(*own).private_key_and_cert_chain_pem.write_to_path(pem)
            servers.append(
                SERVER.format(
                    port=manuals.PORT, names=" ".join(own), pem=pem, delay=delay, tls="ssl" * tls
                )
            )
        authority.cert_pem.write_to_path(f"{work}/ca.pem")
        Path(work, "seeds.txt").write_text(
            "".join(f"http{'s' * tls}://{name}:{manuals.PORT}/{first}\n" for name in names)
        )
        flags = f"--seeds {work}/seeds.txt --dir {work}/out --ca-file {work}/ca.pem --dns 127.0.0.1 --allow-private --workers 1 --quiet"
        with manuals.nginx(
            Path(work),
            CONFIG.format(
                work=work, root=root, port=manuals.PORT, tls="ssl" * tls, servers="\n".join(servers)
            ),
        ):
            usage = measure(
                [
                    *GOSSAMER,
                    "crawl",
                    *flags.split(),
                    "--connections",
                    connections,
                    "--max-pages-per-site",
                    PAGES_A_HOST,
                ],
                core=CORES[0],
            )
        log = [line.split() for line in Path(work, "access.log").read_text().splitlines()]
    events = sorted(
        event for end, took, _ in log for event in ((float(end) - float(took), 1), (float(end), -1))
    )
    pages = sum(status == "200" for *_, status in log)
    return (
        pages,
        max(accumulate(change for _, change in events)),
        pages / usage.cpu,
        usage.wall,
        usage.peak_mb,
    )


if __name__ == "__main__":
    isolate()
    (resolver := socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", 53))
    resolver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8 << 20)
    threading.Thread(target=answer_names, args=[resolver], daemon=True).start()
    trials = {
        "slow-plain": (manuals.corpus() / "2", "tutorial-sql.html", 5, 5000, False),
        "slow-tls": (manuals.corpus() / "2", "tutorial-sql.html", 5, 5000, True),
        "large-tls": (manuals.large_corpus() / "1", "tutorial-sql.html", 0.05, 256, True),
    }
    runs = int((*sys.argv, 3)[1])
    trials = {name: trials[name] for name in sys.argv[2:] or trials}
    print_table(
        ["20,000 hosts", "pages", "most in flight", "pages/CPU-s", "seconds", "peak MB"],
        (
            (
                name,
                *(
                    f"{statistics.median(column):,.0f}"
                    for column in zip(*(run(*trial) for _ in range(runs)), strict=True)
                ),
            )
            for name, trial in trials.items()
        ),
    )
