"""Saves each checkpoint's batch for replay.py. Sites stay with the worker that their hash names."""

import pickle
from dataclasses import replace
from pathlib import Path

from gossamer.placement import claims, rounds
from gossamer.table.crawl import commit

_commit = commit.commit


def recording(db, committer, number, batch, segments, *rest):
    with Path(f"batches-{committer.lease}").open("ab") as file:
        pickle.dump((batch, [replace(append, pieces=[]) for append in segments]), file)
    _commit(db, committer, number, batch, segments, *rest)


commit.commit = recording
claims.claims = lambda lease, workers, held, free: [s.site for s in free if s.site % 4 == lease % 4]
rounds.plan_moves = lambda workers, strategy: []
