"""A web server that publishes files under known names, and cannot be listed."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

from nyc_flows.connections.objects import Entry, MissingObjectError
from nyc_flows.model.errors import FlowsError, TransientError
from nyc_flows.spec.connections import HttpConnection

if TYPE_CHECKING:
    from requests import Response

_CONNECT_SECONDS = 5
_READ_SECONDS = 30
_CHUNK_BYTES = 1 << 20
# A server in front of a private bucket answers 403 for a file that does not exist.
_ABSENT = (403, 404, 410)
_NO_HEAD = (405, 501)
_PASSING = (408, 425, 429)


class NotServedError(MissingObjectError):
    """The server says that it has no such file, or will not say."""


@dataclass(frozen=True)
class WebServer:
    connection: HttpConnection

    def url(self, key: str) -> str:
        """Without the user, password and query of `base_url`."""
        parts = urlsplit(self._address(key))
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    def entry(self, key: str) -> Entry:
        """Raises NotServedError for a file that is not there."""
        with self._request("HEAD", key) as answer:
            if answer.status_code not in _NO_HEAD and (entry := _described(key, answer)):
                return entry
        with self._request("GET", key) as answer:
            return _described(key, answer) or _hashed(key, answer)

    def fetch(self, key: str, scratch: Path) -> Path:
        path = scratch / uuid.uuid4().hex
        with self._request("GET", key) as answer, path.open("wb") as file:
            # A .gz file is often served as "Content-Encoding: gzip". Its suffix already says so.
            decode = not key.lower().endswith(".gz")
            file.writelines(answer.raw.stream(_CHUNK_BYTES, decode_content=decode))
        return path

    def read_start(self, key: str, size: int) -> bytes:
        with self._request("GET", key) as answer:
            return answer.raw.read(size, decode_content=True)

    def _address(self, key: str) -> str:
        parts = urlsplit(self.connection.base_url.get_secret_value())
        return parts._replace(path=f"{parts.path.rstrip('/')}/{quote(key)}").geturl()

    @contextmanager
    def _request(self, method: str, key: str) -> Iterator["Response"]:
        import requests
        import urllib3

        # The library's own messages hold the whole URL, with any secret in it.
        failure = f"Cannot read {self.url(key)}"
        try:
            with requests.request(
                method,
                self._address(key),
                headers={"Accept-Encoding": "identity"},
                stream=True,
                timeout=(_CONNECT_SECONDS, _READ_SECONDS),
            ) as answer:
                if method == "GET" or answer.status_code not in _NO_HEAD:
                    _refuse_failure(answer, failure)
                yield answer
        except requests.exceptions.SSLError:
            raise FlowsError(f"{failure}: the TLS connection failed. Check the server's certificate.") from None
        except (requests.ConnectionError, requests.Timeout):
            raise TransientError(f"{failure}: the server does not answer.") from None
        except (urllib3.exceptions.HTTPError, requests.exceptions.ChunkedEncodingError):
            raise TransientError(f"{failure}: the download was cut short.") from None
        except requests.RequestException as error:
            raise FlowsError(f"{failure} ({type(error).__name__}). Check the connection's base_url.") from None


def _refuse_failure(answer: "Response", failure: str) -> None:
    status = answer.status_code
    message = f"{failure}: the server answers {status} {answer.reason}."
    if status in _ABSENT:
        raise NotServedError(message)
    if status in _PASSING or status >= 500:
        raise TransientError(message)
    if status != 200:
        raise FlowsError(f"{message} Check the connection's base_url and the credentials in it.")


def _described(key: str, answer: "Response") -> Entry | None:
    version = answer.headers.get("ETag") or answer.headers.get("Last-Modified")
    return Entry(key, int(answer.headers.get("Content-Length", 0)), version, 0) if version else None


def _hashed(key: str, answer: "Response") -> Entry:
    content, size = hashlib.sha256(), 0
    for chunk in answer.iter_content(_CHUNK_BYTES):
        content.update(chunk)
        size += len(chunk)
    return Entry(key, size, content.hexdigest(), 0)
