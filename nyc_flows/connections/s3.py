"""A bucket of S3, or of a store that speaks its protocol, as objects."""

import re
import shutil
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from nyc_flows.connections.objects import Entry, MissingObjectError
from nyc_flows.model.errors import ConflictError, FlowsError
from nyc_flows.spec.connections import S3Connection

# For one request. The runner tries the whole step again, with longer pauses.
_RETRIES = 2
_CONNECT_SECONDS = 5
_READ_SECONDS = 20
_DELETES_PER_REQUEST = 1000
_RANGED_DOWNLOAD_BYTES = 64 << 20
_PART_BYTES = 128 << 20

_CONNECTING = threading.Lock()


@dataclass(frozen=True)
class Bucket:
    connection: S3Connection

    @property
    def name(self) -> str:
        return self.connection.bucket

    def url(self, key: str) -> str:
        return f"s3://{self.name}/{key}"

    def entries(self, prefix: str) -> list[Entry]:
        with self._client("list", prefix) as client:
            pages = client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
            return sorted(
                Entry(item["Key"], item["Size"], item["ETag"].strip('"'), item["LastModified"].timestamp())
                for page in pages
                for item in page.get("Contents", [])
            )

    def check_listing(self) -> None:
        """Raises unless the bucket can be listed. Takes one request, however large the bucket is."""
        with self._client("list", "") as client:
            client.list_objects_v2(Bucket=self.name, MaxKeys=1)

    def read(self, key: str) -> tuple[bytes, str] | None:
        try:
            with self._client("read", key) as client:
                found = client.get_object(Bucket=self.name, Key=key)
                return found["Body"].read(), found["ETag"]
        except MissingObjectError:
            return None

    def read_start(self, key: str, size: int) -> bytes:
        """The first `size` bytes of an object that is not empty."""
        with self._client("read", key) as client:
            return client.get_object(Bucket=self.name, Key=key, Range=f"bytes=0-{size - 1}")["Body"].read()

    def write(self, key: str, data: bytes) -> None:
        with self._client("write", key) as client:
            client.put_object(Bucket=self.name, Key=key, Body=data)

    def swap(self, key: str, data: bytes, tag: str | None) -> None:
        condition = {"IfNoneMatch": "*"} if tag is None else {"IfMatch": tag}
        try:
            with self._client("write", key) as client:
                client.put_object(Bucket=self.name, Key=key, Body=data, **condition)
        except MissingObjectError:
            raise ConflictError(f"Another run deleted {self.url(key)}.") from None

    def fetch(self, key: str, scratch: Path) -> Path:
        # A key may hold anything, so only its plain suffixes reach the local name.
        path = scratch / (uuid.uuid4().hex + "".join(re.findall(r"(?:\.\w{1,10}){1,2}\Z", key, re.ASCII)))
        with self._client("read", key) as client:
            found = client.get_object(Bucket=self.name, Key=key)
            with closing(found["Body"]) as body:
                if found["ContentLength"] < _RANGED_DOWNLOAD_BYTES:
                    with path.open("wb") as file:
                        shutil.copyfileobj(body, file, 1 << 20)
                    return path
            client.download_file(self.name, key, str(path))
        return path

    def put(self, file: Path, key: str) -> Entry:
        # The tag comes from the write's own answer: a later look could see another run's object.
        with self._client("write", key) as client, file.open("rb") as body:
            size = file.stat().st_size
            if size > _PART_BYTES:
                answer = self._put_parts(client, iter(lambda: body.read(_PART_BYTES), b""), key)
            else:
                answer = client.put_object(Bucket=self.name, Key=key, Body=body)
        file.unlink()
        return Entry(key, size, answer["ETag"].strip('"'), time.time())

    def delete(self, keys: Iterable[str]) -> None:
        named = [{"Key": key} for key in keys]
        for start in range(0, len(named), _DELETES_PER_REQUEST):
            batch = named[start : start + _DELETES_PER_REQUEST]
            with self._client("delete", batch[0]["Key"]) as client:
                answer = client.delete_objects(Bucket=self.name, Delete={"Objects": batch, "Quiet": True})
            for refusal in answer.get("Errors", []):
                raise FlowsError(f"Cannot delete {self.url(refusal['Key'])}: {refusal['Message']}.")

    def _put_parts(self, client: Any, parts: Iterable[bytes], key: str) -> dict[str, str]:
        upload = {"Bucket": self.name, "Key": key}
        upload["UploadId"] = client.create_multipart_upload(**upload)["UploadId"]
        try:
            sent = [
                {"PartNumber": number, "ETag": client.upload_part(**upload, PartNumber=number, Body=part)["ETag"]}
                for number, part in enumerate(parts, 1)
            ]
            return client.complete_multipart_upload(**upload, MultipartUpload={"Parts": sent})
        except BaseException:
            client.abort_multipart_upload(**upload)
            raise

    @contextmanager
    def _client(self, action: str, key: str) -> Iterator[Any]:
        from nyc_flows.connections.s3_faults import FAULTS, explain, is_about_credentials

        if action in ("write", "delete") and "write" not in self.connection.access:
            raise FlowsError(f"The connection to {self.url('')} is for reading only.")
        try:
            with _CONNECTING:
                client = _connect(self.connection)
            yield client
        except FAULTS as error:
            if is_about_credentials(error):
                # A process that lives long, such as a sensor's, must find the renewed ones.
                _connect.cache_clear()
            raise explain(error, f"Cannot {action} {self.url(key)}", self.connection) from None


@cache
def _connect(connection: S3Connection) -> Any:
    from dagster_aws.s3 import S3Resource
    from urllib3 import Timeout

    secrets = (connection.access_key_id, connection.secret_access_key, connection.session_token)
    key_id, key, token = (secret.get_secret_value() if secret else None for secret in secrets)
    if connection.anonymous:
        # Never sent. Without keys, boto3 spends seconds looking for some.
        key_id = key = "anonymous"
    client = S3Resource(
        use_unsigned_session=connection.anonymous,
        endpoint_url=connection.endpoint_url or None,
        region_name=connection.region or None,
        profile_name=connection.profile or None,
        aws_access_key_id=key_id,
        aws_secret_access_key=key,
        aws_session_token=token,
        max_attempts=_RETRIES,
    ).get_client()
    # dagster-aws takes no timeouts, and boto3's own make an outage last for minutes.
    session = client._endpoint.http_session
    session._timeout = session._manager.connection_pool_kw["timeout"] = Timeout(
        connect=_CONNECT_SECONDS, read=_READ_SECONDS
    )
    return client
