import pytest

PROJECT = """
connections:
  out: {type: folder, path: out, access: write}
  inner: {type: folder, path: out/x, access: write}
  db: {type: database, url: "postgresql://a:password@127.0.0.1/d", access: write}
  same_db: {type: database, url: "postgresql+psycopg://b:password@127.0.0.1/d", access: write}
  lite: {type: database, url: "sqlite:///data/a.db", access: write}
"""


def load(site, *targets):
    site.write("project.yaml", PROJECT)
    writes = "".join(f"  w{i}: {{input: t, connection: {target}}}\n" for i, target in enumerate(targets))
    site.flow(f"write:\n{writes}", t="select 1 as a")
    return site.load()


@pytest.mark.parametrize(
    "targets",
    [("out, prefix: x/y", "inner, prefix: /y/"), ("db, table: t", "same_db, table: 'public.\"T\"'")],
)
def test_one_target_is_found_under_two_spellings(site, targets):
    assert "write to the same target" in str(load(site, *targets).broken["f"].error)


def test_a_sqlite_path_starts_at_the_project(site):
    load(site, "lite, table: t")
    site.build()
    assert (site.root / "data/a.db").is_file()
