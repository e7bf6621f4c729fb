"""One HTTP/2 connection to a server, carrying several requests at a time."""

import asyncio
from collections.abc import Callable
from typing import Any

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import DenialOfServiceError, ProtocolError
from h2.settings import SettingCodes, Settings

from gossamer.fetch.bandwidth import Bandwidth
from gossamer.fetch.connecting import BaseConnection
from gossamer.fetch.download import head_too_large
from gossamer.fetch.http2.messages import request_fields
from gossamer.fetch.http2.stream import Stream, Unanswered
from gossamer.fetch.transport import ProtocolRefused
from gossamer.model.reasons import Reason
from gossamer.web.rules import limits

_SMALLEST_WINDOW, _LARGEST_WINDOW = 65_535, 2 << 20
_WINDOWS_A_CONNECTION = 4
_MOST_STREAMS = 10_000  # the library remembers closed streams, so a connection must not live on
_MOST_UNREAD = 4 << 20  # of our bytes, apart from request bodies
# The library would end the whole connection for one odd header. messages.py makes them safe.
_CONFIG = H2Configuration(
    validate_inbound_headers=False, normalize_inbound_headers=False, validate_outbound_headers=False
)


class _Framing(H2Connection):
    """The library takes GOAWAY for the end, but a server may still finish the earlier streams."""

    def _receive_goaway_frame(self, frame: Any) -> tuple[list[Any], list[events.Event]]:
        event = events.ConnectionTerminated()
        event.error_code, event.last_stream_id = frame.error_code, frame.last_stream_id
        return [], [event]


class Connection(BaseConnection):
    """Writes requests as streams, and passes the events that arrive to each stream."""

    def __init__(self, bandwidth: Bandwidth, *, prior_knowledge: bool) -> None:
        super().__init__(bandwidth)
        self.streams: dict[int, Stream] = {}
        self.uses = 0
        self.speaks_http2 = prior_knowledge
        self.has_settings = self._has_read = False
        self._is_retired = False  # it takes no new stream, and closes after its last one
        self._uploaded = 0
        self._changed = asyncio.Event()
        self._h2 = _Framing(_CONFIG)

    @property
    def is_usable(self) -> bool:
        return self.open and not self._is_retired and not self.transport.is_closing()

    @property
    def has_room(self) -> bool:
        return len(self.streams) < self._h2.remote_settings.max_concurrent_streams

    async def change(self) -> None:
        """Waits until settings come, a stream ends, or the connection does."""
        self._changed.clear()
        await self._changed.wait()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        if self.tls and self.tls.selected_alpn_protocol() == "h2":
            self.speaks_http2 = True
        if not self.speaks_http2:
            return
        # What a server has sent of a stream that we reset must still be read, and counts as
        # bandwidth. So under a limit the window is a quarter of a second's worth.
        rate = self._bandwidth.rate
        window = (
            int(min(max(rate / 4, _SMALLEST_WINDOW), _LARGEST_WINDOW)) if rate else _LARGEST_WINDOW
        )
        self._h2.local_settings = Settings(
            initial_values={
                SettingCodes.ENABLE_PUSH: 0,
                SettingCodes.INITIAL_WINDOW_SIZE: window,
                SettingCodes.MAX_HEADER_LIST_SIZE: limits.HEAD_BYTES,
            }
        )
        self._h2.decoder.max_header_list_size = limits.HEAD_BYTES
        self._h2.initiate_connection()
        self._h2.increment_flow_control_window(_WINDOWS_A_CONNECTION * window - _SMALLEST_WINDOW)
        self._flush()

    def begin(self, stream: Stream) -> None:
        stream.id = self._h2.get_next_available_stream_id()
        self._h2.send_headers(stream.id, request_fields(stream.request), not stream.unsent)
        self.streams[stream.id] = stream
        self.uses += 1
        self._is_retired = self.uses >= _MOST_STREAMS
        stream.start_clock()
        self._upload(stream)
        self._flush()

    def cancel(self, stream: Stream) -> None:
        if stream.id in self.streams:
            self._finish(stream)
            self._flush()

    def data_received(self, data: bytes) -> None:
        # A first frame is short, so it starts with 0. In text the library would see a huge length.
        if not self.speaks_http2 or (data[0] and not self._has_read):
            self.close()
        if not self.open:
            return
        self._has_read = True
        pause = self._pause_after(len(data))
        try:
            for event in self._h2.receive_data(data):
                self._handle(event)
            for stream in self.streams.values():
                self._upload(stream)
                if pause:
                    stream.allow_for(pause)
        except DenialOfServiceError:
            # The library does not say whose headers they were.
            is_shared = len(self.streams) > 1
            self._fail_all(lambda: head_too_large(retry=is_shared))
        except (ProtocolError, ValueError) as error:
            detail = f"the server broke the rules of HTTP/2: {error!s:.200}"
            self._fail_all(lambda: ProtocolRefused(Reason.PROTOCOL, detail, may_be_processed=True))
        self._flush()

    def connection_lost(self, exc: Exception | None) -> None:
        self.open = False
        for stream in list(self.streams.values()):
            # A server may close an idle connection just as we use it. That is not a failure.
            if stream.id > 1 and not stream.received and stream.request.repeatable:
                self._finish(stream, Unanswered("the connection closed before a reply came"))
            else:
                self._apply(stream, stream.break_off, "the connection closed")
        self._changed.set()

    def check_time(self, now: float, timeout: float, longest: float) -> None:
        for stream in list(self.streams.values()):
            self._apply(stream, stream.times_out, now, timeout, longest)
            if stream.id not in self.streams:
                self._is_retired = True  # the connection itself may be dead
        self._flush()

    def _handle(self, event: events.Event) -> None:
        if isinstance(event, events.DataReceived):
            # A body goes to memory or a file at once, so its window can open again.
            self._h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        if stream := self.streams.get(getattr(event, "stream_id", 0)):
            self._apply(stream, self._handle_on_stream, stream, event)
        elif isinstance(event, events.RemoteSettingsChanged):
            self.has_settings = True
            self._changed.set()
        elif isinstance(event, events.ConnectionTerminated):
            self._go_away(event.last_stream_id or 0, event.error_code)

    def _handle_on_stream(self, stream: Stream, event: events.Event) -> None:
        match event:
            case events.DataReceived():
                stream.take_data(event.data)
            case events.ResponseReceived():
                stream.take_head(event.headers)
            case events.StreamEnded():
                stream.end()
            case events.InformationalResponseReceived() | events.TrailersReceived():
                stream.count_fields(event.headers)
            case events.StreamReset(error_code=ErrorCodes.HTTP_1_1_REQUIRED):
                raise _http1_required(may_be_processed=stream.head is not None)
            case events.StreamReset(error_code=ErrorCodes.REFUSED_STREAM) if not stream.received:
                raise Unanswered("the server refused the stream")
            case events.StreamReset(error_code=code):
                stream.break_off(f"the stream was reset ({getattr(code, 'name', code)})")

    def _go_away(self, last_id: int, code: int | None) -> None:
        self._is_retired = True
        self._changed.set()
        for stream in list(self.streams.values()):
            is_taken = stream.id <= last_id or stream.received > 0
            if code == ErrorCodes.HTTP_1_1_REQUIRED and stream.head is None:
                self._finish(stream, _http1_required(may_be_processed=is_taken))
            elif not is_taken:
                detail = "the server ended the connection before it took the request"
                self._finish(stream, Unanswered(detail, is_routine=last_id > 0))

    def _apply(self, stream: Stream, step: Callable[..., object], *arguments: object) -> None:
        """Runs a step of one stream. If it fails, the other streams go on."""
        try:
            step(*arguments)
        except Exception as error:
            self._finish(stream, error)
        else:
            if stream.done:
                self._finish(stream)

    def _upload(self, stream: Stream) -> None:
        while stream.unsent:
            window = self._h2.local_flow_control_window(stream.id)
            if (size := min(window, self._h2.max_outbound_frame_size)) <= 0:
                return
            piece, stream.unsent = stream.unsent[:size], stream.unsent[size:]
            self._h2.send_data(stream.id, bytes(piece), end_stream=not stream.unsent)
            self._uploaded += len(piece)

    def _finish(self, stream: Stream, error: Exception | None = None) -> None:
        del self.streams[stream.id]
        if self.open and (state := self._h2.streams.get(stream.id)) and not state.closed:
            self._h2.reset_stream(stream.id, ErrorCodes.CANCEL)
        self._changed.set()
        if stream.answered.done():
            return
        if error is None:
            stream.answered.set_result(None)
        else:
            stream.answered.set_exception(error)

    def _fail_all(self, make_error: Callable[[], Exception]) -> None:
        self.close()
        for stream in list(self.streams.values()):
            self._finish(stream, make_error())

    def _flush(self) -> None:
        if not self.open or self.transport.is_closing():
            return
        if data := self._h2.data_to_send():
            self.transport.write(data)
        # A server could send PINGs for ever, and never read our answers.
        is_flooded = self.transport.get_write_buffer_size() > _MOST_UNREAD + self._uploaded
        if is_flooded or (self._is_retired and not self.streams):
            self.close()


def _http1_required(*, may_be_processed: bool) -> ProtocolRefused:
    detail = "the server asks for HTTP/1.1"
    return ProtocolRefused(Reason.PROTOCOL, detail, may_be_processed=may_be_processed)
