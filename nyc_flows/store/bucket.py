"""A store in S3. Its endpoint and credentials come from the standard AWS environment."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from nyc_flows.connections.objects import Entry
from nyc_flows.connections.s3 import Bucket
from nyc_flows.spec.connections import S3Connection


@dataclass(frozen=True)
class BucketFolder:
    """The objects under a prefix, by the rest of their keys."""

    bucket: Bucket
    prefix: str

    @classmethod
    def at(cls, url: str) -> "BucketFolder":
        name, _, folder = url.removeprefix("s3://").partition("/")
        connection = S3Connection(type="s3", bucket=name, access="read_write", endpoint_url=endpoint(), region=region())
        return cls(Bucket(connection), f"{folder}/" if folder else "")

    def url(self, key: str) -> str:
        return self.bucket.url(self.prefix + key)

    def entries(self, prefix: str) -> list[Entry]:
        return [e._replace(key=e.key.removeprefix(self.prefix)) for e in self.bucket.entries(self.prefix + prefix)]

    def read(self, key: str) -> tuple[bytes, str] | None:
        return self.bucket.read(self.prefix + key)

    def write(self, key: str, data: bytes) -> None:
        self.bucket.write(self.prefix + key, data)

    def swap(self, key: str, data: bytes, tag: str | None) -> None:
        self.bucket.swap(self.prefix + key, data, tag)

    def fetch(self, key: str, scratch: Path) -> Path:
        return self.bucket.fetch(self.prefix + key, scratch)

    def put(self, file: Path, key: str) -> Entry:
        return self.bucket.put(file, self.prefix + key)._replace(key=key)

    def delete(self, keys: Iterable[str]) -> None:
        self.bucket.delete(self.prefix + key for key in keys)


def endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


def region() -> str | None:
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")


def aws_settings() -> dict[str, str]:
    """What boto3 finds, for the libraries that would otherwise each look in their own way."""
    import boto3

    session = boto3.Session(region_name=region())
    found = session.get_credentials()
    keys = found.get_frozen_credentials() if found else None
    settings = {
        "endpoint_url": endpoint(),
        "region": session.region_name or "us-east-1",
        "access_key_id": keys and keys.access_key,
        "secret_access_key": keys and keys.secret_key,
        "session_token": keys and keys.token,
    }
    return {name: value for name, value in settings.items() if isinstance(value, str)}
