"""Servers that speak HTTP/2: a scripted one, and nginx."""

import socket
import ssl
import struct
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import ProtocolError
from h2.settings import SettingCodes, Settings

from support.outside import program
from support.program import wait_for
from support.server import free_port, listens


def tls_context(authority, *protocols):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    context.set_alpn_protocols(protocols)
    return context


@dataclass
class Stream:
    """A request, and the ways to answer it."""

    peer: "Peer"
    id: int
    headers: dict
    time: float
    body: bytes = b""
    unsent: bytes = b""
    sent: int = 0
    ending: object = None
    resets: list = field(default_factory=list)

    @property
    def path(self):
        return self.headers[":path"]

    def head(self, status=200, *headers, type="text/html"):
        fields = [(":status", str(status)), ("content-type", type), *headers]
        self.peer.h2.send_headers(self.id, fields)

    def send(self, body, then=None):
        """Sends as fast as the client's window allows, and then ends the stream or calls `then`."""
        self.unsent, self.ending = body, then or (lambda: self.peer.h2.end_stream(self.id))

    def reset(self, code):
        self.peer.h2.reset_stream(self.id, code)

    def go_away(self, last_id, code=0):
        """Written by hand, as the library would send nothing after it."""
        self.peer.flush()
        self.peer.sock.sendall(b"\0\0\x08\x07\0\0\0\0\0" + struct.pack(">II", last_id, code))

    def hang_up(self):
        self.peer.flush()
        self.peer.sock.shutdown(socket.SHUT_RDWR)


def answer(body=b"", status=200, *headers, type="text/html"):
    def route(stream):
        stream.head(status, *headers, type=type)
        stream.send(body)

    return route


class Peer:
    """The server's side of one connection."""

    def __init__(self, site, sock):
        self.site, self.sock, self.streams = site, sock, {}
        lenient = {"validate_outbound_headers": False, "normalize_outbound_headers": False}
        self.h2 = H2Connection(H2Configuration(False, "utf-8", **lenient))
        limit = {SettingCodes.MAX_CONCURRENT_STREAMS: site.most_streams}
        self.h2.local_settings = Settings(False, limit)

    def serve(self):
        self.h2.initiate_connection()
        self.flush()
        while data := self.sock.recv(65536):
            for event in self.h2.receive_data(data):
                self._handle(event)
            for stream in self.streams.values():
                self._send_body(stream)
            self.flush()

    def flush(self):
        self.sock.sendall(self.h2.data_to_send())

    def _handle(self, event):
        match event:
            case events.RequestReceived(stream_id=number):
                self.streams[number] = Stream(self, number, dict(event.headers), time.time())
                self.site.log.append(self.streams[number])
            case events.DataReceived(stream_id=number):
                self.streams[number].body += event.data
                self.h2.acknowledge_received_data(event.flow_controlled_length, number)
            case events.StreamReset(stream_id=number):
                self.streams[number].resets.append(event.error_code)
            case events.StreamEnded(stream_id=number):
                stream = self.streams[number]
                route = self.site.routes.get(stream.path, answer(b"", 404))
                if isinstance(route, list):
                    route = route[min(self.site.paths.count(stream.path), len(route)) - 1]
                route(stream)

    def _send_body(self, stream):
        while stream.ending and not stream.resets:
            if not (piece := stream.unsent[stream.sent : stream.sent + 16384]):
                ending, stream.ending = stream.ending, None
                ending()
            elif piece := piece[: self.h2.local_flow_control_window(stream.id)]:
                self.h2.send_data(stream.id, piece)
                stream.sent += len(piece)
            else:
                return


class Http2Site:
    """A route is a function of the stream, or a list of them that are used in turn.

    A request in HTTP/1.1 gets the bytes of `refusal`, or by default just the server's settings.
    """

    address = "127.0.0.1"

    def __init__(self, routes, tls=None, most_streams=100, refusal=b""):
        self.routes, self.most_streams, self.refusal, self._tls = routes, most_streams, refusal, tls
        self.log, self.connections, self.refused = [], 0, 0
        self._listener = socket.create_server((self.address, 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def url(self, path="/"):
        return f"{'https' if self._tls else 'http'}://{self.address}:{self.port}{path}"

    @property
    def paths(self):
        return [stream.path for stream in self.log]

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                sock, _ = self._listener.accept()
                self.connections += 1
                threading.Thread(target=self._serve, args=(sock,), daemon=True).start()

    def _serve(self, sock):
        with suppress(OSError, ProtocolError), sock:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls is None:
                return self._speak(sock)
            if self.refusal is ALERT and b"\x02h2" not in sock.recv(65536, socket.MSG_PEEK):
                return self._refuse(sock)
            with self._tls.wrap_socket(sock, server_side=True) as secured:
                if self.refusal and secured.selected_alpn_protocol() != "h2":
                    return self._refuse(secured)
                return self._speak(secured)

    def _speak(self, sock):
        if self.refusal and not self._tls and sock.recv(3, socket.MSG_PEEK) != b"PRI":
            return self._refuse(sock)
        return Peer(self, sock).serve()

    def _refuse(self, sock):
        sock.recv(65536)
        self.refused += 1
        sock.sendall(self.refusal)


ALERT = b"\x15\x03\x03\0\x02\x02\x78"  # TLS: fatal, no_application_protocol


class Nginx:
    """Serves a folder over TLS with both protocols, and in cleartext with HTTP/2 alone."""

    def __init__(self, home, root, authority, directives=""):
        binary = program("nginx")
        self._home, port, clear_port = home, free_port(), free_port()
        self.origin, self.clear_origin = (
            f"https://127.0.0.1:{port}",
            f"http://127.0.0.1:{clear_port}",
        )
        home.mkdir()
        certificate = authority.issue_cert("127.0.0.1")
        certificate.private_key_and_cert_chain_pem.write_to_path(home / "key.pem")
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (home / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid nginx.pid; events {{}}
            http {{
                {" ".join(f"{kind}_temp_path temp;" for kind in kinds)}
                types {{ text/html html; video/mp4 film; }}
                log_format short '$server_protocol $connection $status $request_uri';
                access_log access.log short;
                server {{
                    listen 127.0.0.1:{port} ssl http2; listen 127.0.0.1:{clear_port} http2;
                    ssl_certificate key.pem; ssl_certificate_key key.pem;
                    ssl_protocols TLSv1.2 TLSv1.3;
                    root {root}; {directives}
                }}
            }}""")
        self._process = subprocess.Popen([binary, "-p", home, "-c", "nginx.conf", "-e", "stderr"])
        wait_for(lambda: listens(clear_port), self._process)

    def take_log(self):
        """The protocol, connection, status and path of each request since the last call."""
        lines = (self._home / "access.log").read_text().splitlines()
        (self._home / "access.log").write_text("")
        return [tuple(line.split()) for line in lines]

    def close(self):
        self._process.kill()
        self._process.wait()
