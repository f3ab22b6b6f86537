import os


def test_a_connector_does_not_read_its_store_or_its_exports_back(site):
    site.write("project.yaml", "store: lake/store\nconnections: {lake: {location: lake, access: read_write}}")
    site.write("lake/out/part-00000.csv", "n\n1\n")
    site.flow(
        """
        read: {t: {connection: lake, glob: "**"}}
        write: {w: {input: copy, connection: lake, prefix: out}}
        """,
        copy="FROM {{t}}",
    )
    site.build()
    assert not any(outcome.changed for outcome in site.build().values())
    assert site.rows("f.t") == [(1,)]


def test_a_connector_reads_the_export_of_another_table(site):
    site.write("src/a.csv", "n\n1\n")
    site.flow(
        """
        read: {t: {connection: src, match: a.csv}, exported: {connection: out, prefix: x/}}
        write: {w: {input: t, connection: out, prefix: x}}
        """
    )
    site.build("f.w")
    assert site.build()["f.exported"].rows == 1


def test_a_file_name_that_is_not_text_is_named(site):
    site.write(os.fsdecode(b"src/caf\xe9.csv"), "n\n1\n")
    site.flow("read: {t: {connection: src, glob: '*'}}")
    assert "caf\\xe9.csv' is not UTF-8" in site.run()["f.t"].error
