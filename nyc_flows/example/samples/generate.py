"""Writes all the samples into a folder."""

from pathlib import Path
from random import Random

from nyc_flows.example.samples import cabs, sales, weather

_SEED = 2016
_NOTICE = "Everything that nyc-flows put in this folder is generated. No trip, reading or order is real.\n"
_MAKERS = (cabs.bucket_files, cabs.history_files, cabs.zone_files, weather.weather_files, sales.city_weather_files)


def generate_samples(folder: Path) -> None:
    """Writes every sample into `folder`. They are the same each time."""
    for make in _MAKERS:
        for key, content in make(Random(_SEED)):
            (folder / key).parent.mkdir(parents=True, exist_ok=True)
            (folder / key).write_bytes(content.encode() if isinstance(content, str) else content)
    sales.write_database(Random(_SEED), folder / "sales.duckdb")
    (folder / "README.txt").write_text(_NOTICE)
