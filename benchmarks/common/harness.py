"""What the benchmarks share: a network of loopback alone, and a meter for a process tree."""

import compileall
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import gossamer
from benchmarks import ROOT

GOSSAMER = [sys.executable, "-m", "gossamer"]
CORES = sorted(os.sched_getaffinity(0))


class Usage(NamedTuple):
    wall: float
    cpu: float  # of the command and every descendant that it waited for, start-up included
    peak_mb: int  # of the largest one
    written: int  # bytes that went to disk


def isolate() -> None:
    """Starts this script again in a network namespace, as the pages link to real hosts."""
    if "GOSSAMER_BENCHMARK_ISOLATED" not in os.environ:
        # An installed package is compiled, whatever PYTHONDONTWRITEBYTECODE says.
        compileall.compile_dir(Path(gossamer.__file__).parent, quiet=1)
        environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        script = ROOT / ".ci" / "loopback-only"
        os.execve(
            script,
            [script, sys.executable, *sys.orig_argv[1:]],
            environment | {"GOSSAMER_BENCHMARK_ISOLATED": "1"},
        )
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 1 << 16), most))


def measure(
    command: Sequence[Any], *, core: int | None = None, ok: Sequence[int] = (0,), **options: Any
) -> Usage:
    pinned = [] if core is None else ["taskset", "-c", core]
    began = time.monotonic()
    options.setdefault("stdout", subprocess.DEVNULL)
    process = subprocess.Popen([str(word) for word in (*pinned, *command)], **options)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in ok:
        sys.exit(f"{command} exited with {process.returncode}")
    wall, cpu = time.monotonic() - began, usage.ru_utime + usage.ru_stime
    return Usage(wall, cpu, usage.ru_maxrss // 1024, usage.ru_oublock * 512)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, as the docs show it."""
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
