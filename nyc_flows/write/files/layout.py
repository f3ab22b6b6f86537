"""A write connector's settings, bound to its table's columns: which file a row goes to, and in what form."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from nyc_flows.model.errors import FlowsError, Location
from nyc_flows.model.schema import TIME_TYPES, Schema, find_column, literal, quote
from nyc_flows.spec.components import Write
from nyc_flows.spec.folders import FolderField, Level, parse_folders
from nyc_flows.write.files import names

_COMPRESSION_SUFFIXES = {"gzip": ".gz", "zstd": ".zst"}


@dataclass(frozen=True)
class Layout:
    columns: Schema
    ordered: bool
    levels: tuple[Level, ...]
    left_out: tuple[str, ...]
    """Columns that only the folders' names hold."""
    options: str
    """For DuckDB's COPY."""
    suffix: str

    @cached_property
    def fields(self) -> list[FolderField]:
        return list(dict.fromkeys(piece for level in self.levels for piece in level if isinstance(piece, FolderField)))

    @property
    def written(self) -> str:
        """The select list of a file."""
        return ", ".join(quote(column.name) for column in self.columns if column.name not in self.left_out)

    def field_texts(self) -> list[str]:
        """A SQL expression for each of `fields`."""
        return [
            f"strftime({quote(column)}, {literal(time_format)})" if time_format else f"CAST({quote(column)} AS VARCHAR)"
            for column, time_format in self.fields
        ]

    def folder(self, texts: Sequence[str | None]) -> str:
        """The folder of the rows whose `fields` have these values, ending in a slash."""
        values = dict(zip(self.fields, texts, strict=True))
        return "".join(f"{self._name(level, values)}/" for level in self.levels)

    def _name(self, level: Level, values: dict[FolderField, str | None]) -> str:
        match level:
            case (str(text),):
                return text
            case (str(label), FolderField() as field) if label.endswith("="):
                return self._hive_name(label, field, values[field])
        return names.plain_folder("".join(p if isinstance(p, str) else names.plain_value(values[p]) for p in level))

    def _hive_name(self, label: str, field: FolderField, value: str | None) -> str:
        if value == "" and field.column in self.left_out:
            fix = f"Make it null with nullif({field.column}, ''), or use 'folders', which keeps it in the files."
            raise FlowsError(f"A Hive-style folder cannot hold the empty text in '{field.column}'. {fix}")
        name = label + names.hive_value(value, is_text=find_column(self.columns, field.column).type == "VARCHAR")
        if len(name.encode()) > names.LONGEST_FOLDER:
            problem = f"The folder {name[:40]}… would have a name of more than {names.LONGEST_FOLDER} bytes."
            raise FlowsError(f"{problem} Shorten the values of '{field.column}', or make folders by another column.")
        return name


def layout_of(write: Write, columns: Schema, ordered: bool) -> Layout:
    spec = write.spec
    left_out = tuple(
        dict.fromkeys(find_column(columns, n, write.locate("partition_by")).name for n in spec.partition_by)
    )
    if len(left_out) == len(columns):
        raise FlowsError("partition_by names every column, and a file needs one.", write.locate("partition_by"))
    pattern = (
        *parse_folders(spec.folders or ""),
        *((f"{names.escape(name)}=", FolderField(name)) for name in left_out),
    )
    where = write.locate("folders")
    levels = tuple(tuple(p if isinstance(p, str) else _bound(p, columns, where) for p in level) for level in pattern)
    return Layout(columns, ordered, levels, left_out, *_options_and_suffix(write))


def _bound(field: FolderField, columns: Schema, where: Location) -> FolderField:
    column = find_column(columns, field.column, where)
    if field.time_format and column.type not in TIME_TYPES:
        raise FlowsError(f"'{column.name}' is {column.type}. To format it, cast it to a date or a timestamp.", where)
    return field._replace(column=column.name)


def _options_and_suffix(write: Write) -> tuple[str, str]:
    spec = write.spec
    if spec.format == "parquet":
        codec = "uncompressed" if spec.compression == "none" else spec.compression or "snappy"
        return f"FORMAT parquet, COMPRESSION {codec}", ".parquet" if spec.suffix is None else spec.suffix
    implied = (name for name, ending in _COMPRESSION_SUFFIXES.items() if (spec.suffix or "").endswith(ending))
    compression: str = spec.compression or next(implied, None) or "none"
    suffix = f".{spec.format}{_COMPRESSION_SUFFIXES.get(compression, '')}" if spec.suffix is None else spec.suffix
    form = f"FORMAT csv, HEADER {spec.header}" if spec.format == "csv" else "FORMAT json"
    return f"{form}, COMPRESSION '{compression}'", suffix
