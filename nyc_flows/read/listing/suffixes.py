"""What the end of an object's key says about its format and compression."""

from nyc_flows.spec.read import ReadSpec

_COMPRESSIONS = {"gz": "gzip", "gzip": "gzip", "zst": "zstd", "zstd": "zstd", "bz2": "bz2"}
_FORMATS = {
    "parquet": "parquet",
    "parq": "parquet",
    "pq": "parquet",
    "json": "json",
    "geojson": "json",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "xlsx": "excel",
    "xlsm": "excel",
}


def compression_of(key: str) -> str | None:
    """Arrow's name for the codec that the key ends in."""
    return _COMPRESSIONS.get(key.rpartition(".")[2].lower())


def suffix_of(key: str) -> str:
    """The suffix before that of any compression, in lower case and without its dot."""
    name = key.rpartition("/")[2]
    if compression_of(name):
        name = name.rpartition(".")[0]
    return name.rpartition(".")[2].lower() if "." in name else ""


def format_of(key: str, spec: ReadSpec) -> str:
    """How to open the object: as zip, parquet, excel, json, jsonl or csv. In a zip, `format` is that of the members."""
    suffix = suffix_of(key)
    if suffix == "zip":
        return "zip"
    if spec.format == "delta":
        return "parquet"
    return spec.format or _FORMATS.get(suffix, "csv")
