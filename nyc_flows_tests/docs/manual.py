"""The manual's pages, and the blocks of code in them."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]

_BLOCK = re.compile(r"(?:^`(?P<file>[^`\n]+)`:\n)?^```(?P<language>\w*)\n(?P<text>.*?)^```", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    """A fenced block of code. `file` is the name that stands on the line above it, if there is one."""

    page: Path
    line: int
    language: str
    text: str
    file: str | None

    def __str__(self):
        return f"{name_of(self.page)}:{self.line}"

    @property
    def is_transform(self):
        """Whether this is the Python file of a transform, and not a script."""
        return self.language == "python" and "def transform(" in self.text


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks_of(page):
    text = page.read_text()
    return [
        Block(page, text.count("\n", 0, match.start("text")) + 1, match["language"], match["text"], match["file"])
        for match in _BLOCK.finditer(text)
    ]


def blocks_in(language):
    return [block for page in PAGES for block in blocks_of(page) if block.language == language]
