"""What sqlframe_patches.py assumes of the sqlframe library. If one of these fails, review that module."""

import json
import subprocess
import sys

from sqlframe.base import functions
from sqlframe.base.column import Column

from nyc_flows.transforms.dataframe.pyspark.sqlframe_patches import prepare_sqlframe

PROBE = """
import json
from sqlframe.base.column import Column
from nyc_flows.transforms.dataframe.pyspark.sqlframe_patches import prepare_sqlframe

before = dict(vars(Column))
prepare_sqlframe()
changed = [name for name, value in vars(Column).items() if before.get(name) is not value]
inherited = [base.__name__ for base in Column.__mro__[1:]]
print(json.dumps({"added": sorted(set(changed) - set(before)), "changed": sorted(changed), "bases": inherited}))
"""


def test_the_patch_only_adds_what_sqlframe_lacks():
    printed = subprocess.run([sys.executable, "-c", PROBE], capture_output=True, text=True, check=True).stdout
    added = ["__bool__", "astype", "try_cast"]
    assert json.loads(printed) == {"added": added, "changed": added, "bases": ["object"]}


def test_sqlframes_functions_give_the_patched_class():
    prepare_sqlframe()
    assert {type(column) for column in (functions.lit(1), functions.upper("a"), functions.col("a") > 1)} == {Column}


def test_a_column_stays_true_outside_a_transforms_code():
    prepare_sqlframe()
    assert functions.col("a")
    assert functions.col("a").try_cast("int").sql().upper().startswith("TRY_CAST(")
