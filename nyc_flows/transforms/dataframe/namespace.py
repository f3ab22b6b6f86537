"""The names that DataFrame code imports. They come from whichever library is running the code."""

import builtins
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any, NoReturn

from nyc_flows.model.errors import FlowsError, suggest


@dataclass(frozen=True)
class FrameLibrary:
    """Where the functions, types and classes of DataFrame code come from."""

    modules: tuple[str, ...]
    """The first that has a name gives it. A module gives its dictionary NAMES, or else its public attributes."""
    stands_in_for: str | None
    """The package whose imports it answers, so that the package need not be installed."""


COMPILED_PYSPARK = FrameLibrary(
    modules=(
        "nyc_flows.transforms.dataframe.pyspark.functions",
        "sqlframe.base.functions",
        "sqlframe.base.window",
        "sqlframe.base.types",
    ),
    stands_in_for="pyspark.sql",
)
SNOWPARK = FrameLibrary(modules=("nyc_flows.transforms.dataframe.snowpark.names",), stands_in_for="snowflake.snowpark")
_REAL_PYSPARK = FrameLibrary(modules=("pyspark.sql.functions", "pyspark.sql.types", "pyspark.sql"), stands_in_for=None)

_SUBMODULES = ("sql", "snowpark", "functions", "types", "window", "session", "dataframe")

_library: ContextVar[FrameLibrary] = ContextVar("library", default=COMPILED_PYSPARK)


@contextmanager
def names_from(library: FrameLibrary) -> Iterator[None]:
    """Makes `library` the source of names inside the block."""
    token = _library.set(library)
    try:
        yield
    finally:
        _library.reset(token)


def pyspark_names() -> AbstractContextManager[None]:
    """Makes the real PySpark the source of names inside the block, for code that runs on Spark."""
    return names_from(_REAL_PYSPARK)


def look_up(name: str) -> Any:
    """A function, type or class of the current library, as a module's __getattr__ must give it."""
    if name.startswith("_") and name != "__all__":
        raise AttributeError(name)
    names = _names_of(_library.get())
    if name == "__all__":
        return [known for known, value in names.items() if callable(value)]
    if name == "Session" and name not in names:
        return names["SparkSession"]
    if name in names:
        return names[name]
    if _library.get() is SNOWPARK:
        # Pasted code often imports more than it calls, so only a call is an error.
        return partial(_unsupported, f"Snowpark's {name} is not supported.{suggest(name, names)}")
    raise AttributeError(f"There is no function '{name}'.{suggest(name, names)}")


def give_names(module: ModuleType) -> None:
    """Lets a function that was pasted from Snowpark or PySpark run, with its imports or without them."""
    vars(module).update(
        {name: look_up(name) for name in ("Session", "SparkSession", "DataFrame", "Window")},
        F=import_module("nyc_flows.functions"),
        List=list,
        __builtins__={**vars(builtins), "__import__": _import},
    )


def _names_of(library: FrameLibrary) -> dict[str, Any]:
    names: dict[str, Any] = {}
    for module in map(import_module, reversed(library.modules)):
        attributes = vars(module).get("NAMES") or vars(module)
        names |= {name: value for name, value in attributes.items() if not name.startswith("_")}
    return names


def _unsupported(message: str, *_args: object, **_options: object) -> NoReturn:
    raise FlowsError(message)


class _StandInModule(ModuleType):
    """Takes the place of a module of Snowpark, or of a PySpark that is not running."""

    def __getattr__(self, name: str) -> Any:
        if name in _SUBMODULES and not self.__name__.endswith("functions"):
            return _StandInModule(f"{self.__name__}.{name}")
        return look_up(name)


def _import(name: str, scope: Any = None, local: Any = None, fromlist: Sequence[str] = (), level: int = 0) -> Any:
    """The __import__ of the user's modules."""
    package = _library.get().stands_in_for
    wanted = [name, *(f"{name}.{item}" for item in fromlist or ())]
    if package and level == 0 and any(f"{module}.".startswith(f"{package}.") for module in wanted):
        return _StandInModule(name if fromlist else name.partition(".")[0])
    if _library.get() is SNOWPARK and name.partition(".")[0] == "pyspark":
        raise FlowsError("This code imports both Snowpark and PySpark, whose calls mean different things. Keep one.")
    return builtins.__import__(name, scope, local, fromlist, level)
