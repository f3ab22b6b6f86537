"""A feed's access, contract and notifications."""

import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from nyc_flows.inspection.feeds import catalog
from nyc_flows.model.errors import ProjectError
from nyc_flows.runner import failures
from nyc_flows_tests.support.site import PROJECT

PUBLISHER = """
owner: The weather desk
read:
  raw: {connection: src, match: weather.csv}
feed:
  daily: {input: days, access: [taxi], description: Rain by day}
"""
DAYS = "SELECT day, rain, wind FROM {{raw}}"


@pytest.fixture
def mesh(site):
    site.write("src/weather.csv", "day,rain,wind\n2016-01-05,0.5,3\n2016-02-05,0.0,4\n")
    site.flow(PUBLISHER, at="weather/park", days=DAYS)
    site.flow("subscribe: {sky: PARK.Daily}", at="taxi/tips", wet="SELECT day FROM {{sky}} WHERE rain > 0")
    site.build("tips")
    return site


class Posts(list):
    """The paths and texts that the server accepted. While `refusal` is set, it answers with that status."""

    refusal = None


@pytest.fixture
def webhook():
    posts = Posts()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]
            if not posts.refusal:
                posts.append((self.path, text))
            self.send_response(posts.refusal or 200)
            self.send_header("Retry-After", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", posts
        server.shutdown()


def test_a_feed_is_no_copy_and_cuts_off_like_a_table(mesh):
    assert not (mesh.root / "store/park/daily").exists()
    mesh.write("src/weather.csv", "day,rain,wind\n2016-01-05,0.5,9\n2016-02-05,0.0,4\n")
    outcomes = mesh.build("tips")
    assert (outcomes["park.daily"].changed, outcomes["tips.wet"].computed) == (True, 0)
    mesh.write("weather/park/days.sql", "SELECT day, rain + 1 AS rain, wind FROM {{raw}}")
    assert mesh.build("tips")["tips.wet"].rows == 2


def test_a_service_without_access_is_refused(mesh):
    mesh.flow("subscribe: {sky: park.daily}", at="sales/umbrellas", sold="FROM {{sky}}")
    with pytest.raises(
        ProjectError, match=r"flow.yaml:1: The service 'sales' may not subscribe to park.daily.*The weather desk"
    ):
        mesh.run("umbrellas")
    assert mesh.build("tips")


@pytest.mark.parametrize(
    "source", ["park.days", "'{root}/src/weather.csv'", "read_parquet('{root}/store/park/raw/*.parquet')"]
)
def test_a_transform_reads_only_its_inputs(mesh, source):
    mesh.write("taxi/tips/peek.sql", f"SELECT * FROM {source.format(root=mesh.root)}")
    assert "peek.sql:1" in mesh.run("tips")["tips.peek"].error


@pytest.mark.parametrize(
    ("columns", "complaint"),
    [("day, wind", "drop 'rain'"), ("day, rain::VARCHAR AS rain, wind", "change 'rain' from DOUBLE to VARCHAR")],
)
def test_a_column_that_a_subscriber_reads_stays(mesh, columns, complaint):
    mesh.write("weather/park/days.sql", DAYS.replace("day, rain, wind", columns))
    error = mesh.run("park")["park.days"].error
    assert f"{complaint}, which is read by tips.wet" in error
    assert dict(mesh.content("park.daily").columns)["rain"] == "DOUBLE"

    mesh.write("taxi/tips/wet.sql", "SELECT day FROM {{sky}} WHERE wind > 3")
    assert mesh.build()["tips.wet"].rows == 1


def test_a_column_that_nobody_reads_may_go(mesh):
    mesh.write("weather/park/days.sql", DAYS.replace(", wind", ""))
    assert mesh.build()["tips.wet"].computed == 0


def test_a_feed_cannot_be_pointed_at_a_table_that_breaks_it(mesh):
    mesh.flow(PUBLISHER.replace("input: days", "input: other"), at="weather/park", other="SELECT day FROM {{raw}}")
    outcomes = mesh.run()
    assert any("drop 'rain'" in (outcome.error or "") for outcome in outcomes.values())
    assert outcomes["tips.wet"].state == "blocked"


def test_a_feed_with_subscribers_cannot_be_removed(mesh):
    mesh.flow(PUBLISHER.partition("feed:")[0], at="weather/park", days=DAYS + " WHERE false")
    assert "park.daily cannot be removed while it has subscribers: tips" in mesh.run("park")["park.raw"].error
    assert mesh.content("park.days").rows == 2


def test_a_subscribers_misspelling_does_not_stop_the_publisher(mesh):
    mesh.flow("subscribe: {sky: park.dayly}", at="taxi/tips")
    assert "Did you mean 'park.daily'?" in str(mesh.load().broken["tips"].error)
    assert mesh.build("park")


def test_the_catalog(mesh):
    (listing,) = catalog(mesh.load(), "WIND")
    assert (listing.name, listing.owner, listing.rows, listing.subscribers) == (
        "park.daily",
        "The weather desk",
        2,
        ["taxi/tips"],
    )
    assert catalog(mesh.load(), "snow") == []


def test_a_failure_and_its_recovery_are_posted_once_to_each_affected_flow(mesh, webhook):
    url, posts = webhook
    hooks = "".join(f"  {name}: {{type: webhook, url: '{url}/{name}'}}\n" for name in ("owner", "near", "far", "apart"))
    mesh.write("project.yaml", PROJECT + hooks)
    mesh.flow(
        PUBLISHER + "notify: [owner]\ntransform: {days: {checks: [{expect: \"rain > 0 OR '<!here>' = ''\"}]}}",
        at="weather/park",
    )
    mesh.flow("subscribe: {sky: park.daily}\nnotify: [near, owner]\nfeed: {days: {input: wet}}", at="taxi/tips")
    mesh.flow("subscribe: {days: tips.days}\nnotify: far", at="taxi/report", copy="FROM {{days}}")
    mesh.flow("notify: apart", at="taxi/alone", one="SELECT 1 AS n")
    for _ in range(2):
        mesh.run()
    assert sorted(path for path, _ in posts) == ["/far", "/near", "/owner"]
    assert all(text.startswith("park.days failed: ") and "&lt;!here&gt;" in text for _, text in posts)

    posts.clear()
    mesh.write("weather/park/days.sql", DAYS + " WHERE rain > 0")
    for _ in range(2):
        mesh.build()
    assert sorted(posts) == [(path, "park.days has recovered.") for path in ("/far", "/near", "/owner")]


@pytest.mark.parametrize(
    ("settings", "days"),
    [
        ("transform: {days: {checks: [{expect: rain > 0}]}}", DAYS),
        ("", DAYS + " WHERE CAST(note AS INT) > 0"),
        ("transform: {other: {pandas: fail.py, inputs: raw}}", DAYS),
        ("write: {out: {input: raw, connection: db, table: t, sync: merge, keys: note}}", DAYS),
        ("bad row", DAYS),
    ],
)
def test_a_post_quotes_no_cell(mesh, webhook, settings, days):
    url, posts = webhook
    more = f"  hook: {{type: webhook, url: '{url}'}}\n  db: {{type: duckdb, path: w.duckdb, access: read_write}}\n"
    mesh.write("project.yaml", PROJECT + more)
    mesh.write(
        "src/weather.csv", "day,rain,wind,note\n2016-01-05,0.0,31337,classified\n2016-01-06,0.0,31337,classified\n"
    )
    mesh.write("weather/park/fail.py", "def transform(inputs):\n    raise ValueError(inputs[0].note[0])")
    declared = PUBLISHER.replace("csv}", "csv, schema: {note: int}}") if settings == "bad row" else PUBLISHER + settings
    mesh.flow(declared + "\nnotify: hook", at="weather/park", days=days)
    (error,) = [outcome.error for outcome in mesh.run().values() if outcome.error]
    ((_, text),) = posts
    assert "classified" in error or "31337" in error
    assert "classified" not in text and "31337" not in text


def test_a_recovery_that_a_webhook_refuses_is_posted_later(mesh, webhook, monkeypatch):
    url, posts = webhook
    mesh.write("project.yaml", PROJECT + f"  hook: {{type: webhook, url: '{url}'}}\n")
    mesh.flow(PUBLISHER + "notify: hook", at="weather/park", days="SELECT nonsense FROM {{raw}}")
    mesh.run()
    posts.refusal = 429
    mesh.write("weather/park/days.sql", DAYS)
    mesh.build()
    assert (mesh.statuses()["days"].state, mesh.statuses()["days"].due, len(posts)) == ("up_to_date", False, 1)

    posts.refusal = None
    monkeypatch.setattr(failures, "_FIRST_WAIT", timedelta(0))
    assert mesh.statuses()["days"].due
    mesh.build()
    assert [text for _, text in posts[1:]] == ["park.days has recovered."]
    assert not mesh.statuses()["days"].due
