"""The crawl's regions and workers, as they describe themselves."""

from typing import NamedTuple

import msgspec

from gossamer.placement.loads import Load
from gossamer.table.db.database import Database

DEFAULT_REGION = "default"


class Seat(msgspec.Struct, frozen=True):
    """Where a worker runs."""

    region: str = DEFAULT_REGION
    rack: str = ""
    node: str = ""
    connections: int | None = None  # in place of the crawl's
    bind: str = ""


class Report(msgspec.Struct):
    """What a worker says of itself with each heartbeat."""

    load: Load = msgspec.field(default_factory=Load)
    time: float = 0.0  # on the table's clock
    in_flight: int = 0
    waits: dict[str, str] = {}  # what its largest sites are waiting for
    rate: float = 0.0  # captures a second
    links: int = 0
    links_sent: int = 0  # to a site that it does not hold
    statuses: dict[int, int] = {}  # captures since it began
    trouble: str = ""


class Member(NamedTuple):
    seat: Seat
    report: Report
    expired: bool


_decode_seat = msgspec.msgpack.Decoder(Seat).decode
_decode_report = msgspec.msgpack.Decoder(Report).decode


def members(db: Database) -> dict[int, Member]:
    """By lease."""
    now = db.now()
    rows = db.rows("SELECT id, seat, report, expires FROM leases WHERE ended = 0 ORDER BY id")
    return {
        lease: Member(
            _decode_seat(seat), _decode_report(report) if report else Report(), expires <= now
        )
        for lease, seat, report, expires in rows
    }


def reports(db: Database) -> dict[int, Report]:
    """Of the workers that are alive."""
    return {lease: member.report for lease, member in members(db).items() if not member.expired}
