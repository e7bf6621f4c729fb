"""A process that runs task attempts. It reads each as a line of JSON, and replies with one."""

import gc
import os
import signal
import sys
import threading
import time

import msgspec

from gossamer.jobs.attempt import Attempt, run_attempt


def _end_with(launcher: int) -> None:
    while os.getppid() == launcher:
        time.sleep(0.5)
    os._exit(1)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The user's function may print or read, so the JSON lines get descriptors of their own.
    attempts, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    gc.set_threshold(20_000, 5, 5)
    for line in attempts:
        outcome = run_attempt(msgspec.json.decode(line, type=Attempt))
        sys.stdout.flush()
        answers.write(msgspec.json.encode(outcome) + b"\n")


if __name__ == "__main__":
    main()
