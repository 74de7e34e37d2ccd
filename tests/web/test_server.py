"""The guards and the routes, over plain HTTP."""

import http.client
import json
import signal
from urllib.parse import urlsplit

import psutil

from swarm.api import Swarm
from swarm.web.guard import MAX_BODY
from tests.support.world import executable, until


def ask(server, path, body=None, *, token=True, **headers):
    address = urlsplit(server.address)
    connection = http.client.HTTPConnection(address.hostname, address.port, timeout=60)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    text = body if isinstance(body, str | None) else json.dumps(body)
    connection.request("GET" if body is None else "POST", (address.path if token else "/") + path, text, headers)
    answer = connection.getresponse()
    answer.text = answer.read().decode()
    connection.close()
    return answer


def test_only_its_own_page_with_the_token_is_answered(inside, server):
    address = urlsplit(server.address)
    token, task = address.path.strip("/"), {"title": "A task"}
    assert [each.laddr.ip for each in psutil.Process(server.pid).net_connections()] == ["127.0.0.1"]

    for path in ("", "static/main.js", "api/status", "report.html", "favicon.ico", f"{token[:-1]}/", f"{token}0/"):
        refused = ask(server, path, token=False)
        assert refused.status == 403 and token not in refused.text, path
    assert ask(server, "api/tasks", task, token=False).status == 403
    for headers in (
        {"Host": f"elsewhere.test:{address.port}"},
        {"Host": "127.0.0.1"},
        {"Origin": "http://elsewhere.test"},
        {"Origin": "http://127.0.0.1"},
        {"Origin": "null"},
    ):
        assert ask(server, "api/status", **headers).status == 403, headers
        assert ask(server, "api/tasks", task, **headers).status == 403, headers
    assert ask(server, "api/tasks", "", Content_Length=str(MAX_BODY + 1)).status == 413
    assert ask(server, "api/tasks", "", Transfer_Encoding="chunked").status == 411
    assert ask(server, "api/tasks").status == 405
    for path in ("static/../routes.py", "static/%2e%2e/routes.py", "static/%00", "static/"):
        assert ask(server, path).status == 404, path
    assert Swarm(inside.repo).status()["tasks"] == []

    for path in ("", "static/main.js", "api/report", "report.html"):
        answer = ask(server, path, Host=f"localhost:{address.port}")
        assert answer.status == 200 and not answer.getheader("Set-Cookie"), path
        assert answer.getheader("Content-Security-Policy").startswith("default-src 'none'"), path
    assert ask(server, "api/tasks", task, Origin=f"http://{address.netloc}").status == 200

    assert f"Port {address.port} is in use" in inside.swarm("web", "--no-open", "--port", address.port, code=2)
    server.send_signal(signal.SIGINT)
    assert len(server.finish(130).splitlines()) == 2


def test_bad_input_gets_a_cause_and_a_cure_and_changes_nothing(inside, server):
    assert json.loads(ask(server, "api/tasks", {"title": "First"}).text)["id"] == "TASK-001"
    before = ask(server, "api/status").text
    for path, body, cause in (
        ("api/tasks", "{", "Invalid JSON"),
        ("api/tasks", [], "object"),
        ("api/tasks", {}, "title"),
        ("api/tasks", {"title": 3}, "title"),
        ("api/tasks", {"title": " "}, "empty"),
        ("api/tasks", {"title": "x", "may_change": ["*"]}, "may_change"),
        ("api/tasks", {"title": "x", "after": ["7"]}, "7"),
        ("api/tasks/9/cancel", "", "no task"),
        ("api/tasks/..%1b/diff", None, "no task"),
        ("api/tasks/../logs", None, "no task"),
        ("api/mail", {"to": "nobody", "text": "Hello"}, "Nobody"),
        ("api/requests/1", {"approve": "no"}, "approve"),
        ("api/requests/1", {"approve": True}, "no request"),
    ):
        answer = ask(server, path, body)
        assert answer.status == 400, (path, body)
        assert cause in json.loads(answer.text)["error"] and json.loads(answer.text)["cure"], answer.text
    assert ask(server, "api/status").text == before
    assert "Traceback" not in server.output


def test_the_browser_is_given_the_address(world):
    opener = executable(world.root / "browser", 'echo "$1" > "$HOME/next" && mv "$HOME/next" "$HOME/opened"')
    world.env["BROWSER"] = str(opener)
    running = world.launch("web")
    until((world.home / "opened").exists)
    assert running.output.startswith((world.home / "opened").read_text())
