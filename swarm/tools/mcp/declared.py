"""The servers of `.mcp.json`. Only the user's own checkout is read, so no task can have a program started."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from swarm.errors import SwarmError, did_you_mean
from swarm.files import read_plain
from swarm.text import listing, model_secrets

FILE = ".mcp.json"
MAX_BYTES = 1_000_000
VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


class Server(BaseModel):
    """Other programs read this file too, so the keys that they add are passed over."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    type: Literal["stdio", "http", "streamable-http", "sse"] | None = None
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}
    timeout: float = Field(default=120_000, gt=0)  # of one call, in milliseconds

    @property
    def is_local(self) -> bool:
        return self.type == "stdio" or (self.type is None and not self.url)


def load(root: Path, names: Sequence[str]) -> dict[str, Server]:
    """The servers of these names. With no name, the file is not even opened."""
    entries = _entries(root / FILE) if names else {}
    servers = {}
    for name in names:
        if name not in entries:
            cure = f"{did_you_mean(name, entries)} Its servers: {listing(list(entries)) or 'none'}."
            raise SwarmError(f"The setting `mcp` names `{name}`, which {FILE} does not have.", cure.strip())
        try:
            servers[name] = _server(entries[name])
        except SwarmError as error:
            raise SwarmError(f"The server `{name}` in {FILE} {error.cause}", error.cure) from None
    return servers


def _entries(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(read_plain(path.resolve(), MAX_BYTES))
    except FileNotFoundError:
        cure = "Describe the servers there, or take `mcp` out of the settings."
        raise SwarmError(f"The setting `mcp` names servers, but there is no {path}.", cure) from None
    except (ValueError, RecursionError) as error:
        raise SwarmError(f"{path} is not valid JSON: {error}.", "Mend it.") from None
    entries = content.get("mcpServers") if isinstance(content, dict) else None
    if not isinstance(entries, dict):
        raise SwarmError(f"{path} has no `mcpServers`.", 'Write {"mcpServers": {"NAME": {"command": "…"}}}.')
    return entries


def _server(entry: Any) -> Server:
    try:
        written = Server.model_validate(entry)
    except ValidationError as error:
        fault = error.errors()[0]
        raise SwarmError(f"has a bad `{'.'.join(map(str, fault['loc'])) or 'entry'}`.", f"{fault['msg']}.") from None
    server = Server.model_validate(_expanded(written.model_dump()))
    if server.is_local and not server.command:
        raise SwarmError("has no `command`.", "Give it a `command` to run, or a `url`.")
    if not server.is_local and not server.url.startswith(("http://", "https://")):
        raise SwarmError("has no `url` that begins with http:// or https://.", "Give it one.")
    for name, value in server.headers.items():  # else the HTTP library would print the token in its complaint
        if not (value.isascii() and value.isprintable() and value == value.strip()):
            raise SwarmError(f"has an odd character, or a space at one end, in the header `{name}`.", "Take it out.")
    return server


def _expanded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _expanded(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_expanded(inner) for inner in value]
    if not isinstance(value, str):
        return value
    text = VARIABLE.sub(_variable, value)
    if any(secret in text for secret in model_secrets()):
        raise SwarmError("would be given the model's key.", "Give it a key of its own, from another variable.")
    return text


def _variable(match: re.Match[str]) -> str:
    name, default = match.groups()
    if name not in os.environ and default is None:
        raise SwarmError(f"needs the variable {name}, which is not set.", f"Export it, or write ${{{name}:-default}}.")
    return os.environ.get(name) or default or ""
