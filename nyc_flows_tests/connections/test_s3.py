import pickle
import socket

import pytest

from nyc_flows.connections import s3
from nyc_flows.connections.objects import MissingObjectError
from nyc_flows.model.errors import ConflictError, FlowsError, TransientError
from nyc_flows.spec.connections import S3Connection
from nyc_flows_tests.support.answering import answering
from nyc_flows_tests.support.servers import free_port


def opened(endpoint, name="data", access="read_write", **settings):
    return s3.Bucket(S3Connection(type="s3", bucket=name, endpoint_url=endpoint, access=access, **settings))


def refusal(status, code):
    return status, f"<Error><Code>{code}</Code><Message>No</Message></Error>"


def page(key, more):
    item = f"<Key>{key}</Key><Size>1</Size><ETag>e</ETag><LastModified>2020-01-01T00:00:00Z</LastModified>"
    rest = f"<IsTruncated>{str(more).lower()}</IsTruncated><NextContinuationToken>{key}</NextContinuationToken>"
    return 200, f"<ListBucketResult><Contents>{item}</Contents>{rest}</ListBucketResult>"


@pytest.mark.parametrize("size", [10, 6 << 20])
def test_put_gives_the_listed_version_and_fetch_the_content(bucket, tmp_path, monkeypatch, size):
    monkeypatch.setattr(s3, "_PART_BYTES", 5 << 20)
    monkeypatch.setattr(s3, "_RANGED_DOWNLOAD_BYTES", 5 << 20)
    objects, key, file = opened(bucket.endpoint, bucket.name), "a b/ü*[1]%2F+'.csv.gz", tmp_path / "file"
    file.write_bytes(b"x" * size)
    entry = objects.put(file, key)
    assert [found[:3] for found in objects.entries("a b/")] == [entry[:3]]
    assert not file.exists()
    copy = pickle.loads(pickle.dumps(objects)).fetch(key, tmp_path)
    assert (copy.parent, copy.suffixes, copy.read_bytes()) == (tmp_path, [".csv", ".gz"], b"x" * size)
    assert objects.read_start(key, 3) == b"xxx"
    objects.delete([key, "never there"])
    assert objects.read(key) is None
    with pytest.raises(MissingObjectError):
        objects.fetch(key, tmp_path)


def test_swap_writes_only_over_what_was_read(bucket):
    objects = opened(bucket.endpoint, bucket.name)
    objects.swap("k", b"1", None)
    _, tag = objects.read("k")
    objects.swap("k", b"2", tag)
    for key, stale in [("k", None), ("k", tag), ("gone", tag)]:
        with pytest.raises(ConflictError):
            objects.swap(key, b"3", stale)
    assert bucket.get("k") == b"2"


def test_a_read_connection_sends_no_write(tmp_path):
    with answering() as server:
        objects = opened(server.url, access="read")
        for attempt in (
            lambda: objects.write("k", b""),
            lambda: objects.swap("k", b"", None),
            lambda: objects.put(tmp_path / "file", "k"),
            lambda: objects.delete(["k"]),
        ):
            with pytest.raises(FlowsError, match="for reading only"):
                attempt()
    assert server.requests == []


def test_an_anonymous_listing_is_unsigned_paged_and_retried():
    with answering(page("a", more=True), refusal(503, "SlowDown"), page("b", more=False)) as server:
        assert [entry.key for entry in opened(server.url, anonymous=True).entries("")] == ["a", "b"]
    assert not any("Authorization" in request.headers for request in server.requests)


def test_a_missing_bucket_is_not_a_missing_object(s3_endpoint):
    with pytest.raises(FlowsError, match="there is no bucket 'absent'"):
        opened(s3_endpoint, "absent").read("k")


def test_refusals_name_their_cause():
    with answering(refusal(403, "InvalidAccessKeyId"), refusal(403, "AccessDenied")) as server:
        objects = opened(server.url, access_key_id="own-key", secret_access_key="own-secret")
        for cause in ("credentials are wrong", "access is denied"):
            with pytest.raises(FlowsError, match=cause) as raised:
                objects.entries("")
            assert not isinstance(raised.value, TransientError)
    assert "own-key" in server.requests[0].headers["Authorization"]


def test_missing_credentials_and_profiles_are_named(s3_endpoint, monkeypatch, tmp_path):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    for name in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    with pytest.raises(FlowsError, match=r"no AWS credentials.*anonymous: true"):
        opened(s3_endpoint, "no-keys").entries("")
    with pytest.raises(FlowsError, match=r"profile \(nobody\) could not be found"):
        opened(s3_endpoint, profile="nobody").entries("")


def test_a_closed_port_and_a_silent_server_are_outages(monkeypatch):
    monkeypatch.setattr(s3, "_RETRIES", 0)
    monkeypatch.setattr(s3, "_READ_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port in (free_port(), silent.getsockname()[1]):
            with pytest.raises(TransientError, match="does not answer"):
                opened(f"http://127.0.0.1:{port}").entries("")
