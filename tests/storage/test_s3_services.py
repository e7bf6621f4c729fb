"""S3 as its servers answer: other regions, passing errors, expired keys and missing features."""

import pytest
from support.server import reply

from gossamer.errors import GossamerError, Unavailable, UsageError
from gossamer.fetch.body import Body
from gossamer.storage.s3 import S3Store

FILE = "/bucket/crawl/file"
STORED = reply("text", 200, 'ETag: "1"', "Last-Modified: Mon, 01 Jan 2024 00:00:00 GMT")


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "crawler")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret-2718")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "token-1414")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")


def error(status, code, message="It failed.", *headers, more=""):
    body = f"<Error><Code>{code}</Code><Message>{message}</Message>{more}</Error>"
    return reply(body, status, *headers, type="application/xml")


@pytest.fixture
def bucket(serve):
    """Starts a server that answers with a function of the request, and opens a store on it."""

    def start(answer, options=""):
        def route(request):
            head, gap, body = answer(request).partition(b"\r\n\r\n")
            return head + gap + (b"" if request.head.startswith("HEAD") else body)

        site = serve({"*": route})
        return site, S3Store(f"s3://bucket/crawl?endpoint={site.origin}{options}")

    return start


@pytest.mark.parametrize(
    "elsewhere",
    [
        error(301, "PermanentRedirect", "Use another.", "x-amz-bucket-region: eu-west-1"),
        error(400, "BadRequest", "No.", "x-amz-bucket-region: eu-west-1"),
        error(400, "AuthorizationHeaderMalformed", more="<Region>eu-west-1</Region>"),
    ],
    ids=["redirect", "header", "body"],
)
def test_a_bucket_in_another_region_is_found_once(bucket, elsewhere):
    def answer(request):
        return STORED if "/eu-west-1/s3/" in (request.header("Authorization") or "") else elsewhere

    assert bucket(answer)[1].size("file") == 4
    site, store = bucket(answer)
    store.write("file", [Body(b"text")])
    assert site.log[-1].body == b"text"
    asked = len(site.log)
    assert store.size("file") == 4
    assert len(site.log) == asked + 1


@pytest.mark.parametrize("headers", [[], ["x-amz-bucket-region: eu-west-1"]])
def test_a_region_that_cannot_be_found_or_reached_is_an_error_and_no_outage(bucket, headers):
    _, store = bucket(lambda _: error(301, "PermanentRedirect", "Use another.", *headers))
    with pytest.raises(GossamerError, match=r"in another region.*\?region=NAME") as raised:
        store.sizes("warc/")
    assert not isinstance(raised.value, Unavailable)


@pytest.mark.parametrize(("status", "code"), [(400, "RequestTimeout"), (409, "OperationAborted")])
def test_a_passing_error_is_retried_and_then_counts_as_an_outage(bucket, status, code):
    site, store = bucket(lambda request: STORED if request.attempt == 1 else error(status, code))
    store.write("file", [Body(b"text")])
    assert [request.body for request in site.log] == [b"text", b"text"]
    with pytest.raises(Unavailable, match=f"{status} {code}: It failed"):
        store.write("file", [Body(b"text")])


@pytest.mark.parametrize(
    ("status", "code", "remedy"),
    [
        (400, "ExpiredToken", "renew $AWS_SESSION_TOKEN"),
        (403, "RequestTimeTooSkewed", "clock"),
        (403, "AccessDenied", "allow these keys"),
        (501, "NotImplemented", "options"),
    ],
)
def test_a_refusal_gives_the_servers_reason_and_no_secret(bucket, status, code, remedy):
    refusal = error(status, code, "Not &apos;token-1414&apos;.", more="<Token-0>echo</Token-0>")
    _, store = bucket(lambda _: refusal, "&max_retries=0")
    for request in (lambda: store.read("file", 0, 4), lambda: store.size("file")):
        with pytest.raises(GossamerError) as raised:
            request()
        said = str(raised.value)
        assert not isinstance(raised.value, Unavailable)
        assert f"({status} {code}: Not '***')" in said and remedy in said and "echo" not in said


def test_a_server_without_bulk_deletion_works_with_the_option_that_the_error_names(bucket):
    def answer(request):
        return reply("", 204) if request.head.startswith("DELETE") else error(400, "InvalidRequest")

    with pytest.raises(GossamerError, match="disable_bulk_delete=true"):
        bucket(answer)[1].delete("file")
    site, store = bucket(answer, "&disable_bulk_delete=true&user_agent=mine&timeout=30s")
    store.delete("file")
    assert [(request.path, request.header("User-Agent")) for request in site.log] == [
        (FILE, "mine")
    ]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("secret_access_key=hidden", "$AWS_SECRET_ACCESS_KEY"),
        ("AWS_SESSION_TOKEN=hidden", "$AWS_SESSION_TOKEN"),
        ("token=hidden", "$AWS_SESSION_TOKEN"),
        ("sse_customer_key_base64=hidden", "$AWS_SSE_CUSTOMER_KEY_BASE64"),
        ("web_identity_token_file=/hidden", "$AWS_WEB_IDENTITY_TOKEN_FILE"),
        ("proxy_url=http://me:hidden%40127.0.0.1:9", "$AWS_PROXY_URL"),
        ("hidden", "OPTION=VALUE"),
        ("regoin=eu-west-1", '"regoin" is not one of'),
        ("disable_bulk_delete=maybe", "boolean"),
        ("endpoint=127.0.0.1:9", "must be a URL"),
        ("max_retries=many", "whole number"),
    ],
)
def test_a_secret_or_a_wrong_option_in_the_url_is_refused(options, said):
    with pytest.raises(UsageError) as raised:
        S3Store(f"s3://bucket/crawl?{options}")
    assert said in str(raised.value) and "hidden" not in str(raised.value)
