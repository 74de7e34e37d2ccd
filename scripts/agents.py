"""Runs the real agent programs through swarm, in the sandbox, against a scripted model on loopback.

    .venv/bin/python -m scripts.agents claude=/path/to/claude codex=/path/to/codex aider=/path/to/aider

It needs bubblewrap. All of it runs in a network of its own that has only loopback, with a cleared environment, a
scratch home and dummy credentials. A proxy there records any other host that a program asks for.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from swarm.demo.scripted import Answer, ScriptedModel, _Handler, say, use
from tests.support.world import KEY, World

TOKEN = "sk-ant-oat01-dummy-login-for-a-scripted-model"
PLAN = json.dumps({"tasks": [{"title": "Greet", "body": "Write hello.txt."}], "summary": "One task."})
COMMAND = "echo hello > hello.txt"
AIDER_EDIT = "hello.txt\n```\nhello\n```\n"
QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "AIDER_MODEL": "anthropic/scripted",
    "AIDER_EDIT_FORMAT": "whole",
}
CODEX_SETTINGS = """\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
features.apps = false
[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
requires_openai_auth = true
request_max_retries = 0
stream_max_retries = 0
"""
AIDER_PRICES = {"input_cost_per_token": 2e-6, "output_cost_per_token": 1e-5, "litellm_provider": "anthropic"}


class Server(ScriptedModel):
    """Speaks the Messages API and the Responses API, and refuses to be a proxy."""

    def __init__(self):
        super().__init__(self.answer)
        self.RequestHandlerClass = Handler
        self.hosts, self.credentials, self.refuses = set(), set(), False

    def answer(self, body):
        heard, tools = json.dumps(body["messages"]), [tool["name"] for tool in body.get("tools", ())]
        if self.refuses:
            return Answer(status=401, error={"message": "invalid x-api-key"})
        if "Turn the goal below" in heard:
            return say(PLAN)
        if "Bash" not in tools:
            return say(AIDER_EDIT)
        return say("Wrote hello.txt.") if '"tool_result"' in heard else use("Bash", command=COMMAND)

    def response(self, body):
        heard = json.dumps(body["input"])
        if "Turn the goal below" in heard or "function_call_output" in heard:
            text = PLAN if "Turn the goal below" in heard else "Wrote hello.txt."
            return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
        arguments = json.dumps({"cmd": COMMAND})
        return {"type": "function_call", "call_id": "call_1", "name": "exec_command", "arguments": arguments}


class Handler(_Handler):
    def do_CONNECT(self):
        self.server.hosts.add(self.path)
        self._send(403, "text/plain", "")

    def do_POST(self):
        self.server.credentials.add(self.headers["x-api-key"] or self.headers["authorization"])
        if not self.path.endswith("/responses"):
            return super().do_POST()
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.server.refuses:
            return self._send(401, "application/json", json.dumps({"error": {"message": "Incorrect API key"}}))
        usage = {"input_tokens": 1000, "output_tokens": 40, "total_tokens": 1040}
        events = [
            {"type": "response.output_item.done", "item": self.server.response(body)},
            {"type": "response.completed", "response": {"id": "response_1", "usage": usage}},
        ]
        return self._send(200, "text/event-stream", "".join(f"data: {json.dumps(event)}\n\n" for event in events))


def prepare(world, name, program, url):
    """Claude and Codex get a dummy login in their own folders and no key; Aider has only keys."""
    del world.env["ANTHROPIC_API_KEY"]
    world.env |= QUIET | {"ANTHROPIC_BASE_URL": url, "HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1"}
    world.env["PATH"] += f":{program.parent}"
    login = {"accessToken": TOKEN, "expiresAt": int(time.time() + 86400) * 1000, "scopes": ["user:inference"]}
    files = {
        ".claude/.credentials.json": json.dumps({"claudeAiOauth": login}),
        ".codex/auth.json": json.dumps({"OPENAI_API_KEY": KEY}),
        ".codex/config.toml": CODEX_SETTINGS.format(url=url),
        ".aider.model.metadata.json": json.dumps({"anthropic/scripted": AIDER_PRICES}),
    }
    for path, text in files.items():
        (world.home / path).parent.mkdir(exist_ok=True)
        (world.home / path).write_text(text)
    if name == "aider":
        world.env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_API_BASE": url}
    return {path: text for path, text in files.items() if path.startswith(f".{name}")}


def own_files(world, name):
    paths = [path for top in world.home.glob(f".{name}*") for path in (top, *top.rglob("*")) if path.is_file()]
    return {str(path.relative_to(world.home)): path.read_text() for path in paths}


def try_out(name, program, root):
    with World(root) as world, Server() as server:
        files = prepare(world, name, program, server.url)
        version = subprocess.run([program, "--version"], env=world.env | {"HOME": str(root)}, capture_output=True)
        print(f"== {name}: {version.stdout.decode().strip()}", flush=True)
        flags = ("--agent", name, "--sandbox", "on", "--workers", "1")
        print(world.start("Greet the reader", *flags), world.swarm("logs", "1")[-600:], sep="\n")
        assert world.read("hello.txt") == "hello\n"
        assert world.landed() == ["TASK-001"] and world.git("ls-files").split() == ["README.md", "hello.txt"]
        assert own_files(world, name) == files, "it changed the user's own folder"
        print(f"Landed. Cost: {world.status()['cost_usd']}. Credentials sent: {server.credentials}")

        if name == "claude":
            task = world.add("dear")
            world.env["SWARM_TASK_BUDGET"] = "0.001"
            print(world.start(*flags, code=1), flush=True)
            assert "task_budget" in world.task(task)["reason"]

        server.refuses, task = True, world.add("more")
        print(world.start(*flags, code=2), flush=True)
        assert world.task(task)["state"] == "pending"

        for variable in ("ANTHROPIC_API_KEY", "AIDER_MODEL"):
            world.env.pop(variable, None)
        for login in (".claude/.credentials.json", ".codex/auth.json"):
            (world.home / login).unlink()
        print(world.start(*flags, code=2), flush=True)
        assert world.task(task)["state"] == "pending"
        print(f"Other hosts asked for: {sorted(server.hosts) or 'none'}", flush=True)


def main(arguments):
    if not arguments:
        sys.exit(__doc__)
    if "SWARM_APART" not in os.environ:
        apart = [
            "bwrap",
            "--dev-bind",
            "/",
            "/",
            "--proc",
            "/proc",
            "--unshare-pid",
            "--unshare-net",
            "--die-with-parent",
        ]
        environment = {"PATH": os.environ["PATH"], "SWARM_APART": "1"}
        os.execvpe("bwrap", [*apart, sys.executable, "-m", "scripts.agents", *arguments], environment)
    for name, _, path in (argument.partition("=") for argument in arguments):
        with tempfile.TemporaryDirectory(dir="/var/tmp") as root:
            try_out(name, Path(path).absolute(), Path(root))


if __name__ == "__main__":
    main(sys.argv[1:])
