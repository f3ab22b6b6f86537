"""Messages to a webhook. Its URL is a secret, so errors name only the host."""

import socket
from collections.abc import Mapping
from urllib.parse import SplitResult, urlsplit

from nyc_flows.model.errors import FlowsError, TransientError
from nyc_flows.spec.connections import WebhookConnection

_SECONDS = 10


def post(spec: WebhookConnection, payload: Mapping[str, object]) -> None:
    import requests

    host = _address(spec).hostname
    try:
        # A redirect would turn the POST into a GET and lose the message in silence.
        answer = requests.post(spec.url.get_secret_value(), json=payload, timeout=_SECONDS, allow_redirects=False)
    except requests.RequestException as error:
        raise TransientError(f"The webhook at {host} does not answer ({type(error).__name__}).") from None
    if answer.status_code in (408, 429) or answer.status_code >= 500:
        raise TransientError(f"The webhook at {host} answered {answer.status_code}.")
    if answer.status_code >= 300:
        raise FlowsError(f"The webhook at {host} answered {answer.status_code}. Check the connection's url.")


def knock(spec: WebhookConnection) -> str:
    """Opens a connection to the host and sends nothing."""
    address = _address(spec)
    port = address.port or (443 if address.scheme == "https" else 80)
    try:
        socket.create_connection((address.hostname, port), timeout=_SECONDS).close()
    except OSError as error:
        raise TransientError(f"The webhook at {address.hostname} does not answer: {error.strerror or error}.") from None
    return f"{address.hostname} accepts connections; no message was posted"


def _address(spec: WebhookConnection) -> SplitResult:
    try:
        address = urlsplit(spec.url.get_secret_value())
        if address.scheme in ("http", "https") and address.hostname and address.port != 0:
            return address
    except ValueError:
        pass
    raise FlowsError("A webhook's url must be an http:// or https:// address.")
