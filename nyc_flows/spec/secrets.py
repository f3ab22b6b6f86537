"""Keeps the passwords, keys and tokens of project.yaml out of messages."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote

from pydantic import BaseModel, SecretStr

_SECRET_NAME = r"pass|pwd|secret|token|key|sig|credential"


@dataclass(frozen=True)
class Secrets:
    values: tuple[str, ...] = field(default=(), repr=False)

    def redact(self, text: str) -> str:
        for value in self.values:
            # A short password such as "x" is hidden only where it stands alone, or no message could be read.
            pattern = re.escape(value) if len(value) >= 8 else rf"(?<!\w){re.escape(value)}(?!\w)"
            text = re.sub(pattern, "***", text)
        return text


def collect_secrets(models: Iterable[BaseModel]) -> Secrets:
    values = {form for model in models for value in _secrets_of(model) for form in (value, unquote(value)) if form}
    return Secrets(tuple(sorted(values, key=len, reverse=True)))


def _secrets_of(model: BaseModel) -> Iterator[str]:
    kind = getattr(model, "type", None)
    for _, value in model:
        if isinstance(value, dict):
            yield from (str(v) for key, v in value.items() if re.search(_SECRET_NAME, key, re.IGNORECASE))
        elif isinstance(value, SecretStr):
            text = value.get_secret_value()
            yield from re.findall(r"://[^:/@]*:(.*)@", text)
            yield from re.findall(rf"[?&;][\w-]*(?:{_SECRET_NAME})[\w-]*=([^&;]+)", text, re.IGNORECASE)
            if kind == "webhook":
                yield from re.findall(r"://[^/]+/(.{4,})", text)
            elif "://" not in text:
                yield text
