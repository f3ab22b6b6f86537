"""What DataFrame code imports: `from nyc_flows import functions as F`.

It holds the functions and types of PySpark, `Window`, and the classes for annotations. In Snowpark code it holds
Snowpark's instead. While the code has a real Spark session, they are PySpark's own.
"""

from typing import Any

from nyc_flows.transforms.dataframe.namespace import look_up


def __getattr__(name: str) -> Any:
    return look_up(name)
