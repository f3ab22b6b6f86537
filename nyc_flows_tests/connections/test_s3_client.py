"""These fail if botocore stops reading the private attributes through which s3_client sets its timeouts."""

import socket

import pytest
from urllib3.util import connection

from nyc_flows.connections import s3_client
from nyc_flows.connections.s3 import Bucket
from nyc_flows.model.errors import TransientError
from nyc_flows.spec.connections import S3Connection
from nyc_flows_tests.support.servers import free_port


@pytest.mark.timeout(30)
def test_a_closed_port_and_a_silent_server_are_outages_after_our_timeouts(monkeypatch):
    monkeypatch.setattr(s3_client, "_RETRIES", 0)
    monkeypatch.setattr(s3_client, "_READ_SECONDS", 0.05)
    connect, connect_timeouts = connection.create_connection, []

    def record(address, timeout, **options):
        connect_timeouts.append(timeout)
        return connect(address, timeout, **options)

    monkeypatch.setattr(connection, "create_connection", record)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port in (free_port(), silent.getsockname()[1]):
            bucket = Bucket(S3Connection(type="s3", bucket="data", endpoint_url=f"http://127.0.0.1:{port}"))
            with pytest.raises(TransientError, match="does not answer"):
                bucket.entries("")
    assert connect_timeouts == [5, 5]
