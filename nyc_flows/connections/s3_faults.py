"""What went wrong with a bucket, in words that a user can act on."""

from boto3.exceptions import Boto3Error
from botocore import exceptions as boto

from nyc_flows.connections.objects import MissingObjectError
from nyc_flows.model.errors import ConflictError, FlowsError, TransientError
from nyc_flows.spec.connections import S3Connection

# boto3 raises ValueError for an endpoint that is not a URL.
FAULTS = (boto.ClientError, boto.BotoCoreError, Boto3Error, OSError, ValueError)

_WRONG_KEYS = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "ExpiredToken", "TokenRefreshRequired"}
_WRONG_REGION = {"PermanentRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException"}
_OUTAGES = (boto.ConnectionError, boto.HTTPClientError, boto.IncompleteReadError, Boto3Error)


def is_about_credentials(error: Exception) -> bool:
    return isinstance(error, boto.NoCredentialsError) or _code(error) in _WRONG_KEYS


def explain(error: Exception, attempt: str, connection: S3Connection) -> FlowsError:
    if isinstance(error, boto.ClientError):
        return _explain_answer(error, attempt, connection)
    if isinstance(error, boto.NoCredentialsError):
        fix = "Give the connection keys or a profile, or set anonymous: true for a public bucket."
        return FlowsError(f"{attempt}: no AWS credentials were found. {fix}")
    if isinstance(error, _OUTAGES) and not isinstance(error, boto.SSLError):
        return TransientError(f"{attempt}: {connection.endpoint_url or 'S3'} does not answer ({type(error).__name__}).")
    return FlowsError(f"{attempt}: {str(getattr(error, 'strerror', None) or error).rstrip('.')}.")


def _explain_answer(error: boto.ClientError, attempt: str, connection: S3Connection) -> FlowsError:
    code, status = _code(error), error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    if code == "NoSuchBucket":
        return FlowsError(f"{attempt}: there is no bucket '{connection.bucket}'. Check its name and the endpoint.")
    if code in ("NoSuchKey", "404"):
        return MissingObjectError(f"{attempt}: it does not exist.")
    if code in ("PreconditionFailed", "ConditionalRequestConflict"):
        return ConflictError(f"{attempt}: another run changed it.")
    if code in _WRONG_KEYS:
        return FlowsError(f"{attempt}: the credentials are wrong or have expired ({code}). Check the keys or profile.")
    if code in _WRONG_REGION:
        return FlowsError(f"{attempt}: the bucket is in another region. Set the connection's region.")
    if status == 403:
        who = "an anonymous connection" if connection.anonymous else "these credentials"
        return FlowsError(f"{attempt}: access is denied to {who}. Check the credentials and the bucket's policy.")
    passing = status in (408, 429, 500, 502, 503, 504) or code == "RequestTimeout"
    message = error.response.get("Error", {}).get("Message") or "no reason given"
    return (TransientError if passing else FlowsError)(f"{attempt}: the server answered {code} ({message}).")


def _code(error: Exception) -> str:
    return error.response.get("Error", {}).get("Code", "") if isinstance(error, boto.ClientError) else ""
