"""The versions of the libraries that compute rows. An upgrade may change a result, so it counts as a change of code."""

from functools import cache
from importlib.metadata import PackageNotFoundError, version


@cache
def installed_version(library: str) -> str:
    """The library's version without importing it, or empty text if it is not installed."""
    try:
        return version(library)
    except PackageNotFoundError:
        return ""
