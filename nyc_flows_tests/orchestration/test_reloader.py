import json

from nyc_flows.orchestration.dev.reloader import Reloader
from nyc_flows_tests.support.answering import answering


def reloaded(reloader, server):
    """The services that are reloaded for the files as they are now."""
    server.requests.clear()
    reloader.read_project()
    reloader.reload_changed()
    return [json.loads(request.body)["variables"]["name"] for request in server.requests]


def test_an_edited_module_reloads_the_service_that_imports_it(site):
    site.flow("", at="sales/orders", one="SELECT 1 AS n")
    site.flow("transform: {t: {python: t.py, inputs: [one]}}", one="SELECT 1 AS n")
    site.write("team/f/t.py", "from lib.tax import RATE\n\ndef transform(inputs):\n    return inputs[0]\n")
    site.write("lib/tax.py", "RATE = 1\n")
    with answering((500, "")) as server:
        reloader = Reloader(site.load(), server.url)
        assert reloaded(reloader, server) == []
        site.write("lib/tax.py", "RATE = 2\n")
        # The first request fails, so it is made again.
        assert [reloaded(reloader, server) for _ in range(3)] == [["team"], ["team"], []]


def test_an_error_in_the_project_file_is_shown_once_and_its_repair_reloads_everything(site, capsys):
    site.flow("", one="SELECT 1 AS n")
    settings = (site.root / "project.yaml").read_text()
    with answering() as server:
        reloader = Reloader(site.load(), server.url)
        site.write("project.yaml", "stoer: a")
        assert reloaded(reloader, server) + reloaded(reloader, server) == []
        assert capsys.readouterr().err.count("Did you mean 'store'") == 1
        site.write("project.yaml", settings)
        assert reloaded(reloader, server) == ["team"]
        site.flow("", at="sales/orders")
        reloader.read_project()
    assert reloader.needs_restart
