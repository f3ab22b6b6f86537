"""Gives a connection's objects, importing only the client that it needs."""

from nyc_flows.connections.objects import Objects
from nyc_flows.model.errors import FlowsError
from nyc_flows.spec.connections import ConnectionSpec, FolderConnection, S3Connection


def open_objects(connection: ConnectionSpec) -> Objects:
    """The objects of a folder or s3 connection."""
    if isinstance(connection, FolderConnection):
        from nyc_flows.connections.folder import Folder

        return Folder(connection.path, writable="write" in connection.access)
    if isinstance(connection, S3Connection):
        from nyc_flows.connections.s3 import Bucket

        return Bucket(connection)
    raise FlowsError(f"A {connection.type} connection holds no objects.")
