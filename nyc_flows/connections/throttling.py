"""Waits and asks again when a web server says that it is too busy, for as long as its Retry-After header asks."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from nyc_flows.model.errors import FlowsError

if TYPE_CHECKING:
    from requests import Response

BUSY_STATUSES = (429, 503)
MOST_SECONDS = 60
"""The longest that the pauses for one request may take together."""
_MOST_RETRIES = 3


def send_patiently(send: Callable[[], "Response"], server: str, default_waits: Sequence[float] = ()) -> "Response":
    """The answer to the request that `send` makes, which is repeated while the server is busy.

    A busy answer without Retry-After is repeated after each of `default_waits` seconds, and then returned. When
    Retry-After cannot be honoured within the limits, this raises an error whose sentence starts with `server`.
    """
    remaining_defaults = iter(default_waits)
    retries, seconds_waited = 0, 0.0
    while True:
        answer = send()
        if answer.status_code not in BUSY_STATUSES:
            return answer
        wait = retry_after(answer.headers)
        if wait is None:
            wait = next(remaining_defaults, None)
            if wait is None:
                return answer
        elif retries >= _MOST_RETRIES or seconds_waited + wait > MOST_SECONDS:
            answer.close()
            # This is no TransientError, because the runner would then ask again sooner than the server allows.
            raise FlowsError(
                f"{server} answers {answer.status_code} {answer.reason}, and asks for a pause of {wait:,.0f} s. "
                "Run again after that."
            )
        answer.close()
        time.sleep(wait)
        retries += 1
        seconds_waited += wait


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that Retry-After asks for, as a number or as a date. None if it is missing or cannot be read."""
    from urllib3 import Retry
    from urllib3.exceptions import InvalidHeader

    try:
        return Retry().parse_retry_after(headers.get("Retry-After", ""))
    except InvalidHeader:
        return None
