from support.server import reply
from warcio.archiveiterator import ArchiveIterator

from gossamer.archive.folder import FolderStore
from gossamer.archive.reading import read_record
from gossamer.archive.records import digest_of, exchange_records
from gossamer.archive.segments import SegmentWriter
from gossamer.fetch.body import Body
from gossamer.fetch.client import Response
from gossamer.fetch.head import parse_head


def test_segments_roll_over_and_each_starts_with_warcinfo(tmp_path):
    store, writer, places = FolderStore(tmp_path), SegmentWriter("c", 1, "agent", limit=3000), []
    for number in range(12):
        response = Response(parse_head(reply()), Body(b"%d" % number), None, "127.0.0.1", 0, 0)
        records = exchange_records(
            "http://e.org/", b"GET / HTTP/1.1\r\n\r\n", response, digest_of(response.body)
        )
        places.append(writer.append(records))
    names = {}
    for growth in writer.take():
        store.write(names.setdefault(growth.segment, growth.name), growth.pieces)
        assert store.sizes("warc/")[growth.name] == growth.length <= 3000
        with (tmp_path / growth.name).open("rb") as file:
            assert next(iter(ArchiveIterator(file))).rec_type == "warcinfo"
    assert len(names) > 2
    bodies = [read_record(store.read(names[segment], *span)).body for segment, *span in places]
    assert bodies == [b"%d" % number for number in range(12)]
