"""For tests of the Spark engine. An executor must be able to import a task, which it cannot from a test module."""

import os

LOCAL = "{type: spark, master: 'local[2]', config: {spark.sql.shuffle.partitions: 2}}"


def use_engine(site, engine):
    lines = (site.root / "project.yaml").read_text().splitlines()
    site.write("project.yaml", "\n".join([*(x for x in lines if not x.startswith("engine:")), f"engine: {engine}\n"]))


def process_id(number, duck):
    return number, os.getpid()


def fail(error, duck):
    raise error
