"""The plan by which a site is divided."""

from hypothesis import given
from hypothesis import strategies as st

from gossamer.model.partitions import KEY_SLOTS, Split
from gossamer.placement.splitting import plan_split


def test_hosts_come_first_and_only_one_that_is_too_large_is_spread():
    limits = {"a": 8, "b": 8, "c": 8}
    assert plan_split({"a": 10, "b": 6, "c": 4}, limits, 2) == Split(
        2, "", {"a": 0, "b": 1, "c": 1}
    )
    assert plan_split({"a": 90, "b": 6, "c": 4}, limits, 3).spread == {"a"}


def test_a_host_is_spread_over_no_more_workers_than_it_allows_requests():
    assert plan_split({"a": 100}, {"a": 3}, 8).count == 3
    assert plan_split({"a": 100}, {"a": 1}, 8) is None
    assert plan_split({"a": 100, "b": 1}, {}, 8) is None


@given(st.integers(2, 64), st.integers(-(1 << 63), (1 << 63) - 1), st.integers(0, 500))
def test_each_key_has_one_owner_and_shares_add_up(count, key, total):
    split = Split(count)
    owners = [n for n in range(count) if key & (KEY_SLOTS - 1) in split.slots_of(n)]
    assert owners == [split.owner_of_key(key)]
    assert sum(split.share_of(total, n) for n in range(count)) == total
