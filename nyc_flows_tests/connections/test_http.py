import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from nyc_flows.model.errors import FlowsError, TransientError
from nyc_flows.read import sync
from nyc_flows.read.listing import keys, source
from nyc_flows.store.store import Store
from nyc_flows_tests.support.connector import Connector


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path.partition("?")[0].removeprefix("/data/")
        body = server.files.get(name, server.absent)
        if self.command == "HEAD" and not server.has_head:
            body = 405
        self.send_response(body if isinstance(body, int) else 200)
        body = b"" if isinstance(body, int) else body
        self.send_header("Content-Length", str(len(body)))
        if server.validator:
            self.send_header(server.validator, str(zlib.crc32(body)))
        self.end_headers()
        if self.command == "GET":
            server.downloads.append(name)
            self.wfile.write(body[: server.cut])

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(site, monkeypatch):
    for module in (keys, source):
        monkeypatch.setattr(module, "this_month", lambda: "2024-12")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        made.files = {"2024-01.csv": b"n\n1\n", "2024-02.csv": b"n\n2\n"}
        made.absent, made.validator, made.has_head, made.cut, made.downloads = 403, "ETag", True, None, []
        url = f"http://ann:hunter2@127.0.0.1:{made.server_port}/data?token=sesame"
        site.write("project.yaml", f"connections: {{src: {{type: http, base_url: '{url}'}}}}")
        threading.Thread(target=made.serve_forever, args=(0.01,)).start()
        yield made
        made.shutdown()


def monthly(site, start="2024-01", **settings):
    return Connector(site, template="{month}.csv", months={"from": start, "to": settings.pop("to", None)}, **settings)


@pytest.mark.parametrize(("validator", "has_head"), [("ETag", True), ("Last-Modified", True), (None, False)])
def test_new_and_changed_months_arrive(site, server, validator, has_head):
    server.validator, server.has_head = validator, has_head
    table = monthly(site).load()
    server.downloads.clear()
    assert table.sync().computed == 0
    assert bool(server.downloads) != has_head
    server.files |= {"2024-02.csv": b"n\n7\n", "2024-03.csv": b"n\n3\n"}
    assert (table.sync().months, table.rows) == (("2024-02", "2024-03"), [(1,), (7,), (3,)])


@pytest.mark.parametrize(("status", "error"), [(403, FlowsError), (404, FlowsError), (503, TransientError)])
def test_an_outage_is_not_a_deletion(site, server, status, error):
    table = monthly(site, allow_empty=True).load()
    server.files["2024-02.csv"] = status
    with pytest.raises(error, match=f"/data/2024-02.csv: the server answers {status}") as raised:
        table.sync()
    assert "hunter2" not in str(raised.value) and "sesame" not in str(raised.value)


def test_a_full_run_accepts_a_withdrawn_month(site, server):
    table = monthly(site).load()
    del server.files["2024-02.csv"]
    table.sync(full=True)
    assert table.rows == [(1,)]


def test_an_old_month_is_missing_and_a_recent_one_is_awaited(site, server):
    with pytest.raises(FlowsError, match=r"2023-12\.csv: the server answers 403"):
        monthly(site, "2023-12").sync()
    with pytest.raises(FlowsError, match=r"2024-03\.csv"):
        monthly(site, to="2024-03").sync()
    assert monthly(site, "2023-12", allow_empty=True).load().content.rows == 2
    server.files["2024-10.csv"] = b"n\n10\n"
    assert monthly(site, "2024-09", to="2024-11").load().rows == [(10,)]


def test_a_sample_downloads_the_start_of_a_large_file(site, server, monkeypatch, tmp_path):
    monkeypatch.setattr(source, "_START_BYTES", 12)
    server.files["2024-01.csv"] = b"a,b\n" + b"1,2\n" + b"333,444\n" * 9
    job = Connector(site, match="2024-01.csv").job()
    assert sync.sample(job.project, job.table, Store(str(tmp_path / "scratch")), 100).rows == 1


def test_a_cut_download_and_a_stopped_server_may_pass(site, server):
    table = Connector(site, match="2024-01.csv")
    server.cut = 2
    with pytest.raises(TransientError, match="cut short"):
        table.sync()
    server.shutdown()
    server.server_close()
    with pytest.raises(TransientError, match="does not answer"):
        table.sync()
