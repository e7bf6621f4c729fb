"""Runs commands in forks of one process that has imported Gossamer, as imports take most of their time.

Each command still has a process, files, folder and environment of its own.
"""

import atexit
import gc
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from functools import cache
from importlib import import_module

_IMPORTED = (
    "gossamer.cli.main gossamer.cli.crawl gossamer.cli.inspect gossamer.cli.history gossamer.cli.data"
    " gossamer.cli.check gossamer.cli.steering gossamer.api.handle gossamer.api.data gossamer.jobs.exports"
    " gossamer.table.db.postgres gossamer.storage.s3 pyarrow.parquet turbohtml"
)
_READ_AT_START = ("PYTHON", "LD_")  # variables that a running interpreter no longer looks at
_lock = threading.Lock()


def can_run(env):
    names = {name for name in (*env, *os.environ) if name.startswith(_READ_AT_START)}
    return all(
        env.get(name) == os.environ.get(name) for name in names - {"PYTHONDONTWRITEBYTECODE"}
    )


def run(words, cwd, env, input, timeout):
    """Like subprocess.run with captured output, in bytes."""
    with ExitStack() as stack:
        ours, theirs = map(stack.enter_context, socket.socketpair())
        out, errors = (stack.enter_context(tempfile.TemporaryFile("a+b")) for _ in range(2))
        stdin, writer = os.pipe()
        with _lock:
            socket.send_fds(
                _server(), [b"x"], [theirs.fileno(), stdin, out.fileno(), errors.fileno()]
            )
        theirs.close()
        os.close(stdin)
        threading.Thread(target=_feed, args=(writer, input), daemon=True).start()
        ours.sendall(json.dumps([words, str(cwd), env]).encode() + b"\n")
        ours.settimeout(timeout)
        answers = stack.enter_context(ours.makefile())
        pid = int(answers.readline())
        try:
            status = int(answers.readline())
        except BaseException:
            os.kill(pid, signal.SIGKILL)
            raise
        out.seek(0)
        errors.seek(0)
        return subprocess.CompletedProcess(words, status, out.read(), errors.read())


def _feed(pipe, data):
    with suppress(BrokenPipeError), os.fdopen(pipe, "wb") as file:
        file.write(data)


@cache
def _server():
    """It ends when the test process does, as that closes the socket."""
    ours, theirs = socket.socketpair()
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with theirs:
        subprocess.Popen(
            [sys.executable, "-P", __file__], stdin=theirs, stdout=subprocess.DEVNULL, env=env
        )
    return ours


def _serve():
    for name in _IMPORTED.split():
        import_module(name)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=os.dup(0))
    while descriptors := socket.recv_fds(requests, 1, 4)[1]:
        if not os.fork():
            requests.close()
            _supervise(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)


def _supervise(channel, *standard):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with socket.socket(fileno=channel) as client, client.makefile("rb") as request:
        words, cwd, env = json.loads(request.readline())
        if not (pid := os.fork()):
            os.close(channel)
            _be_the_command(words, cwd, env, standard)
        client.sendall(b"%d\n" % pid)
        client.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def _be_the_command(words, cwd, env, standard):
    for number, descriptor in enumerate(standard):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir, sys.argv[1:], status = None, words, 1
    sys.path.insert(0, cwd)
    try:
        runpy.run_module("gossamer", run_name="__main__", alter_sys=True)
    except SystemExit as ending:
        status = ending.code or 0
    except BaseException:
        sys.excepthook(*sys.exc_info())
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(status)


if __name__ == "__main__":
    _serve()
