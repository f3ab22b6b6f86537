"""`location` stands for a connection's type and address, so that one variable can move it from a folder to a bucket."""

from typing import Any

from nyc_flows.model.errors import Location, ProjectError


def expand_location(settings: Any, where: Location) -> Any:
    if not isinstance(settings, dict) or "location" not in settings:
        return settings
    others = {key: value for key, value in settings.items() if key != "location"}
    address = _address(str(settings["location"] or ""), where)
    if clash := sorted(address.keys() & others.keys()):
        raise ProjectError(f"'location' already gives the connection's '{clash[0]}'. Remove one of them.", where)
    return address | others


def _address(location: str, where: Location) -> dict[str, str]:
    scheme, separator, rest = location.partition("://")
    if not location:
        raise ProjectError("The location is empty.", where)
    if not separator:
        return {"type": "duckdb" if location.endswith(".duckdb") else "folder", "path": location}
    if scheme == "s3":
        if "/" in rest.rstrip("/"):
            raise ProjectError("Give the location as s3://BUCKET. Prefixes belong to the connectors.", where)
        return {"type": "s3", "bucket": rest.rstrip("/")}
    return (
        {"type": "http", "base_url": location} if scheme in ("http", "https") else {"type": "database", "url": location}
    )
