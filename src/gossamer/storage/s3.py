"""An archive behind the S3 API. Keys come from the usual AWS_ variables."""

import asyncio
import atexit
import os
import re
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import obstore
import obstore.store
from obstore import exceptions

from gossamer.errors import GossamerError, Unavailable, UsageError
from gossamer.fetch.body import Body
from gossamer.storage.hedging import Hedger
from gossamer.storage.store import Store

_ONE_REQUEST = 100 << 20  # a larger file goes up in parts
_REFUSAL = re.compile(
    r"NoSuchBucket|AccessDenied|InvalidAccessKeyId|SignatureDoesNotMatch|40[13] [FU]"
)


class _ReadingLoop(asyncio.SelectorEventLoop):
    """An event loop for S3 reads that waits at exit for obstore's threads to leave it.

    Those threads deliver each result through `call_soon_threadsafe`. If one is still in that call
    when Python shuts down, the process aborts.
    """

    def __init__(self) -> None:
        super().__init__()
        self._callback_lock = threading.RLock()
        atexit.register(self._wait_for_callbacks)

    def call_soon_threadsafe(self, *arguments: Any, **options: Any) -> asyncio.Handle:  # type: ignore[override]
        with self._callback_lock:
            return super().call_soon_threadsafe(*arguments, **options)

    def _wait_for_callbacks(self) -> None:
        time.sleep(0.05)  # a cancelled request also calls back, and we cannot tell when
        with self._callback_lock:
            pass


class S3Store(Store):
    """A Store in an S3 bucket. Files are written once, and slow reads get a backup request."""

    appends = False

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        config: Any = dict(parse_qsl(parts.query))
        if (
            not re.fullmatch(r"[\w.-]+", parts.netloc)
            or "@" in parts.query
            or config.keys() - {"endpoint", "region"}
        ):
            raise UsageError(
                "--archive: expected s3://BUCKET/PREFIX, with no more than ?endpoint=URL&region=NAME;"
                " keys go in $AWS_ACCESS_KEY_ID and $AWS_SECRET_ACCESS_KEY"
            )
        self._url = f"s3://{parts.netloc}{parts.path}"
        endpoint = (
            config.get("endpoint")
            or os.environ.get("AWS_ENDPOINT_URL")
            or os.environ.get("AWS_ENDPOINT", "")
        )
        if (
            not os.environ.get("AWS_ACCESS_KEY_ID")
            and os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true"
        ):
            raise GossamerError(f"{self._url}: set $AWS_ACCESS_KEY_ID and $AWS_SECRET_ACCESS_KEY")
        with self._failures():
            self._store = obstore.store.S3Store(
                parts.netloc,
                prefix=parts.path.strip("/") or None,
                config=config,
                client_options={
                    "allow_http": endpoint.startswith("http:"),
                    "connect_timeout": "5s",
                    "timeout": "120s",
                },
                retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=5)},
            )
        # Reads of similar size take similar times, so each size class has its own Hedger.
        self._hedgers: defaultdict[int, Hedger] = defaultdict(Hedger)

    def locate(self, name: str) -> str:
        return f"{self._url}/{name}"

    def write(self, name: str, pieces: Iterable[Body]) -> None:
        blocks, start = (block for piece in pieces for block in piece.blocks()), bytearray()
        with self._failures(name):
            for block in blocks:
                start += block
                if len(start) > _ONE_REQUEST:
                    obstore.put(self._store, name, chain([bytes(start)], blocks))
                    return
            obstore.put(self._store, name, memoryview(start), use_multipart=False)

    def read(self, name: str, offset: int, length: int) -> bytes:
        reading = self._hedgers[(length >> 16).bit_length() // 2].run(
            lambda: obstore.get_range_async(self._store, name, start=offset, length=length)
        )
        with self._failures(name):
            return bytes(asyncio.run_coroutine_threadsafe(reading, self._loop).result())

    def size(self, name: str) -> int | None:
        with suppress(FileNotFoundError), self._failures(name):
            return obstore.head(self._store, name)["size"]
        return None

    def sizes(self, prefix: str) -> dict[str, int]:
        with self._failures():
            found: dict[str, int] = {}
            folder, _, start = prefix.rpartition("/")
            for batch in obstore.list(self._store, folder, offset=prefix if start else None):
                found |= {
                    file["path"]: file["size"] for file in batch if file["path"].startswith(prefix)
                }
                if batch and batch[-1]["path"] > f"{prefix}\x7f":
                    break
            return found

    def delete(self, name: str) -> None:
        with self._failures(name):
            obstore.delete(self._store, name)

    def rename(self, name: str, new_name: str) -> None:
        with self._failures(name):
            obstore.rename(self._store, name, new_name)

    def truncate(self, name: str, length: int) -> None:
        self.write(name, [Body(self.read(name, 0, length))])

    def local_path(self, name: str, cache: Path) -> Path:
        if not (path := cache / name).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(f".{secrets.token_hex(4)}.tmp")
            with self._failures(name):
                draft.write_bytes(obstore.get(self._store, name).bytes())
            draft.replace(path)
        return path

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        """A private event loop, because the caller may already be inside a running one."""
        loop = _ReadingLoop()
        threading.Thread(target=loop.run_forever, daemon=True).start()
        return loop

    @contextmanager
    def _failures(self, name: str = "") -> Iterator[None]:
        """Translates obstore's errors, whose messages may quote a signed request, into ours."""
        try:
            yield
        except (FileNotFoundError, exceptions.BaseError) as error:
            if refusal := _REFUSAL.search(str(error)):
                cause = (
                    "there is no such bucket"
                    if "Bucket" in refusal[0]
                    else "its server refuses our keys"
                )
                raise GossamerError(f"the archive {self._url}: {cause}") from None
            if isinstance(error, FileNotFoundError):
                raise FileNotFoundError(2, "No such file", self.locate(name)) from None
            answer = re.search(r"status code: (\d{3}[\w ]*)", str(error))
            if answer and answer[1].startswith("4") and not answer[1].startswith(("408", "429")):
                raise GossamerError(
                    f"{self.locate(name)}: its server answers {answer[1]}"
                ) from None
            raise Unavailable(
                f"the archive {self._url} is unavailable: {answer[1] if answer else 'no answer'}"
            ) from None
