"""What DataFrame code imports: `from nyc_flows import functions as F`.

It holds PySpark's functions and types, `Window`, and the names for annotations. They are PySpark's own while the code
has a real Spark session.
"""

from typing import Any

from nyc_flows.transforms.dataframe.namespace import look_up


def __getattr__(name: str) -> Any:
    return look_up(name)
