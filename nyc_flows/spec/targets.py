"""Where a write connector delivers, in a form that two connectors can be compared by."""

from nyc_flows.spec.connections import ConnectionSpec, DatabaseConnection, FolderConnection, S3Connection
from nyc_flows.spec.write import WriteSpec


def target_of(spec: WriteSpec, connection: ConnectionSpec) -> tuple[object, ...]:
    prefix = (spec.prefix or "").strip("/")
    if isinstance(connection, FolderConnection):
        return (connection.path / prefix,)
    if isinstance(connection, S3Connection):
        return (connection.endpoint_url, connection.bucket, prefix)
    database = connection.url if isinstance(connection, DatabaseConnection) else getattr(connection, "path", None)
    return (database, (spec.table or "").lower())
