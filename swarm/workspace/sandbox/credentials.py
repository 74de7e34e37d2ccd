"""Where a user's secrets are: in files, behind sockets, in variables and in git's settings."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from swarm.text import model_secrets
from swarm.workspace.git import REDIRECTS
from swarm.workspace.repo import Repo

IN_HOME = (
    *(".ssh", ".gnupg", ".password-store", ".netrc", ".git-credentials", ".pgpass", ".my.cnf", ".vault-token"),
    *(".aws", ".azure", ".oci", ".kube", ".docker", ".terraform.d", ".1password", ".s3cfg", ".boto"),
    *(".anthropic", ".claude", ".claude.json", ".codex", ".gemini", ".aider", ".aider.conf.yml"),
    *(".pypirc", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".cache/huggingface/token"),
    *(".local/share/keyrings", ".mozilla", ".Xauthority", ".cache/git/credential", ".git-credential-cache"),
    *(".bash_history", ".zsh_history", ".python_history", ".psql_history"),
)
IN_CONFIG = (
    *("git/credentials", "gh", "glab-cli", "hub", "github-copilot", "gcloud", "doctl", "op", "rclone", "sops"),
    *("anthropic", "google-chrome", "chromium", "containers/auth.json"),
)
NAMED_BY = (
    *("SSH_AUTH_SOCK", "XDG_RUNTIME_DIR", "XAUTHORITY", "GNUPGHOME", "NETRC", "GH_CONFIG_DIR", "DOCKER_CONFIG"),
    *("KUBECONFIG", "GOOGLE_APPLICATION_CREDENTIALS", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE"),
    *("ANTHROPIC_CONFIG_DIR", "ANTHROPIC_IDENTITY_TOKEN_FILE", "CLAUDE_CONFIG_DIR", "CODEX_HOME"),
)
# Set-up needs these to find a private registry; nothing else may see the tokens in them.
REGISTRY_SETTINGS = (".npmrc", ".yarnrc", ".yarnrc.yml", ".m2/settings.xml", ".config/pypoetry/auth.toml")
SECRET_NAME = re.compile(
    r"TOKEN(?!IZER)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|APIKEY|(^|_)(KEYS?|AUTH|PASS|PAT|DSN|COOKIE|WEBHOOK)(_|$)|._PWD$"
    r"|^(ANTHROPIC|OPENAI|CLAUDE|AWS|AZURE)_|^(GPG_AGENT_INFO|DBUS_SESSION_BUS_ADDRESS|SSH_AGENT_PID)$",
    re.IGNORECASE,
)
LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s:@]*:[^/\s@]+@|(?<=https://)[^/\s@]+@")  # a token may stand for the name
GIT_SECRET = r"[\w-]*(?:extraheader|helper|pass|password|token|secret|apikey)"
GIT_SECRET_LINE = re.compile(rf"^[ \t]*{GIT_SECRET}[ \t]*=(?:.*\\\n)*.*", re.IGNORECASE | re.MULTILINE)
GIT_SECRET_KEY = re.compile(rf"\.{GIT_SECRET}\b", re.IGNORECASE)
GIT_VARIABLE = re.compile(r"GIT_CONFIG_(COUNT|PARAMETERS|KEY_\d+|VALUE_\d+)")
LISTENING = "00010000"  # the flag in /proc/net/unix


def paths(repo: Repo, *, registries: bool) -> Iterator[Path]:
    """The files and folders to hide. With `registries`, the package managers' settings are not among them."""
    home = Path.home()
    yield from (home / name for name in (*IN_HOME, *(() if registries else REGISTRY_SETTINGS)))
    for folder in {home / ".config", home / os.environ.get("XDG_CONFIG_HOME", ".config")}:
        yield from (folder / name for name in IN_CONFIG)
    for folder in (home, repo.root):
        yield from (path for path in folder.glob(".env*") if path.is_file())
    named = [value for name in NAMED_BY for value in os.environ.get(name, "").split(os.pathsep)]
    signing_key = os.path.expanduser(repo.config.get("user.signingkey", "")).removesuffix(".pub")
    for path in map(Path, (*named, signing_key)):
        if path.is_absolute() and not home.is_relative_to(path):
            yield path


def sockets() -> list[Path]:
    """Those that listen now, wherever they lie: a read-only mount does not keep anyone from connecting."""
    try:
        table = os.fsdecode(Path("/proc/net/unix").read_bytes())
    except OSError:
        return []
    rows = (line.split(maxsplit=7) for line in table.split("\n"))
    names = {row[7] for row in rows if len(row) == 8 and row[3] == LISTENING}
    return [Path(name) for name in names if name.startswith("/") and os.path.exists(name)]


def cleaned_git_settings(repo: Repo) -> dict[Path, bytes]:
    """Each of git's settings files that holds a secret, and its text without."""
    cleaned = {}
    for path in repo.config_files:
        with contextlib.suppress(OSError):
            text = os.fsdecode(path.read_bytes())
            if (clean := LOGIN_IN_URL.sub("", GIT_SECRET_LINE.sub("", text))) != text:
                cleaned[path] = os.fsencode(clean)
    return cleaned


def secret_variables(environment: Mapping[str, str], pass_env: Iterable[str]) -> set[str]:
    """The names of those that look secret, and that `pass_env` does not allow."""
    for_git = {name for name in environment if GIT_VARIABLE.fullmatch(name)}
    secret = {name for name in environment.keys() - for_git if SECRET_NAME.search(name)}
    secret |= {name for name, value in environment.items() if LOGIN_IN_URL.search(value)}
    if secret & for_git or any(GIT_SECRET_KEY.search(environment[name]) for name in for_git):
        secret |= for_git  # git refuses to run with only some of them
    patterns = list(pass_env)
    return {name for name in secret if not any(fnmatchcase(name, pattern) for pattern in patterns)}


def passable(environment: Mapping[str, str]) -> dict[str, str]:
    """Less what no setting lets through: the model's key, and what would point git at another repository."""
    keys = model_secrets()
    return {
        name: value
        for name, value in environment.items()
        if name not in REDIRECTS and not any(key in value for key in keys)
    }
