from gossamer.api.cached import Cached


def test_one_slow_read_delays_no_other_but_a_costly_value_is_kept():
    now, costs, reads = [0.0], iter([0.01, 20, 0.01, 2, 2, 2, 2]), []

    def read():
        reads.append(round(now[0]))
        now[0] += next(costs)

    cached = Cached(read, lambda: now[0])
    for _ in range(15):
        now[0] += 1
        cached()
    assert reads == [1, 2, 23, 24, 27, 30] and cached.age > 10
    cached.expire()
    cached()
    assert len(reads) == 7
