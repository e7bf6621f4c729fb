"""Fuzzes the compiled modules and the HTTP reader, guided by coverage, under ASan and UBSan.

    uv run --with atheris --with cython -m benchmarks.fuzz.run SECONDS [TARGET...]

It needs clang. Each named target of targets.py runs for SECONDS, on a copy of the package in which
every extension module of pyproject.toml is built with the sanitizers. Inputs that fail are saved
in the current folder.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import atheris

from benchmarks import ROOT

FLAGS = "-O1 -g -shared -fPIC -fwrapv -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all"
SAVED_FAILURES = 20
IN_CHILD = "FUZZ_WORK"  # names the temporary folder, in the process that runs a target


def build(work: Path) -> None:
    shutil.copytree(ROOT / "src", work / "src", ignore=shutil.ignore_patterns("*.so"))

    def build_module(module: dict) -> None:
        source, *others = (work / name for name in module["sources"])
        generated = source.with_suffix(".c")
        if source != generated:
            subprocess.run(
                [sys.executable, "-m", "cython", "-I", work / "src", source, "-o", generated],
                check=True,
            )
        built = work / "src" / f"{module['name'].replace('.', '/')}.so"
        includes = [sysconfig.get_path("include"), *module.get("include-dirs", ())]
        options = [*FLAGS.split(), *(f"-I{folder}" for folder in includes)]
        options += [f"-l{name}" for name in module.get("libraries", ())]
        subprocess.run(["clang", generated, *others, *options, "-o", built], check=True, cwd=work)

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(build_module, project["tool"]["setuptools"]["ext-modules"]))


def fuzz(work: Path, name: str, seconds: int) -> None:
    """Runs one target in this process, and never returns."""
    # The HTTP reader is Python. Tracing the other Python code would only slow the native targets.
    with atheris.instrument_imports(include=["gossamer.fetch"]):
        from benchmarks.fuzz.targets import TARGETS
    target, failures = TARGETS[name], 0
    (corpus := work / name).mkdir()
    for number, seed in enumerate(target.seeds):
        (corpus / str(number)).write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in word) for word in target.words)
    (words := work / f"{name}.dict").write_text("".join(f'"{word}"\n' for word in escaped))

    def check(data: bytes) -> None:
        nonlocal failures
        try:
            target.check(data)
        except Exception:
            failures += 1
            print("FAILED", file=sys.stderr, flush=True)
            if failures <= SAVED_FAILURES:
                Path(f"{name}-{failures}.bin").write_bytes(data)
                print(f"{name}-{failures}.bin: {traceback.format_exc(-1):.600}", flush=True)

    options = f"-max_total_time={seconds} -max_len=1200 -timeout=10 -artifact_prefix={name}-"
    atheris.Setup([name, str(corpus), f"-dict={words}", *options.split()], check)
    atheris.Fuzz()


def run(work: Path, name: str, seconds: int) -> bool:
    """Runs one target under the sanitizers, prints its figures, and returns whether it passed."""
    environment = os.environ | {
        IN_CHILD: str(work),
        "LD_PRELOAD": str(Path(atheris.path(), "asan_with_fuzzer.so")),
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=2:quarantine_size_mb=16",
        "PYTHONMALLOC": "malloc",  # so that ASan sees the bounds of each object
        "PYTHONPATH": os.pathsep.join(map(str, (work / "src", ROOT))),
    }
    command = [sys.executable, "-m", "benchmarks.fuzz.run", str(seconds), name]
    child = subprocess.run(command, env=environment, stderr=subprocess.PIPE, errors="replace")
    done = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", child.stderr)
    if child.returncode or not done:
        print(f"{child.stderr[-8000:]}\n{name}: crashed")
        return False
    failures = child.stderr.splitlines().count("FAILED")
    print(
        f"{name}: {int(done[1]):,} runs, {int(done[2]):,} edges covered, {failures:,} failures",
        flush=True,
    )
    return not failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("seconds", type=int, help="for each target")
    parser.add_argument(
        "targets", nargs="*", help='by default "all", which gives each input to every other'
    )
    arguments = parser.parse_args()
    if IN_CHILD in os.environ:
        fuzz(Path(os.environ[IN_CHILD]), arguments.targets[0], arguments.seconds)
    from benchmarks.fuzz.targets import TARGETS

    if arguments.seconds < 1 or not set(arguments.targets) <= set(TARGETS):
        parser.error(f"give at least 1 second, and any of these targets: {', '.join(TARGETS)}")
    with tempfile.TemporaryDirectory() as work:
        build(Path(work))
        passed = [run(Path(work), name, arguments.seconds) for name in arguments.targets or ["all"]]
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
