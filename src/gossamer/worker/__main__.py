"""A worker process. It reads its configuration from stdin, and stops when that pipe closes."""

import asyncio
import gc
import os
import signal
import sys

import msgspec
import uvloop

from gossamer import platform
from gossamer.errors import GossamerError, Unavailable, describe
from gossamer.log import say
from gossamer.table.cluster.leases import LeaseLost
from gossamer.table.db.sqlite import bind_quickly
from gossamer.worker.config import TRY_AGAIN, WorkerConfig
from gossamer.worker.crash_marker import CrashMarker
from gossamer.worker.loop import Worker


async def _work(config: WorkerConfig, crash_marker: CrashMarker) -> None:
    worker = Worker(config, crash_marker)
    loop = asyncio.get_running_loop()

    def launcher_left() -> None:
        loop.remove_reader(0)
        worker.stop()

    loop.add_signal_handler(signal.SIGTERM, worker.stop)
    loop.add_reader(0, launcher_left)
    await worker.run()


def main() -> None:
    if not (line := sys.stdin.buffer.readline()).endswith(b"\n"):
        return
    config = msgspec.json.decode(line, type=WorkerConfig)
    crash_marker = CrashMarker(config.crash_marker)
    os.dup2(2, 1)  # what a plugin prints must not mix with a command's result
    platform.raise_open_file_limit()
    # The table's thread gives up the GIL for every statement, and should get it back soon.
    sys.setswitchinterval(0.001)
    bind_quickly()
    gc.freeze()
    gc.set_threshold(20_000, 5, 5)
    try:
        uvloop.new_event_loop().run_until_complete(_work(config, crash_marker))
    except (LeaseLost, Unavailable) as error:
        say(f"gossamer: worker {config.lease} ends: {error}", "warning")
        os._exit(TRY_AGAIN)
    except (GossamerError, OSError) as error:
        crash_marker.fail(describe(error))
    # All is committed, and a thread that is still reading a huge page must not hold up the exit.
    sys.stdout.flush()
    os._exit(1 if crash_marker.failure else 0)


if __name__ == "__main__":
    main()
