import sys
import uuid
from dataclasses import dataclass

import pytest

from nyc_flows_tests.support.servers import free_port, serving


@dataclass
class Bucket:
    endpoint: str
    name: str
    client: object

    def put(self, key, body):
        self.client.put_object(Bucket=self.name, Key=key, Body=body)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def delete(self, key):
        self.client.delete_object(Bucket=self.name, Key=key)

    def keys(self, prefix=""):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
        return [item["Key"] for page in pages for item in page.get("Contents", [])]

    def connection(self, access="read_write"):
        return f"{{type: s3, bucket: {self.name}, endpoint_url: '{self.endpoint}', access: {access}}}"


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with serving(command, port, tmp_path_factory.mktemp("moto") / "server.log"):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def bucket(s3_endpoint):
    import boto3

    made = Bucket(s3_endpoint, f"b-{uuid.uuid4().hex[:12]}", boto3.client("s3", endpoint_url=s3_endpoint))
    made.client.create_bucket(Bucket=made.name)
    return made
