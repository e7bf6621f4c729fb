"""One TLS context for all connections, which resumes a host's last session."""

import ssl
from typing import Any, Self, cast

from gossamer.settings import Settings

_KEPT_SESSIONS = 1000


class ResumingContext(ssl.SSLContext):
    """An SSL context that resumes TLS sessions.

    The event loop takes no session argument, but it makes each connection through `wrap_bio`.
    """

    _sessions: dict[str | bytes | None, ssl.SSLSession]

    @classmethod
    def default(cls) -> Self:
        """Starts from Python's default context, whose checks grow stricter with each version."""
        context = cast(Self, ssl.create_default_context())
        context.__class__, context._sessions = cls, {}
        return context

    def wrap_bio(
        self,
        incoming: ssl.MemoryBIO,
        outgoing: ssl.MemoryBIO,
        server_side: bool = False,
        server_hostname: str | bytes | None = None,
        session: Any = None,
    ) -> ssl.SSLObject:
        return super().wrap_bio(
            incoming,
            outgoing,
            server_side,
            server_hostname,
            self._sessions.pop(server_hostname, None),
        )

    def remember(self, connection: ssl.SSLObject) -> None:
        """Copying a session is costly, so this is only for a host that will need another connection."""
        if session := connection.session:
            self._sessions[connection.server_hostname] = session
            if len(self._sessions) > _KEPT_SESSIONS:
                del self._sessions[next(iter(self._sessions))]


def tls_context(settings: Settings) -> ResumingContext:
    context = ResumingContext.default()
    context.set_alpn_protocols(["http/1.1"])
    if settings.ca_file:
        context.load_verify_locations(settings.ca_file)
    if settings.insecure:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
