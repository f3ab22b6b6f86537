"""The connections of project.yaml."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import quote

from pydantic import Field, SecretStr, model_validator

from nyc_flows.spec.base import Spec, mistake


class Connection(Spec):
    description: str = ""
    access: Literal["read", "write", "read_write"] = "read"


class S3Connection(Connection):
    type: Literal["s3"]
    bucket: str
    anonymous: bool = False
    endpoint_url: str | None = None
    region: str | None = None
    profile: str | None = None
    access_key_id: SecretStr | None = None
    secret_access_key: SecretStr | None = None
    session_token: SecretStr | None = None

    @model_validator(mode="after")
    def _check_credentials(self) -> Self:
        if bool(self.access_key_id) != bool(self.secret_access_key):
            raise mistake("Give both access_key_id and secret_access_key, or neither.", "access_key_id")
        if "/" in self.bucket and not self.bucket.startswith("arn:"):
            raise mistake("Give the bucket's name alone, without s3:// or a folder.", "bucket")
        return self


class FolderConnection(Connection):
    type: Literal["folder"]
    path: Path


class HttpConnection(Connection):
    type: Literal["http"]
    base_url: SecretStr


class DuckDBConnection(Connection):
    type: Literal["duckdb"]
    path: Path


class DatabaseConnection(Connection):
    type: Literal["database"]
    url: SecretStr
    """A SQLAlchemy URL."""

    def anchored(self, base: Path) -> Self:
        """With the relative path of a SQLite file starting at `base`."""
        start = r"^sqlite(\+\w+)?:///(?![/:]|file:|$)"
        url = re.sub(start, lambda found: f"{found[0]}{quote(str(base))}/", self.url.get_secret_value())
        return self.model_copy(update={"url": SecretStr(url)})


class WebhookConnection(Connection):
    type: Literal["webhook"]
    url: SecretStr


ConnectionSpec = Annotated[
    S3Connection | FolderConnection | HttpConnection | DuckDBConnection | DatabaseConnection | WebhookConnection,
    Field(discriminator="type"),
]
