"""Posts messages to a webhook. Its URL is a secret, so errors name only the host."""

import socket
from collections.abc import Mapping
from urllib.parse import SplitResult

from nyc_flows.connections.throttling import send_patiently
from nyc_flows.connections.web_url import split_web_url
from nyc_flows.model.errors import FlowsError, TransientError
from nyc_flows.spec.connections import WebhookConnection

_TIMEOUT_SECONDS = 10
# For a busy webhook that does not say how long to wait.
_DEFAULT_WAITS = (1.0, 2.0, 4.0)


def post(spec: WebhookConnection, payload: Mapping[str, object]) -> None:
    """Posts `payload` as JSON, and raises FlowsError unless the webhook accepted it.

    A webhook that answers 429 or 503 has not taken the message, so it is posted again after a pause. After other
    errors it is not, because it may have arrived.
    """
    import requests

    webhook = f"The webhook at {_address(spec).hostname}"

    def send() -> requests.Response:
        # Following a redirect would turn the POST into a GET, and lose the message without an error.
        return requests.post(spec.url.get_secret_value(), json=payload, timeout=_TIMEOUT_SECONDS, allow_redirects=False)

    try:
        status = send_patiently(send, webhook, _DEFAULT_WAITS).status_code
    except requests.RequestException as error:
        raise TransientError(f"{webhook} does not answer ({type(error).__name__}).") from None
    if status in (408, 429) or status >= 500:
        raise TransientError(f"{webhook} answered {status}.")
    if status >= 300:
        raise FlowsError(f"{webhook} answered {status}. Check the connection's url.")


def check_reachable(spec: WebhookConnection) -> str:
    """Opens a TCP connection to the webhook's host, sends nothing, and says what it found."""
    address = _address(spec)
    port = address.port or (443 if address.scheme == "https" else 80)
    try:
        socket.create_connection((address.hostname, port), timeout=_TIMEOUT_SECONDS).close()
    except OSError as error:
        raise TransientError(f"The webhook at {address.hostname} does not answer: {error.strerror or error}.") from None
    return f"{address.hostname} accepts connections; no message was posted"


def _address(spec: WebhookConnection) -> SplitResult:
    return split_web_url(spec.url, "A webhook's url")
