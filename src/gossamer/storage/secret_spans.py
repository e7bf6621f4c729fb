"""Where a stored body holds secrets. A later run or an export does not know them, and so needs this.

The field of the WARC record has an offset, a length and a placeholder for each secret's first use
in the decoded body.
"""

import re
from collections.abc import Mapping
from itertools import islice

from msgspec.structs import replace

from gossamer.fetch.body import Body
from gossamer.fetch.large_bodies import decode_body
from gossamer.storage.reading import SECRETS_FIELD, Record

_SPAN = re.compile(r"(\d{1,10}) (\d{1,10}) ([\w-]+)", re.A)
_MOST_SPANS = 200  # some readers refuse a WARC header of over 32 kB


def spans_of(body: bytes, placeholders: Mapping[bytes, bytes]) -> str:
    """`placeholders` are those of the secrets in the body, in the order in which they apply."""
    return ", ".join(
        f"{body.index(secret)} {len(secret)} {placeholder.decode()}"
        for secret, placeholder in islice(placeholders.items(), _MOST_SPANS)
    )


def holds_secrets(record: Record) -> bool:
    return SECRETS_FIELD.lower() in record.fields


def without_secrets(record: Record) -> Record:
    """If the record holds secrets, a copy with a decoded body that has their placeholders."""
    if not holds_secrets(record):
        return record
    hidden = body = decode_body(record.head, record.body).body.whole()
    for start, length, placeholder in _SPAN.findall(record.fields[SECRETS_FIELD.lower()])[
        :_MOST_SPANS
    ]:
        if secret := body[int(start) : int(start) + int(length)]:
            hidden = hidden.replace(secret, placeholder.encode())
    headers = {k: v for k, v in record.head.headers.items() if not k.endswith("-encoding")}
    return record._replace(head=replace(record.head, headers=headers), body=Body(hidden))
