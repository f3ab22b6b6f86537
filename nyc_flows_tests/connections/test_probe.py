import pytest
from pydantic import TypeAdapter
from ruamel.yaml import YAML

from nyc_flows.connections import probe
from nyc_flows.model.errors import FlowsError
from nyc_flows.spec.connections import ConnectionSpec
from nyc_flows_tests.support.answering import answering
from nyc_flows_tests.support.s3_proxy import s3_proxy
from nyc_flows_tests.support.servers import free_port


def found(connection):
    return probe.test_connection(TypeAdapter(ConnectionSpec).validate_python(YAML(typ="safe").load(connection)))


def test_a_folder_is_left_as_it_was(tmp_path):
    assert found(f"{{type: folder, path: {tmp_path}, access: write}}").endswith("can be read and written")
    assert "can be created" in found(f"{{type: folder, path: {tmp_path}/a/b, access: write}}")
    with pytest.raises(FlowsError, match="No such file"):
        found(f"{{type: folder, path: {tmp_path}/a}}")
    assert list(tmp_path.iterdir()) == []


def test_a_bucket_is_left_empty(bucket):
    assert found(bucket.connection()).endswith("can be read and written")
    assert bucket.keys() == []


def test_a_bucket_is_written_to_only_if_its_access_says_so():
    listing = (200, "<ListBucketResult/>")
    with answering(listing, listing, (403, "")) as server:
        assert found(f"{{type: s3, bucket: data, endpoint_url: '{server.url}'}}").endswith("can be read")
        assert [request.method for request in server.requests] == ["GET"]
        with pytest.raises(FlowsError, match=r"Cannot write .* access is denied"):
            found(f"{{type: s3, bucket: data, endpoint_url: '{server.url}', access: write}}")


def test_a_webhook_gets_no_request_and_a_web_server_may_refuse_its_base():
    with answering((403, "")) as server:
        assert "no message was posted" in found(f"{{type: webhook, url: '{server.url}/hook'}}")
        assert server.requests == []
        assert "answers" in found(f"{{type: http, base_url: '{server.url}/data/'}}")


@pytest.mark.parametrize("kind", ["webhook, url", "http, base_url"])
def test_a_server_that_is_down_is_named_without_its_secret(kind):
    with pytest.raises(FlowsError, match="does not answer") as raised:
        found(f"{{type: {kind}: 'http://127.0.0.1:{free_port()}/?token=s3cret'}}")
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("header", ["If-None-Match", "If-Match"])
def test_a_server_that_ignores_conditional_puts_fails_for_writing(bucket, header):
    with s3_proxy(bucket.endpoint, ignored=[header]) as proxy:
        bucket.endpoint = proxy.url
        assert found(bucket.connection("read")).endswith("can be read")
        with pytest.raises(FlowsError, match=rf"ignores conditional puts \({header}\)"):
            found(bucket.connection())
    assert bucket.keys() == []
