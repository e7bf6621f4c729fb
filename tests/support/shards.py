"""A crawl's shards, as the command line shows them."""

STATE = (
    "select * from urls order by url",
    "select * exclude (warc_file) from captures order by id",
    "select * exclude (region) from sites order by site",
)


def use_postgres(gossamer, postgres):
    gossamer.env |= {
        "GOSSAMER_TABLE": postgres.new_database(),
        "GOSSAMER_ARCHIVE": str(gossamer.dir),
    }


def shards_of(gossamer):
    return gossamer.json("shard", "list")["shards"]


def place(gossamer, *sites):
    """Puts the first site on shard 1, the second on shard 2, and so on."""
    for shard, site in enumerate(sites, 1):
        gossamer.run("shard", "move", site, shard)


def state_of(gossamer, *flags):
    """All that a snapshot keeps of URLs, captures and sites."""
    return [gossamer.sql(query, *flags) for query in STATE]
