"""Shares an IP address's limit between workers: its gate is open to one of them at a time."""

from gossamer.frontier.frontier import Frontier
from gossamer.frontier.politeness.limiters import RateLimiter
from gossamer.table.cluster.ip_locks import IpLockQueues
from gossamer.worker.steps.addresses import Addresses

_TURN_SECONDS = 1.0
_KEPT_IDLE_SECONDS = 20.0


class Turns:
    def __init__(self, frontier: Frontier, addresses: Addresses) -> None:
        self._frontier, self._addresses = frontier, addresses
        self._joined: dict[str, RateLimiter] = {}
        self._awaited: set[str] = set()
        self._began: dict[str, float] = {}
        self._contested: set[str] = set()

    @property
    def is_shared(self) -> bool:
        return bool(self._awaited or self._contested)

    @property
    def is_awaited(self) -> bool:
        return any(self._joined[address].waiting for address in self._awaited)

    def plan(self, now: float) -> tuple[list[str], list[str]]:
        """The queues to join and to leave. A gate shuts before the table hears of it."""
        join, leave = [], []
        self._addresses.has_new_gates = False
        for address, gate in list(self._addresses.gates.items()):
            is_wanted = bool(gate.waiting) or gate.wanted_at > now - 0.1
            if address not in self._joined:
                if is_wanted:
                    join.append(address)
            elif gate.ours and self._is_over(address, gate, now):
                gate.ours = False
                del self._joined[address], self._began[address]
                leave.append(address)
                if is_wanted:
                    join.append(address)
        for address in join:
            self._joined[address] = self._addresses.gates[address]
        self._awaited.update(join)
        return join, leave

    def learn(self, queues: IpLockQueues, now: float) -> None:
        self._contested = queues.behind
        for address in self._awaited - queues.ahead:
            gate = self._joined[address]
            # The worker before us may have sent a request just as it left.
            gate.ours, gate.sent_at, gate.open_at = True, now, now + gate.gap
            gate.wanted_at = max(gate.wanted_at, gate.open_at)
            self._began[address] = gate.open_at
            self._frontier.scheduler.release(gate, now)
        self._awaited &= queues.ahead

    def _is_over(self, address: str, gate: RateLimiter, now: float) -> bool:
        if address not in self._contested:
            return gate.wanted_at < now - _KEPT_IDLE_SECONDS
        began = self._began[address]
        has_had_its_share = now - began > _TURN_SECONDS and gate.sent_at >= began
        return has_had_its_share or gate.wanted_at < now - 0.1
