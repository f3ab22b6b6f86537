import csv
import io
import re
import shutil

import pytest
from deltalake import DeltaTable

from nyc_flows.example.install import copy_example


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in ("STORE", "SOURCE", "ANONYMOUS", "TLC", "FILES", "SALES_DB", "EXPORTS", "WAREHOUSE"):
        monkeypatch.delenv(f"NYC_FLOWS_{name}", raising=False)


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    copy_example(folder)
    return folder


@pytest.fixture
def example(site, pristine):
    """A site that holds what `init` makes."""
    shutil.copytree(pristine, site.root, dirs_exist_ok=True)
    return site


@pytest.fixture
def use_files(example):
    """Puts real files in place of the generated ones that match a pattern under samples/."""

    def use(pattern, *files):
        generated = list((example.root / "samples").glob(pattern))
        assert generated
        for file in generated:
            file.unlink()
        for file in files:
            shutil.copyfile(file, generated[0].parent / file.name)

    return use


@pytest.fixture
def tutorial(shared):
    """The passages of a tutorial that match a pattern, in order."""

    def passages(number, pattern):
        (file,) = (shared / "seeds").glob(f"{number}_*")
        return re.findall(pattern, file.read_text(), re.DOTALL | re.MULTILINE)

    return passages


@pytest.fixture
def taxi_bucket(shared, bucket):
    """The real files of January 2016 on an S3 server."""
    root = shared / "data/bucket"
    for file in root.rglob("*.csv"):
        bucket.put(file.relative_to(root).as_posix(), file.read_bytes())
    return bucket


@pytest.fixture
def assert_rainy_rides():
    """Asserts the first tutorial's answers on a flow's Delta tables, and on its export in a bucket."""

    def check(flow_folder, names, bucket, prefix):
        tables = [DeltaTable(flow_folder / name).to_pyarrow_table(engine="datafusion") for name in names]
        assert [table.num_rows for table in tables] == [728, 49_682, 49_269, 98_951, 626]
        files = [bucket.get(key).decode() for key in bucket.keys(prefix) if key.endswith(".csv")]
        exported = [row for text in files for row in csv.DictReader(io.StringIO(text))]
        for rides in (tables[-1].to_pylist(), exported):
            days = [str(ride["pickup_date"])[:10] for ride in rides]
            assert (len(rides), len(rides[0])) == (626, 17)
            assert (days.count("2016-01-10"), days.count("2016-01-16")) == (292, 334)
            assert round(sum(float(ride["total_amount"]) for ride in rides), 2) == 9109.92
            assert round(sum(float(ride["tip_amount"]) for ride in rides), 2) == 853.14

    return check


@pytest.fixture
def tips_by_riders():
    """Riders, rides and tip percentage in green cabs on the rainy days of January 2016."""
    return list(
        zip(range(7), (2, 3078, 292, 114, 24, 147, 63), (0, 10.66, 11.72, 11.69, 4.03, 11.47, 7.17), strict=True)
    )
