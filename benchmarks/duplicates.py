"""The cost of finding near-duplicates among the products of one template.

    python benchmarks/duplicates.py [PRODUCTS...]

Every tenth product also has an alias. The sketch is timed beside a MinHash of 4-word shingles.
"""

import random
import resource
import sys
import tempfile
import time
import timeit
from functools import partial

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from rensa import RMinHash

from gossamer.jobs.duplicates import DUPLICATES, sketch
from gossamer.jobs.extractors import SCHEMAS


def prose(paragraphs):
    rng = random.Random(0)
    words = "the shirt is made of soft organic cotton and keeps its shape after 50 washes".split()  # noqa: SIM905
    return "\n\n".join(" ".join(rng.choices(words, k=40)) + "." for _ in range(paragraphs))


def word_shingles(text):
    words = text.lower().split()
    minhash = RMinHash(64, 1)
    minhash.update(list(map(" ".join, zip(*(words[n:] for n in range(4)), strict=False))))
    return minhash.digest()


def write_products(count, path):
    template = prose(4)
    with pq.ParquetWriter(path, SCHEMAS["pages"]) as writer:
        for start in range(0, count, 5000):
            rows = []
            for n in range(start, min(count, start + 5000)):
                row = sketch("Shop", f"Shirt\n\nSKU {n}\n\n{template}") | {"title": "Shop"}
                rows.append(row | {"capture": 2 * n, "url": f"http://shop/{n}"})
                if n % 10 == 0:
                    rows.append(row | {"capture": 2 * n + 1, "url": f"http://shop/{n}?ref=a"})
            writer.write_table(pa.Table.from_pylist(rows, SCHEMAS["pages"]))


def main():
    text = prose(60)[:10_000]
    for name, work in (("sketch", partial(sketch, "Shop")), ("word shingles", word_shingles)):
        seconds = min(timeit.repeat(partial(work, text), number=50, repeat=5)) / 50
        print(f"{name}: {seconds * 1000:.2f} ms for 10 kB")
    for count in map(int, sys.argv[1:] or (25_000, 100_000)):
        with tempfile.TemporaryDirectory() as folder, duckdb.connect() as sql:
            write_products(count, path := f"{folder}/pages.parquet")
            sql.execute(f"CREATE VIEW _of_pages AS FROM '{path}'")
            sql.execute("CREATE VIEW _current AS SELECT capture, url FROM _of_pages")
            start = time.process_time()
            ((found,),) = sql.sql(f"SELECT count(*) FROM ({DUPLICATES})").fetchall()
            seconds = time.process_time() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(f"{count:,} products: {found:,} aliases in {seconds:.2f} CPU-seconds, peak {peak} MB")


if __name__ == "__main__":
    main()
