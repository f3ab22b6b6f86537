"""Walks through JSON text of any length, and holds only the value that it is at."""

import json
import re
from collections.abc import Iterator
from typing import Any

from nyc_flows.model.errors import FlowsError
from nyc_flows.read.formats import text
from nyc_flows.read.formats.json.records import DECODER, RepeatedKeyError
from nyc_flows.read.inference.rows import RowLocation

_WHITESPACE = re.compile(r"[ \t\r\n]*")
# A value that ends, or fails, this near the end of the buffer may only have been cut off by it.
_MARGIN = 32
_TOLERANT_DECODER = json.JSONDecoder(parse_int=str)


class JsonScanner:
    """A position in the text of the object `key`. Any error in its syntax is an error of the whole object."""

    def __init__(self, key: str, pieces: Iterator[str]) -> None:
        self._key = key
        self._pieces = pieces
        self._buffer = ""
        self._position = 0
        self._line = 1

    def peek(self) -> str:
        """The next character that is not whitespace, or nothing at the end."""
        while True:
            blank = _WHITESPACE.match(self._buffer, self._position)
            self._advance(blank.end() if blank else self._position)
            if self._position < len(self._buffer) or not self._read_more():
                return self._buffer[self._position : self._position + 1]

    def take(self, signs: str) -> str:
        """Steps over the next character, which must be one of `signs`."""
        found = self.peek()
        if not found or found not in signs:
            expected = " or ".join(f"'{sign}'" for sign in signs)
            raise self.syntax_error(f"Expecting {expected}" if found else "it ends too early")
        self._position += 1
        return found

    def items(self, opening: str, closing: str) -> Iterator[None]:
        """Enters an array or an object, and pauses before each of its items, which the caller must then read."""
        self.take(opening)
        if self.peek() == closing:
            self.take(closing)
            return
        yield
        while self.take("," + closing) == ",":
            yield

    def value(self) -> tuple[Any, RowLocation]:
        """Reads the next whole value. In place of one with a repeated key, it gives the RepeatedKeyError."""
        self.peek()
        while True:
            try:
                value, end = self._decode()
            except RecursionError:
                raise self.syntax_error("it is nested too deeply") from None
            except json.JSONDecodeError as error:
                may_be_cut = error.pos + _MARGIN > len(self._buffer) or error.msg.startswith("Unterminated string")
                if may_be_cut and self._read_more():
                    continue
                self._advance(error.pos)
                raise self.syntax_error(error.msg.removesuffix(" starting at").removesuffix(" at")) from None
            if end + _MARGIN > len(self._buffer) and self._read_more():
                continue
            location = RowLocation(self._key, self._line, self._buffer[self._position : end])
            self._advance(end)
            return value, location

    def syntax_error(self, cause: str) -> FlowsError:
        """The error to raise for what is wrong at this position."""
        return FlowsError(
            f"{self._key} line {self._line} is not valid JSON ({cause}). Correct it, and check that the object is not "
            "truncated. If it has one object on each line, set format: jsonl."
        )

    def _decode(self) -> tuple[Any, int]:
        try:
            return DECODER.raw_decode(self._buffer, self._position)
        except RepeatedKeyError as error:
            return error, _TOLERANT_DECODER.raw_decode(self._buffer, self._position)[1]

    def _advance(self, position: int) -> None:
        self._line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        if len(self._buffer) - self._position > text.LONGEST_LINE:
            raise FlowsError(
                f"{self._key} line {self._line} starts a JSON value that is longer than the limit of "
                f"{text.LONGEST_LINE >> 20} MB. If the rows are in an array inside it, set records to that array's key."
            )
        piece = next(self._pieces, None)
        if piece is not None:
            self._buffer, self._position = self._buffer[self._position :] + piece, 0
        return piece is not None
