"""Checks the URL of a web server or a webhook before any part of it is shown."""

from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

from pydantic import SecretStr

from nyc_flows.model.errors import FlowsError


def split_web_url(url: SecretStr, setting: str) -> SplitResult:
    """The parts of an http or https URL. In any other text, a password could be taken for the host or the path."""
    with suppress(ValueError):
        parts = urlsplit(url.get_secret_value())
        # Reading the port raises ValueError if it is not a number.
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts
    advice = "Write a special character in a password as %XX."
    raise FlowsError(f"{setting} must be an http:// or https:// address. {advice}")
