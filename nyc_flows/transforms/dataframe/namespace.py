"""The names that DataFrame code imports, from whichever library is running it."""

import builtins
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from types import ModuleType
from typing import Any

from nyc_flows.errors import suggest

_COMPILED = (
    "nyc_flows.transforms.dataframe.builtin",
    "sqlframe.base.functions",
    "sqlframe.base.window",
    "sqlframe.base.types",
)
_PYSPARK = ("pyspark.sql.functions", "pyspark.sql.types", "pyspark.sql")

_libraries: ContextVar[tuple[str, ...]] = ContextVar("libraries", default=_COMPILED)


def look_up(name: str) -> Any:
    if name.startswith("_") and name != "__all__":
        raise AttributeError(name)
    modules = [import_module(library) for library in _libraries.get()]
    public = {key: module for module in reversed(modules) for key in vars(module) if not key.startswith("_")}
    if name == "__all__":
        return [key for key, module in public.items() if callable(getattr(module, key))]
    name = "SparkSession" if name == "Session" else name
    if name not in public:
        raise AttributeError(f"There is no function '{name}'.{suggest(name, public)}")
    return getattr(public[name], name)


@contextmanager
def pyspark_names() -> Iterator[None]:
    token = _libraries.set(_PYSPARK)
    try:
        yield
    finally:
        _libraries.reset(token)


def give_names(module: ModuleType) -> None:
    """Lets a function pasted from Snowpark or PySpark run, with its imports or without them."""
    vars(module).update(
        {name: look_up(name) for name in ("Session", "SparkSession", "DataFrame", "Window")},
        F=import_module("nyc_flows.functions"),
        List=list,
        __builtins__={**vars(builtins), "__import__": _import},
    )


class _StandIn(ModuleType):
    """Takes the place of Snowpark, and of a PySpark that is not running."""

    def __getattr__(self, name: str) -> Any:
        return self if name in ("sql", "snowpark", "functions", "types", "window") else look_up(name)


def _import(name: str, scope: Any = None, local: Any = None, fromlist: Sequence[str] = (), level: int = 0) -> Any:
    packages = ("snowflake.snowpark.",) if _libraries.get() is _PYSPARK else ("snowflake.snowpark.", "pyspark.sql.")
    if level == 0 and f"{name}.".startswith(packages):
        return _StandIn(name)
    return builtins.__import__(name, scope, local, fromlist, level)
