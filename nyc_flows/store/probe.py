"""The part of `connections test` that tries the store."""

from pathlib import Path

from nyc_flows.connections.folder import Folder
from nyc_flows.connections.probe import probe_bucket, probe_folder
from nyc_flows.store.bucket import BucketFolder
from nyc_flows.store.store import Store


def probe_store(store: Store) -> str:
    """Tries what a run needs of the store and says what it found, or raises FlowsError. It leaves nothing behind."""
    if store.in_s3:
        folder = BucketFolder.at(store.url)
        return probe_bucket(folder.bucket, folder.prefix)
    return probe_folder(Folder(Path(store.url), writable=True))
