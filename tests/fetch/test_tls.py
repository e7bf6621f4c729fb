"""Which TLS servers are reached with their certificate verified, and which only when insecure."""

import datetime
import importlib
import socket
import ssl
import threading

import pytest
import trustme
import uvloop
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from support.server import reply, star

from gossamer import UsageError, platform
from gossamer import open as open_crawl
from gossamer.fetch.http1.transport import Http1Transport
from gossamer.fetch.request import Request
from gossamer.model.reasons import FetchError
from gossamer.settings import Settings

pytestmark = pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
NAMES = ("e.org", "www.e.org", "f.org")


class NoThrottle:
    def time_to_wait(self):
        return 0

    def note_sent(self):
        pass


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture(scope="module")
def certificate(authority):
    return authority.issue_cert(*NAMES, key_type=trustme.KeyType.RSA)


@pytest.fixture
def ca_file(authority, tmp_path):
    authority.cert_pem.write_to_path(path := tmp_path / "ca.pem")
    return str(path)


def server_context(pem, suites="ALL", newest=ssl.TLSVersion.TLSv1_2):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_ciphers(f"{suites}:@SECLEVEL=0")
    context.minimum_version, context.maximum_version = ssl.TLSVersion.TLSv1, newest
    with trustme.Blob(pem).tempfile() as path:
        context.load_cert_chain(path)
    return context


@pytest.fixture
def serve_tls(serve, certificate):
    def start(*options, pem=None, name="e.org", routes=None, **more):
        context = server_context(
            pem or certificate.private_key_and_cert_chain_pem.bytes(), *options
        )
        site = serve(
            routes or {"*": reply("a", 200, "Connection: close")}, tls=context, name=name, **more
        )
        site.context = context
        return site

    return start


def fetch(url, address, times=1, **settings):
    """The status of the last response, or the words of the failure."""

    async def send():
        transport = Http1Transport(Settings(**settings), {}, 10)
        try:
            for _ in range(times):
                response = await transport.send(Request(url, {}), address, NoThrottle())
            return response.head.status
        except FetchError as error:
            return error.verdict.detail
        finally:
            transport.close()

    return uvloop.run(send())


def get(site, **options):
    return fetch(site.url(), site.address, **options)


@pytest.mark.parametrize(
    "suite", ["AES128-GCM-SHA256", "AES256-SHA256", "AES128-SHA", "ECDHE-RSA-AES256-SHA"]
)
def test_an_older_suite_is_reached_and_still_verified(serve_tls, ca_file, suite):
    site = serve_tls(suite)
    assert get(site, ca_file=ca_file) == 200
    assert "--ca-file" in get(site)
    assert "mismatch" in get(serve_tls(suite, name="g.org"), ca_file=ca_file)


@pytest.mark.parametrize("insecure", [False, True])
def test_a_server_that_lets_us_choose_gets_a_modern_suite(serve_tls, ca_file, insecure):
    site, streams = serve_tls("AES128-SHA:ECDHE-RSA-AES128-SHA:ECDHE-RSA-AES128-GCM-SHA256"), []
    site.context.options &= ~ssl.OP_CIPHER_SERVER_PREFERENCE
    site.context.sni_callback = lambda stream, name, context: streams.append(stream)
    site.routes["*"] = lambda request: streams.append(streams[0].cipher()[0]) or reply("a")
    assert get(site, ca_file=ca_file, insecure=insecure) == 200
    assert streams[1] == "ECDHE-RSA-AES128-GCM-SHA256"


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1, ssl.TLSVersion.TLSv1_1])
def test_an_old_protocol_needs_insecure(serve_tls, ca_file, version):
    site = serve_tls("ALL", version)
    assert "--insecure allows old protocols" in get(site, ca_file=ca_file)
    assert get(site, insecure=True) == 200


def test_a_weak_key_needs_insecure(serve_tls, authority, ca_file):
    key, now = rsa.generate_private_key(65537, 1024), datetime.datetime.now(datetime.UTC)
    issuer = x509.load_pem_x509_certificate(authority.cert_pem.bytes()).subject
    name, day = x509.Name.from_rfc4514_string("CN=e.org"), datetime.timedelta(days=1)
    signed = x509.CertificateBuilder(issuer, name, key.public_key(), 1, now - day, now + day).sign(
        serialization.load_pem_private_key(authority.private_key_pem.bytes(), None), hashes.SHA256()
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    site = serve_tls(pem=secret + signed.public_bytes(pem))
    assert "too weak" in get(site, ca_file=ca_file)
    assert get(site, insecure=True) == 200


def test_a_server_without_secure_renegotiation_needs_insecure():
    """OpenSSL cannot play such a server, so this one says hello and then gives up."""
    hello = b"\x03\x03" + bytes(32) + b"\x00\x00\x2f\x00"
    hello = b"\x02" + len(hello).to_bytes(3) + hello
    internal_error = b"\x15\x03\x03\x00\x02\x02\x50"

    def answer_twice():
        for _ in range(2):
            with listener.accept()[0] as client:
                client.recv(65536)
                client.sendall(b"\x16\x03\x03" + len(hello).to_bytes(2) + hello + internal_error)
                client.recv(65536)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer_twice, daemon=True).start()
        url = f"https://e.org:{listener.getsockname()[1]}/"
        assert "legacy renegotiation disabled; --insecure" in fetch(url, "127.0.0.1")
        assert "alert internal error" in fetch(url, "127.0.0.1", insecure=True)


def test_a_missing_intermediate_is_named_and_the_remedy_works(
    serve_tls, authority, ca_file, tmp_path, monkeypatch
):
    intermediate = authority.create_child_ca()
    issued = intermediate.issue_cert("e.org")
    whole = serve_tls(pem=issued.private_key_and_cert_chain_pem.bytes())
    assert "intermediate" not in get(whole)
    monkeypatch.setenv("SSL_CERT_FILE", ca_file)
    assert get(whole) == 200
    site = serve_tls(pem=issued.private_key_pem.bytes() + issued.cert_chain_pems[0].bytes())
    assert "intermediate certificate is missing" in get(site) and "--ca-file" in get(site)
    intermediate.cert_pem.write_to_path(path := tmp_path / "intermediate.pem")
    assert get(site, ca_file=str(path)) == 200


@pytest.mark.parametrize("newest", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_the_roots_are_loaded_once_and_sessions_resume(serve_tls, ca_file, monkeypatch, newest):
    loads, load = [], ssl.SSLContext.load_verify_locations
    monkeypatch.setenv("SSL_CERT_FILE", ca_file)
    site = serve_tls("ALL", newest)

    def counted(context, cafile=None, **others):
        loads.extend([cafile] if cafile else [])
        load(context, cafile, **others)

    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", counted)
    assert get(site, times=4) == 200
    assert (len(loads), site.context.session_stats()["hits"]) == (1, 3)


def test_a_system_that_verifies_by_itself_is_asked_once_for_each_session(
    serve_tls, ca_file, monkeypatch
):
    chains, refuses = [], False

    def verify(context, chain, server_hostname):
        chains.append(chain)
        if refuses:
            error = ssl.SSLCertVerificationError()
            error.verify_message = "the keychain distrusts it"
            raise error

    monkeypatch.setattr(platform, "ROOTS_ARE_FILES", False)
    monkeypatch.setattr(
        importlib.import_module("truststore._api"), "_verify_peercerts_impl", verify
    )
    site = serve_tls("ALL", ssl.TLSVersion.TLSv1_3)
    assert get(site, times=3, ca_file=ca_file) == 200
    assert [len(chain) for chain in chains] == [1]
    refuses = True
    assert "the keychain distrusts it" in get(site, ca_file=ca_file) and len(site.log) == 3


@pytest.mark.parametrize("everywhere", [False, True])
def test_a_settings_file_sets_insecure_for_one_site(gossamer, serve_tls, names, everywhere):
    """One server has all the names, so a shared connection or session would let each of them in."""
    site = serve_tls(routes=star(1))
    names.table = dict.fromkeys(NAMES, site.address)
    literal = serve_tls(routes=star(1), name=None)
    own = f"insecure = {str(not everywhere).lower()}"
    (gossamer.home / "c.toml").write_text(
        f'[sites."e.org"]\n{own}\n[sites."{literal.address}"]\n{own}\n'
    )
    seeds = [f"https://{name}:{site.port}/" for name in NAMES]
    flags = ["--config", "c.toml", "--dns", names.address, *["--insecure"] * everywhere]
    gossamer.crawl(*seeds, literal.url(), *flags)
    reached = {request.header("Host").partition(":")[0] for request in site.log + literal.log}
    assert reached == ({"f.org"} if everywhere else {"e.org", "www.e.org", literal.address})
    with pytest.raises(UsageError, match=r'under \[sites\."f\.org"\]'):
        open_crawl(gossamer.dir).set_site("f.org", insecure=True)
