import pytest

from gossamer import retrying


def test_only_the_named_error_is_retried_and_the_caller_may_give_up(monkeypatch):
    monkeypatch.setattr(retrying, "_INTERVAL", 0)
    outcomes, seen = [KeyError(1), KeyError(2), "done", ValueError(), KeyError(3)], []

    def work():
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        return outcome

    def give_up(error):
        raise error

    assert retrying.retry(work, KeyError, seen.append) == "done"
    with pytest.raises(ValueError):
        retrying.retry(work, KeyError, seen.append)
    assert [error.args for error in seen] == [(1,), (2,)]
    with pytest.raises(KeyError):
        retrying.retry(work, KeyError, give_up)


def test_a_wait_tries_once_even_with_no_time():
    assert retrying.wait_until(lambda: True, 60, seconds=0)
    assert not retrying.wait_until(lambda: False, 60, seconds=0)
    assert retrying.wait_until([True, False].pop, 0)
