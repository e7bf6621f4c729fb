"""A worker process. It reads its orders from stdin, and stops when that pipe closes."""

import asyncio
import gc
import os
import resource
import signal
import sys
from contextlib import suppress

import msgspec
import uvloop

from gossamer.errors import GossamerError, Unavailable, describe
from gossamer.log import say
from gossamer.table.cluster.leases import LeaseLost
from gossamer.table.db.sqlite import bind_quickly
from gossamer.worker.config import TRY_AGAIN, WorkerConfig
from gossamer.worker.crash_marker import CrashMarker
from gossamer.worker.loop import Worker


async def _work(config: WorkerConfig, note: CrashMarker) -> None:
    worker = Worker(config, note)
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
    note = CrashMarker(config.note)
    os.dup2(2, 1)  # what a plugin prints must not mix with a command's result
    with suppress(ValueError, OSError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 1 << 16), most))
    # The table's thread gives up the GIL for every statement, and should get it back soon.
    sys.setswitchinterval(0.001)
    bind_quickly()
    gc.freeze()
    gc.set_threshold(20_000, 5, 5)
    try:
        uvloop.new_event_loop().run_until_complete(_work(config, note))
    except (LeaseLost, Unavailable) as error:
        say(f"gossamer: worker {config.lease} ends: {error}", "warning")
        os._exit(TRY_AGAIN)
    except (GossamerError, OSError) as error:
        note.fail(describe(error))
    # All is committed, and a thread that is still reading a huge page must not hold up the exit.
    sys.stdout.flush()
    os._exit(1 if note.failure else 0)


if __name__ == "__main__":
    main()
