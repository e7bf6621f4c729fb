"""A name has no address only if the name server says so of both A and AAAA."""

import time

import pytest
import uvloop
from dnslib import QTYPE, RCODE

from gossamer.fetch.dns import Resolver
from gossamer.model.reasons import FetchError


def failure_with(names, codes):
    def answer(request, handler):
        reply = request.reply()
        reply.header.rcode = getattr(RCODE, codes[QTYPE[request.q.qtype]])
        if reply.header.rcode in (RCODE.NOERROR, RCODE.NXDOMAIN):
            time.sleep(0.05)  # the empty answer comes last
        return reply

    async def look_up():
        resolver = Resolver([names.address])
        try:
            await resolver.resolve("e.org")
        finally:
            await resolver.close()

    names.resolve = answer
    with pytest.raises(FetchError) as raised:
        uvloop.run(look_up())
    return raised.value


@pytest.mark.parametrize(("failing", "other"), [("A", "AAAA"), ("AAAA", "A")])
@pytest.mark.parametrize("failure", ["SERVFAIL", "REFUSED"])
@pytest.mark.parametrize("empty", ["NOERROR", "NXDOMAIN"])
def test_an_empty_answer_does_not_hide_a_failure(names, failing, other, failure, empty):
    error = failure_with(names, {failing: failure, other: empty})
    assert error.retry and "has no address" not in error.verdict.detail


@pytest.mark.parametrize("empty", ["NOERROR", "NXDOMAIN"])
def test_two_empty_answers_are_final(names, empty):
    error = failure_with(names, {"A": empty, "AAAA": empty})
    assert not error.retry and error.verdict.detail == "e.org has no address"
