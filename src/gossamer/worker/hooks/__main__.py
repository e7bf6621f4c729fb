"""The process of a worker's hooks. It reads the plugins, and then batches of calls, from a socket."""

import os
import pickle
import signal
import socket
import sys
from contextlib import suppress

from gossamer import platform
from gossamer.errors import GossamerError
from gossamer.worker.hooks.calls import Calls
from gossamer.worker.hooks.messages import Answer, Unloadable, framed


def _serve(worker: socket.socket) -> None:
    def tell(message: object) -> None:
        worker.sendall(framed(message))

    requests = worker.makefile("rb")
    try:
        calls = Calls(pickle.load(requests), tell)
    except GossamerError as error:
        tell(Unloadable(str(error)))
        return
    while True:
        for method, argument in pickle.load(requests):
            tell(Answer(method(calls, argument)))


def main() -> None:
    platform.end_with_parent()
    # A signal to the whole process group is for the worker, which ends this process when it is done.
    signal.signal(signal.SIGTERM, lambda *_: None)
    worker = socket.socket(fileno=int(sys.argv[1]))
    worker.set_inheritable(False)
    with suppress(EOFError, ConnectionError, pickle.UnpicklingError):  # the worker has ended
        _serve(worker)
    os._exit(0)  # without waiting for the threads of a plugin


if __name__ == "__main__":
    main()
