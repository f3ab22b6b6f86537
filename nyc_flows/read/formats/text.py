"""A text object as runs of whole lines in UTF-8, in bounded memory."""

import codecs
import io
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from nyc_flows.model.errors import FlowsError
from nyc_flows.read.listing.keys import compression_of
from nyc_flows.read.listing.source import FetchedObject

LONGEST_LINE = 16 << 20
MOST_EXPANSION = 250
EXPANSION_FROM = 256 << 20

# The first chunk is small, because its values are examined one by one.
FIRST_BYTES = 256 << 10
CHUNK_BYTES = 8 << 20

_COUNTED_BYTES = 256 << 10

_SIGNATURES = {
    b"par1\x15": "Parquet. Set format: parquet",
    b"pk\x03\x04": "a zip archive or an Excel workbook. Save it as CSV",
    b"<!doctype html": "a web page",
    b"<html": "a web page",
    b"\x1f\x8b": "compressed with gzip. End its name in .gz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. End its name in .zst",
}


class TextChunk(NamedTuple):
    key: str
    line: int
    """The number of its first line."""
    data: bytes

    def lines(self) -> list[str]:
        """With their ends, which are LF, CRLF or CR."""
        try:
            return io.StringIO(self.data.decode(), newline="").readlines()
        except UnicodeDecodeError as error:
            place = f"{self.key} line {self.line + _count_lines(self.data[: error.start])}"
            raise _undecodable(place, "utf-8") from None

    def cut(self, lines: int) -> tuple["TextChunk", "TextChunk"]:
        """That many lines, and the rest."""
        size = sum(map(len, self.data.splitlines(keepends=True)[:lines]))
        return self._replace(data=self.data[:size]), TextChunk(self.key, self.line + lines, self.data[size:])


def read_chunks(file: FetchedObject, encoding: str) -> Iterator[TextChunk]:
    line, rest, previous = 1, b"", b""
    for data in _read_bytes(file, encoding):
        line += _count_lines(previous)
        # A CR at the very end may be half of a CRLF.
        after_lf = data.rfind(b"\n") + 1
        end = max(after_lf, data.rfind(b"\r", after_lf, -1) + 1)
        previous, rest = (b"".join((rest, memoryview(data)[:end])), data[end:]) if end else (b"", rest + data)
        if len(rest) > LONGEST_LINE:
            raise FlowsError(f"{file.key} line {line} is longer than the limit of {LONGEST_LINE >> 20} MB.")
        if previous:
            yield TextChunk(file.key, line, previous)
    if rest:
        yield TextChunk(file.key, line + _count_lines(previous), rest + b"\n")


def _read_bytes(file: FetchedObject, encoding: str) -> Iterator[bytes]:
    compression = compression_of(file.key)
    try:
        with file.path.open("rb") as stored:
            size = file.path.stat().st_size
            stream = pa.CompressedInputStream(stored, compression) if compression else stored
            yield from _in_utf8(_expanded(stream, file.key, size), encoding)
    except UnicodeError:
        raise _undecodable(file.key, encoding) from None
    except (OSError, pa.ArrowInvalid) as error:
        cause = getattr(error, "strerror", None) or f"it is truncated, or not {compression} data ({error})"
        raise FlowsError(f"Cannot read {file.key}: {cause}.") from None


def _expanded(stream: IO[bytes], key: str, stored_size: int) -> Iterator[bytes]:
    total = 0
    while data := stream.read(CHUNK_BYTES if total >= FIRST_BYTES else FIRST_BYTES):
        for signature, advice in () if total else _SIGNATURES.items():
            if data[:16].lower().startswith(signature):
                raise FlowsError(f"{key} is not a table in text: it is {advice}.")
        total += len(data)
        if total > max(EXPANSION_FROM, stored_size * MOST_EXPANSION):
            raise FlowsError(
                f"{key} decompresses to more than the limit of {MOST_EXPANSION} times its size. Store it uncompressed."
            )
        yield data


def _in_utf8(blocks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    if codecs.lookup(encoding).name != "utf-8":
        blocks = (text.encode() for text in codecs.iterdecode(blocks, encoding))
    yield next(blocks, b"").removeprefix(codecs.BOM_UTF8)
    yield from blocks


def _count_lines(data: bytes) -> int:
    codes, has_returns = np.frombuffer(data, np.uint8), b"\r" in data
    count = int(data.endswith((b"\n", b"\r")))
    for start in range(0, len(data), _COUNTED_BYTES):
        window = codes[start : start + _COUNTED_BYTES + 1]
        is_feed = window == ord("\n")
        count += int(np.count_nonzero(is_feed[:-1]))
        if has_returns:
            count += int(np.count_nonzero((window[:-1] == ord("\r")) > is_feed[1:]))
    return count


def _undecodable(place: str, encoding: str) -> FlowsError:
    return FlowsError(f"{place} is not {encoding} text. Set encoding to the object's own, such as cp1252 or utf-16.")
