"""Says why a TLS handshake failed, and what the user can do about it."""

import ssl
from typing import Any

from gossamer.fetch.transport import ProtocolRefused
from gossamer.model.reasons import FetchError, Reason

_NO_ISSUER = 20  # OpenSSL's X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY
_MISSING_INTERMEDIATE = (
    "an intermediate certificate is missing (the server sent only its own, and no trusted"
    " authority signed that)"
)
_SIGNS_OF_AN_OLD_SERVER = (
    "unsupported protocol",
    "protocol version",
    "handshake failure",
    "insufficient security",
    "too small",
    "legacy",
    "wrong signature type",
)


def note_missing_intermediate(error: ssl.SSLCertVerificationError, connection: Any) -> None:
    """OpenSSL has the same words for this and for a whole chain from an unknown authority."""
    # The chain is public from Python 3.13 on.
    if error.verify_code == _NO_ISSUER and len(connection._sslobj.get_unverified_chain() or ()) < 2:
        error.verify_message = _MISSING_INTERMEDIATE


def handshake_error(error: ssl.SSLError | UnicodeError, *, insecure: bool) -> FetchError:
    if isinstance(error, ssl.SSLCertVerificationError):
        cause, remedy = error.verify_message, "--ca-file adds an authority"
        if cause == _MISSING_INTERMEDIATE:
            remedy = "its owner should send the full chain, --ca-file adds the issuer's certificate"
        elif "too weak" in cause:
            remedy = "its owner should replace the certificate"
        return FetchError(Reason.TLS, f"{cause}; {remedy}, --insecure skips the check")
    cause = (getattr(error, "reason", None) or str(error)).lower().replace("_", " ")
    if "no application protocol" in str(error):
        return ProtocolRefused(Reason.TLS, "the server takes neither HTTP/1.1 nor HTTP/2")
    if not insecure and any(sign in cause for sign in _SIGNS_OF_AN_OLD_SERVER):
        cause += "; --insecure allows old protocols and weak keys"
    return FetchError(Reason.TLS, f"the handshake failed: {cause}", retry=True)
