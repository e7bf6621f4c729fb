"""Fuzzes the link scanner or the HTTP reader under AddressSanitizer. It needs gcc.

    uv run --with cython --with setuptools benchmarks/fuzz.py scanner|reader [SECONDS]

Inputs are seeded mutations, not guided by coverage. The scanner must agree with the DOM, and the
reader with itself at any split of the bytes. What fails is saved in the current folder.
"""

import gzip
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from pathlib import Path

import brotli

import gossamer
from gossamer.fetch.codings import decode
from gossamer.fetch.http1.reader import ResponseReader
from gossamer.model.reasons import FetchError
from gossamer.web.html import fingerprint
from gossamer.web.html.parse import read_with_dom, read_with_scanner

TAGS = "a area base meta p b div table tr td th caption select option svg text path title script style textarea iframe noembed head body form noscript template linearGradient"
MARKUP = [
    *(
        f"<{slash}{tag}{end}".encode()
        for tag in TAGS.split()
        for slash in ("", "/")
        for end in (">", " ")
    ),
    *b"href= src= rel=nofollow name=robots content= <!-- --> --!> <! <? <![CDATA[ ]]> &amp; &amp &#x41; &#0; &#150 &notit; &# # /> = ' \" < > & / 12:30 pm deadbeefdeadbeef".split(),
    *(b" ", b"\n", b"\r\n", b"\v", b"\f", b"\x01", b"\x7f", "é日😀".encode(), b"<a href=x>"),
]
HTTP = [
    *(
        b"\r\n",
        b"\n",
        b"\r\n\r\n",
        b" ",
        b":",
        b";",
        b"0",
        b"ffffffff",
        b"-1",
        b"\xb2",
        b"HTTP/1.1 100 Continue\r\n\r\n",
    ),
    *(
        b"Content-Length: 5\r\n",
        b"Transfer-Encoding: chunked\r\n",
        b"Content-Encoding: gzip, br\r\n",
        b"Connection: close\r\n",
    ),
]


def mutate(rng: random.Random, data: bytes, words: list[bytes]) -> bytes:
    for _ in range(rng.randrange(1, 12)):
        at = rng.randrange(len(data) + 1)
        insert = rng.choices(
            [rng.choice(words), b"", rng.randbytes(1), data[rng.randrange(at + 1) : at][:60]],
            [20, 4, 1, 3],
        )[0]
        data = data[:at] + insert + data[at + rng.choice((0, 0, 0, 1, 8)) :]
    return data


def scanner_trial(rng: random.Random) -> Callable[[], bytes | None]:
    pages = [
        path.read_bytes()
        for path in rng.sample(sorted(Path("/usr/share/doc").rglob("*.html")), 300)
    ]

    def trial() -> bytes | None:
        at = rng.randrange(len(page := rng.choice(pages)) + 1)
        data = mutate(rng, page[at : at + rng.choice((0, 0, 40, 400))], MARKUP)
        if (ours := read_with_scanner(data, "utf-8")) is None:
            return None
        found = [
            (set(p.links), p.nofollow_hrefs, p.base, sorted(p.metas), p.text)
            for p in (ours, read_with_dom(data, "utf-8"))
        ]
        is_stable = fingerprint.stable(ours.text) == fingerprint.stable_text(
            ours.text, fingerprint.is_volatile
        )
        return None if found[0] == found[1] and is_stable else data

    return trial


def read(pieces: list[bytes]) -> object:
    reader = ResponseReader(5000)
    try:
        if not any(reader.feed(piece) for piece in pieces):
            reader.close()
    except FetchError as error:
        return error.verdict
    return reader.head, reader.truncation, decode(reader.head, reader.body.start(5000), 100_000)


def reader_trial(rng: random.Random) -> Callable[[], bytes | None]:
    text = b"<p>Some words. " * 40
    bodies = {
        b"gzip": gzip.compress(text),
        b"br": brotli.compress(text),
        b"deflate": zlib.compress(text),
        b"zstd": b"\x28\xb5\x2f\xfd\x20\x02\x11\0\0ab",
        b"identity": text[:30],
    }
    answers = [
        b"HTTP/1.1 200 OK\r\nContent-Encoding: %b\r\n" % name + framing % (len(body), body)
        for name, body in bodies.items()
        for framing in (
            b"Content-Length: %d\r\n\r\n%b",
            b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n",
        )
    ]

    def trial() -> bytes | None:
        data, step = mutate(rng, rng.choice(answers), HTTP), rng.randrange(1, 30)
        try:
            return (
                None
                if read([data]) == read([data[at : at + step] for at in range(0, len(data), step)])
                else data
            )
        except Exception:
            return data

    return trial


def under_sanitizer() -> int:
    with tempfile.TemporaryDirectory() as work:
        copy = shutil.copytree(
            Path(gossamer.__file__).parent,
            Path(work, "gossamer"),
            ignore=shutil.ignore_patterns("*.so", "*.c"),
        )
        flags = {"CFLAGS": "-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all"}
        subprocess.run(
            [
                sys.executable,
                "-m",
                "Cython.Build.Cythonize",
                "-q",
                "-i",
                *copy.glob("web/html/*.pyx"),
            ],
            env=os.environ | flags,
            check=True,
            cwd=work,
        )
        runtime = [
            subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
            for name in ("libasan.so", "libstdc++.so")
        ]
        checked = {
            "LD_PRELOAD": " ".join(runtime),
            "ASAN_OPTIONS": "detect_leaks=0",
            "PYTHONMALLOC": "malloc",
            "PYTHONPATH": work,
        }
        return subprocess.run([sys.executable, *sys.argv], env=os.environ | checked).returncode


if __name__ == "__main__":
    if "ASAN_OPTIONS" not in os.environ:
        sys.exit(under_sanitizer())
    target, end = sys.argv[1], time.monotonic() + float((*sys.argv, 600)[2])
    attempt, trials, failures = (
        {"scanner": scanner_trial, "reader": reader_trial}[target](random.Random(1)),
        0,
        0,
    )
    while time.monotonic() < end:
        trials += 1
        if (failing := attempt()) is not None and (failures := failures + 1) <= 50:
            Path(f"{target}-{failures}.bin").write_bytes(failing)
    print(f"{target}: {trials:,} inputs, {failures:,} failures, with {gossamer.__file__}")
    sys.exit(bool(failures))
