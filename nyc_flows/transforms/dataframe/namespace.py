"""The names that DataFrame code imports, from whichever library is running it."""

import builtins
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

from nyc_flows.model.errors import FlowsError, suggest

_COMPILED = (
    "nyc_flows.transforms.dataframe.builtin",
    "sqlframe.base.functions",
    "sqlframe.base.window",
    "sqlframe.base.types",
)
_PYSPARK = ("pyspark.sql.functions", "pyspark.sql.types", "pyspark.sql")
# Snowpark's functions that mean something else in PySpark, and the number of arguments from which they do.
_OTHER_IN_SNOWPARK = {
    **dict.fromkeys(["concat_ws", "dayofweek", "greatest", "least", "initcap", "split", "last_value"], 1),
    **dict.fromkeys(["to_char", "to_varchar", "to_date", "to_timestamp", "dateadd", "datediff"], 2),
}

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
        if name in ("sql", "snowpark", "functions", "types", "window") and not self.__name__.endswith("functions"):
            return _StandIn(f"{self.__name__}.{name}")
        if name in _OTHER_IN_SNOWPARK and self.__name__.startswith("snowflake"):
            return partial(_as_in_snowpark, name)
        return look_up(name)


def imports_snowpark(function: Callable[..., Any]) -> bool:
    return "__snowpark__" in getattr(function, "__globals__", ())


def _as_in_snowpark(name: str, *args: object, **options: object) -> Any:
    if len(args) + len(options) < _OTHER_IN_SNOWPARK[name]:
        return look_up(name)(*args, **options)
    raise FlowsError(
        f"Snowpark's {name} differs from PySpark's, which is the one here. Import that from nyc_flows.functions, "
        "or write SQL in the snowflake dialect."
    )


def _import(name: str, scope: Any = None, local: Any = None, fromlist: Sequence[str] = (), level: int = 0) -> Any:
    packages = ("snowflake.snowpark.",) if _libraries.get() is _PYSPARK else ("snowflake.snowpark.", "pyspark.sql.")
    if level == 0 and f"{name}.".startswith(packages):
        if scope is not None and name.startswith("snowflake"):
            scope["__snowpark__"] = True
        return _StandIn(name if fromlist else name.partition(".")[0])
    return builtins.__import__(name, scope, local, fromlist, level)
