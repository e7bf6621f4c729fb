"""A TCP proxy that puts distance between clients and a server. It runs in a process of its own."""

import asyncio
import subprocess
import sys
from collections import deque

_END = b""


class Distance:
    """Delays every byte by half of `round_trip` seconds in each direction, at any bandwidth."""

    def __init__(self, port, round_trip):
        self._target = port
        self._process = subprocess.Popen(
            [sys.executable, "-I", __file__, str(port), str(round_trip)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.port = int(self._process.stdout.readline())

    def url(self, direct):
        return direct.replace(f":{self._target}/", f":{self.port}/")

    @property
    def round_trips(self):
        """How often a client has sent something after an answer."""
        return self._ask("round_trips")

    @property
    def held_bytes(self):
        return self._ask("held_bytes")

    def set_round_trip(self, seconds):
        self._ask(f"set_round_trip {round(seconds * 1e6)}")

    def stall(self, message_size=0):
        """Lets a client's message pass only up to this size, and nothing after it."""
        self._ask(f"stall {message_size}")

    def resume(self):
        self._ask("resume")

    def cut(self):
        """Ends all connections, and drops what is on its way."""
        self._ask("cut")

    def close(self):
        self._process.communicate()

    def _ask(self, command):
        print(command, file=self._process.stdin, flush=True)
        return int(self._process.stdout.readline())


class _Side(asyncio.Protocol):
    """One socket of a connection. What it receives is written to its peer after the delay."""

    def __init__(self, proxy, peer=None):
        self.proxy, self.peer, self.is_client = proxy, peer, peer is None
        self.transport, self.held, self.message_size = None, b"", 0
        self._line, self._loop = deque(), asyncio.get_running_loop()
        # TCP's handshake takes a round trip too.
        self._open_at = self._loop.time() + 2 * proxy.delay * self.is_client

    def connection_made(self, transport):
        self.transport = transport
        if self.is_client:
            self.proxy.clients.add(self)
            self._loop.call_soon(transport.pause_reading)  # Python 3.11.2 would ignore it here
            self._connecting = self._loop.create_task(self._connect())

    async def _connect(self):
        try:
            _, self.peer = await self._loop.create_connection(
                lambda: _Side(self.proxy, self), "127.0.0.1", self.proxy.target
            )
        except OSError:
            self.transport.abort()
        else:
            self.transport.resume_reading()

    def data_received(self, data):
        if not self.is_client:
            self.peer.message_size = 0
            self.send(data)
            return
        self.proxy.trips += not self.message_size
        room = 0 if self.held else max(0, min(len(data), self.proxy.limit - self.message_size))
        self.message_size += len(data)
        self.held += data[room:]
        if room:
            self.send(data[:room])

    def connection_lost(self, error):
        self.proxy.clients.discard(self)
        if self.peer:
            self.send(_END)

    def send(self, data):
        self._line.append((max(self._loop.time(), self._open_at) + self.proxy.delay, data))
        if len(self._line) == 1:
            self._loop.call_at(self._line[0][0], self._deliver)

    def _deliver(self):
        if (data := self._line.popleft()[1]) == _END:
            self.peer.transport.close()
        elif not self.peer.transport.is_closing():
            self.peer.transport.write(data)
        if self._line:
            self._loop.call_at(self._line[0][0], self._deliver)


class _Proxy:
    """The state that all connections share, and the commands that `Distance` sends."""

    def __init__(self, target, round_trip):
        self.target, self.delay = target, round_trip / 2
        self.clients, self.trips, self.limit = set(), 0, sys.maxsize

    async def serve(self):
        loop = asyncio.get_running_loop()
        server = await loop.create_server(lambda: _Side(self), "127.0.0.1", 0, backlog=1024)
        print(server.sockets[0].getsockname()[1], flush=True)
        while words := (await asyncio.to_thread(sys.stdin.readline)).split():
            print(getattr(self, words[0])(*map(int, words[1:])) or 0, flush=True)

    def round_trips(self):
        return self.trips

    def held_bytes(self):
        return sum(len(client.held) for client in self.clients)

    def set_round_trip(self, microseconds):
        self.delay = microseconds / 2e6

    def stall(self, limit):
        self.limit = limit

    def resume(self):
        self.limit = sys.maxsize
        for client in self.clients:
            if client.held:
                client.send(client.held)
                client.held = b""

    def cut(self):
        for client in self.clients:
            client.held = b""
            client.transport.abort()


if __name__ == "__main__":
    asyncio.run(_Proxy(int(sys.argv[1]), float(sys.argv[2])).serve())
