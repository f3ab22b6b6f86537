"""Turns boto3's exceptions into errors that say what is wrong and what to do."""

from boto3.exceptions import Boto3Error
from botocore import exceptions as boto

from nyc_flows.connections.objects import MissingObjectError
from nyc_flows.model.errors import ConflictError, FlowsError, TransientError
from nyc_flows.spec.connections import S3Connection

# boto3 raises ValueError for an endpoint that is not a URL.
BOTO_ERRORS = (boto.ClientError, boto.BotoCoreError, Boto3Error, OSError, ValueError)

_WRONG_KEYS = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "ExpiredToken", "TokenRefreshRequired"}
_WRONG_REGION = {"PermanentRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException"}
# NoSuchUpload is what a retry gets when the request that completed an upload lost its answer.
_TRANSIENT_CODES = {"RequestTimeout", "InternalError", "SlowDown", "NoSuchUpload"}
_TRANSIENT_STATUSES = {408, 429, 500, 502, 503, 504}
_OUTAGES = (boto.ConnectionError, boto.HTTPClientError, boto.IncompleteReadError, Boto3Error)
_ADVICE = {
    "InvalidObjectState": "The object is archived, as in Glacier. Restore it, or leave it out of the connector.",
    "RequestTimeTooSkewed": "Correct this machine's clock.",
}


def is_about_credentials(error: Exception) -> bool:
    """Whether the credentials were missing, wrong or expired."""
    return isinstance(error, boto.NoCredentialsError) or _code(error) in _WRONG_KEYS


def explain(error: Exception, attempt: str, connection: S3Connection) -> FlowsError:
    """The error to raise for one of BOTO_ERRORS. Its message starts with `attempt`, such as "Cannot read s3://…"."""
    if isinstance(error, boto.ClientError):
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        message = error.response.get("Error", {}).get("Message", "")
        return explain_answer(attempt, connection, code=_code(error), message=message, status=status)
    if isinstance(error, boto.NoCredentialsError):
        advice = "Give the connection keys or a profile, or set anonymous: true for a public bucket."
        return FlowsError(f"{attempt}: no AWS credentials were found. {advice}")
    if isinstance(error, _OUTAGES) and not isinstance(error, boto.SSLError):
        return TransientError(f"{attempt}: {connection.endpoint_url or 'S3'} does not answer ({type(error).__name__}).")
    reason = getattr(error, "strerror", None) or str(error)
    return FlowsError(f"{attempt}: {reason.rstrip('.')}.")


def explain_answer(attempt: str, connection: S3Connection, *, code: str, message: str, status: int = 0) -> FlowsError:
    """The error to raise when the server answered with an error `code`, such as AccessDenied."""
    if code == "NoSuchBucket":
        return FlowsError(f"{attempt}: there is no bucket '{connection.bucket}'. Check its name and the endpoint.")
    if code in ("NoSuchKey", "404"):
        return MissingObjectError(f"{attempt}: it does not exist.")
    if code in ("PreconditionFailed", "ConditionalRequestConflict") or status == 412:
        return ConflictError(f"{attempt}: another run changed it.")
    if code in _WRONG_KEYS:
        return FlowsError(f"{attempt}: the credentials are wrong or have expired ({code}). Check the keys or profile.")
    if code in _WRONG_REGION:
        return FlowsError(f"{attempt}: the bucket is in another region ({code}). Set the connection's region.")

    reason = (message or "no reason given").rstrip(".")
    # An answer without a body, as every answer to HEAD is, has its status for a code.
    if code in ("AccessDenied", "403"):
        who = "an anonymous connection" if connection.anonymous else "these credentials"
        advice = "Check the credentials and the bucket's policy."
        return FlowsError(f"{attempt}: access is denied to {who} ({code}: {reason}). {advice}")
    text = f"{attempt}: the server answered {code} ({reason})."
    if code in _TRANSIENT_CODES or status in _TRANSIENT_STATUSES:
        return TransientError(text)
    return FlowsError(f"{text} {_ADVICE[code]}" if code in _ADVICE else text)


def _code(error: Exception) -> str:
    return error.response.get("Error", {}).get("Code", "") if isinstance(error, boto.ClientError) else ""
