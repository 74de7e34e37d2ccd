"""Settings: flags win over `SWARM_*` variables, which win over `swarm.toml`."""

import codecs
import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from swarm.errors import SwarmError, did_you_mean
from swarm.files import read_plain

FILE = "swarm.toml"
VARIABLES = "the SWARM_* variables"
MAX_FILE_BYTES = 1_000_000
PROTECTED = [
    *(FILE, ".mcp.json", "**/.envrc", ".worktreeinclude"),
    *(".claude/settings.json", ".claude/hooks", ".codex", ".aider.conf.yml"),  # agent programs run what these name
    *(".husky", ".huskyrc*", ".githooks", ".pre-commit-config.y*ml", "lefthook.y*ml", ".lefthook*"),
    *(".lintstagedrc*", "lint-staged.config.*", ".commitlintrc*", "commitlint.config.*"),
    *(".github/workflows", ".github/actions", ".gitlab-ci.yml", ".circleci", ".buildkite", ".ci", ".woodpecker*"),
    *(".gitea/workflows", ".forgejo/workflows", ".travis.yml", ".drone.yml", "Jenkinsfile"),
    *("azure-pipelines.yml", "bitbucket-pipelines.yml"),
]
TOML_SLIPS = {
    "\r": "Save the file with LF or CRLF line endings.",
    "\xa0": "That line holds a no-break space; type a plain one.",
    "```": "Take out the Markdown fence.",
    "\\": "Put text that holds a backslash in 'single quotes'.",
}


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return value


def _amount(value: Any) -> Any:
    if isinstance(value, str):
        return None if value.strip().lower() == "none" else value.strip().removeprefix("$")
    return _not_a_switch(value)


def _as_typed(command: str) -> str:
    if "\xa0" in command or "\0" in command:
        raise ValueError("it holds a no-break space or a NUL, as pasted text can")
    return command


def _paths(names: list[str]) -> list[str]:
    if any(not name.strip() or "\0" in name for name in names):
        raise ValueError("each should be a path")
    return names


def _on_or_off(value: Any) -> Any:
    return ("on" if value else "off") if isinstance(value, bool) else value


Count = Annotated[int, Field(ge=1), BeforeValidator(_not_a_switch)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_not_a_switch)]
Seconds = Annotated[Positive, Field(le=10**7)]
Rate = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_not_a_switch)]
Budget = Annotated[Positive | None, BeforeValidator(_amount)]
Words = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Name = Annotated[str, Field(pattern=r"\S")]
Command = Annotated[Name, AfterValidator(_as_typed)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Price(Table):
    """USD for a million tokens."""

    input: Rate
    output: Rate
    cache_read: Rate | None = None
    cache_write: Rate | None = None


class RoleSettings(Table):
    prompt: str = ""
    tools: Words | None = None
    model: Name | None = None
    read_only: bool = False


class Settings(Table):
    workers: Annotated[Count, Field(le=256)] = 4
    model: Name = "claude-sonnet-5-6"
    lead_model: Name = "claude-opus-5-6"
    provider: Literal["anthropic", "bedrock", "vertex", "foundry"] = "anthropic"
    agent: Literal["claude", "codex", "aider"] | None = None
    agent_cmd: Command | None = None
    agent_seconds: Seconds = 1800
    plan_approval: Literal["off", "lead", "user"] = "off"

    max_work_calls: Count = 10
    max_teammate_calls: Count = 30
    max_task_calls: Count = 150
    max_attempts: Count = 3
    poll_seconds: Seconds = 5
    idle_seconds: Seconds = 60
    request_seconds: Seconds = 600
    outage_seconds: Seconds = 6 * 3600

    budget: Budget = 20
    task_budget: Budget = 5
    prices: dict[str, Price] = {}
    context_tokens: Annotated[int, Field(ge=2000)] | None = None

    check: Command | None = None
    quick_check: Command | None = None
    check_seconds: Seconds = 1800
    max_checks: Annotated[Count, Field(le=256)] = min(os.cpu_count() or 1, 256)
    batch: Count = 32

    branch_prefix: str = "swarm/"
    setup: Annotated[str, AfterValidator(_as_typed)] | None = None
    copy_: Words = Field(default=[], alias="copy")  # pydantic has a method of that name
    protected: Words = PROTECTED
    max_file_mb: Positive = 10

    sandbox: Annotated[Literal["auto", "on", "off"], BeforeValidator(_on_or_off)] = "auto"
    network: bool = False
    writable: Annotated[Words, AfterValidator(_paths)] = []
    pass_env: Words = []

    roles: dict[Annotated[str, Field(pattern=r"^[\w-]{1,64}$")], RoleSettings] = {}
    mcp: Words = []

    @property
    def external(self) -> bool:
        """Whether an agent program does the work, in place of the built-in loop."""
        return bool(self.agent or self.agent_cmd)


FIELDS = {field.alias or name: field for name, field in Settings.model_fields.items()}
TABLES: dict[str, type[Table]] = {"prices": Price, "roles": RoleSettings}


def load(root: Path, flags: Mapping[str, Any]) -> Settings:
    """The settings for the checkout at `root`. A flag that is None was not given."""
    given = {key: value for key, value in flags.items() if value is not None}
    if "model" in given:
        given.setdefault("lead_model", given["model"])
    values: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for origin, layer in ((FILE, _file(root / FILE)), (VARIABLES, _variables()), ("the flags", given)):
        if {"agent", "agent_cmd"} <= layer.keys():
            raise SwarmError(f"Both `agent` and `agent_cmd` are set in {origin}.", "Keep one of them.")
        if {"agent", "agent_cmd"} & layer.keys():
            values |= {"agent": None, "agent_cmd": None}
        values |= layer
        origins |= dict.fromkeys(layer, origin)
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise _explain(error, origins) from None


def misspelt_variables() -> dict[str, str]:
    """Each with the one that was probably meant. They are not refused, since other programs use `SWARM_` too."""
    known = [key.upper() for key in FIELDS if key not in TABLES]
    unknown = {name.removeprefix("SWARM_") for name in os.environ if name.startswith("SWARM_")}.difference(known)
    near = {name: difflib.get_close_matches(name.upper(), known, n=1, cutoff=0.8) for name in unknown}
    return {f"SWARM_{name}": f"SWARM_{meant[0]}" for name, meant in near.items() if meant}


def _file(path: Path) -> dict[str, Any]:
    try:
        data = read_plain(path.resolve(), MAX_FILE_BYTES)
    except FileNotFoundError:
        return {}
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        raise SwarmError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise SwarmError(f"{path} is not valid TOML: {error}.", _toml_cure(text, error)) from None


def _toml_cure(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Names what the eye would miss. The line itself is not shown, since it might hold a key."""
    place = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1 if place else -1].removesuffix("\r")
    for slip, cure in TOML_SLIPS.items():
        if slip in line:
            return cure
    return 'Mend that line. Text needs straight quotes, as in check = "make test".'


def _variables() -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, field in FIELDS.items():
        if key not in TABLES and (text := os.environ.get(f"SWARM_{key.upper()}")):
            is_list = get_origin(field.annotation) is list
            values[key] = [word.strip() for word in text.split(",") if word.strip()] if is_list else text
    return values


def _explain(error: ValidationError, origins: dict[str, str]) -> SwarmError:
    problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    path = [str(part) for part in problem["loc"]]
    key, origin = ".".join(path), origins[path[0]]
    if problem["type"] == "extra_forbidden":
        return SwarmError(f"Unknown setting `{key}` in {origin}.", _where_it_belongs(path, problem["input"]))
    if problem["type"] == "missing":
        return SwarmError(f"The setting `{key}` is missing in {origin}.", "Add it.")
    wanted = problem["msg"].replace("Input should", "it should").removeprefix("Value error, ")
    if problem["type"] == "string_pattern_mismatch":
        wanted = "it should be one plain word" if path[-1] == "[key]" else "it should not be empty"
    if origin == VARIABLES:
        origin = f"SWARM_{path[0].upper()}"
    cure = 'Give an amount in USD, or "none".' if key.endswith("budget") else "Change it, or leave it out."
    return SwarmError(f"`{key}` is {problem['input']!r:.80} in {origin}, but {wanted}.", cure)


def _where_it_belongs(path: list[str], value: Any) -> str:
    name, in_table = path[-1], len(path) > 1
    if any(word in name.lower() for word in ("api_key", "base_url")):
        return "The key and the endpoint come from the variables ANTHROPIC_API_KEY and ANTHROPIC_BASE_URL."
    if in_table and name in FIELDS:
        return f"Move `{name}` above the first [table]."
    if not in_table and isinstance(value, dict) and value.keys() & FIELDS.keys():
        return f"Settings stand at the top of the file, with no [{name}] above them."
    return did_you_mean(name, TABLES[path[0]].model_fields if in_table else FIELDS)
