"""A password in any address of project.yaml reaches no output and no file."""

import pytest
from click.testing import CliRunner

from nyc_flows.cli.main import cli
from nyc_flows.model.errors import ProjectError

CONNECTION_STRINGS = [
    "host=127.0.0.1 user=ann password=hunter2",
    " host = 127.0.0.1 password = 'hunter2 x'",
    "password=hunter2",
    "Driver={ODBC Driver 18};Server=127.0.0.1;Uid=ann;Pwd=hunter2",
    "Driver=/opt/lib/driver.so;Auth=hunter2",
    "Data Source=127.0.0.1;User ID=ann;Password=hunter2.duckdb",
    "DefaultEndpointsProtocol=https;AccountKey=a/hunter2==;BlobEndpoint=http://127.0.0.1:9/",
    "jdbc:postgresql://127.0.0.1:9/db?user=ann&password=hunter2",
    "jdbc:oracle:thin:ann/hunter2@127.0.0.1:9:db",
    "ann/hunter2@127.0.0.1:9/db",
    "ann:hunter2@tcp(127.0.0.1:9)/db",
    "postgresql:/ann:hunter2@127.0.0.1:9/db",
    '"postgresql://ann:hunter2@127.0.0.1:9/db"',
    "db?motherduck_token=hunter2",
    '{"private_key": "hunter2"}',
    "s3://ann:hunter2@bucket",
    "s3://ann:a/hunter2@bucket",
    "s3://bucket/?secret_access_key=hunter2",
]
URLS = [
    "sftp://ann:hunter2@127.0.0.1:9/in",
    "nosuch://127.0.0.1:9/in?sig=hunter2",
    "nosuch://127.0.0.1;user=ann;password={a;hunter2}",
    "postgresql://ann:hunter2@127.0.0.1:9/db",
    "http://ann:hunter2#x@127.0.0.1:9/",
]


@pytest.mark.parametrize(
    "settings",
    [
        "connections: {c: {location: '${ADDRESS}'}}",
        "connections: {c: {type: folder, path: '${ADDRESS}'}}",
        "connections: {c: {type: duckdb, path: '${ADDRESS}'}}",
        "connections: {c: {type: s3, bucket: '${ADDRESS}'}}",
        "connections: {c: {type: s3, bucket: b, endpoint_url: '${ADDRESS}'}}",
        "connections: {c: {type: '${ADDRESS}'}}",
        "connections: {c: {type: folder, path: a, access: '${ADDRESS}'}}",
        "store: '${ADDRESS}'",
    ],
)
def test_a_connection_string_in_the_wrong_place_is_refused_and_not_shown(site, monkeypatch, settings):
    site.write("project.yaml", settings)
    for address in CONNECTION_STRINGS + ([] if "location" in settings else URLS):
        monkeypatch.setenv("ADDRESS", address)
        with pytest.raises(ProjectError, match=r"project\.yaml:1: ") as raised:
            site.load()
        assert "hunter2" not in str(raised.value), address


@pytest.mark.parametrize(
    ("settings", "address"),
    [("location", url) for url in URLS] + [("type: http, base_url", "ann:hunter2@127.0.0.1:9/in")],
)
def test_a_url_that_cannot_be_used_fails_without_its_password(site, monkeypatch, settings, address):
    monkeypatch.setenv("ADDRESS", address)
    site.write("project.yaml", f"connections: {{c: {{{settings}: '${{ADDRESS}}'}}}}")
    source = "match: a.csv" if site.load().connection("c").type == "http" else "table: a"
    site.flow(f"read: {{t: {{connection: c, {source}}}}}")
    for command in (["connections", "test"], ["validate"]):
        done = CliRunner().invoke(cli, ["--project", str(site.root), *command])
        assert done.exit_code and "hunter2" not in f"{done.output} {done.exception}"


@pytest.mark.parametrize(
    "settings",
    [
        "{location: {password: hunter2}}",
        "{type: 'host=db password=hunter2'}",
        "{type: '${PASSWORD}'}",
        "{type: folder, path: a, 'ann:hunter2@db': x}",
        "{type: s3, bucket: b, secret_access_key: *hunter2 }",
    ],
)
def test_an_error_in_the_yaml_quotes_no_password(site, monkeypatch, settings):
    monkeypatch.setenv("PASSWORD", "hunter2")
    site.write("project.yaml", f"connections: {{c: {settings}}}")
    with pytest.raises(ProjectError) as raised:
        site.load()
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "path",
    [
        "year=2024/month=01",
        "city=New York/key=1",
        "host=web1",
        "Drive-ann@example.com/My Drive",
        "exports/2024-01-01T10:00",
        "/run/gvfs/smb-share:server=nas,share=data",
        "./a=1 b=2",
    ],
)
def test_an_unusual_path_is_still_a_path(site, path):
    site.write("project.yaml", f"store: '{path}'\nconnections: {{c: {{location: '{path}'}}}}")
    project = site.load()
    assert project.connection("c").path == site.root / path
    assert project.store == str(site.root / path)


@pytest.mark.parametrize(
    ("url", "printed"),
    [
        ("mssql+pyodbc:///?odbc_connect=Server%3Ddb%3BPwd%3D%7Bhunter2%3Bx%7D", "hunter2;x"),
        ("postgresql://ann:p@hunter2@db/name", "hunter2"),
        ("postgresql://ann@corp:hunter2@db/name", "hunter2"),
        ("host=db password=hunter2 dbname=name", "hunter2"),
    ],
)
def test_a_password_is_hidden_in_the_form_in_which_a_driver_prints_it(site, url, printed):
    site.write("project.yaml", f"connections: {{c: {{type: database, url: '{url}'}}}}")
    assert site.load().secrets.redact(f"failed for {printed} at db") == "failed for *** at db"
