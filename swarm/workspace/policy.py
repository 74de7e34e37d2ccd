"""What a confined command may reach. This is data; `bubblewrap.py` enforces it."""

import os
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from swarm.text import model_secrets
from swarm.workspace.git import REDIRECTS

# In the home folder.
CREDENTIALS = (
    *(".ssh", ".gnupg", ".password-store", ".netrc", ".git-credentials", ".config/git/credentials", ".pgpass"),
    *(".aws", ".azure", ".oci", ".config/gcloud", ".kube", ".docker", ".terraform.d", ".vault-token", ".my.cnf"),
    *(".config/gh", ".config/glab-cli", ".config/hub", ".config/op", ".config/rclone", ".config/sops", ".1password"),
    *(".anthropic", ".config/anthropic", ".claude", ".claude.json", ".codex", ".aider", ".aider.conf.yml"),
    *(".pypirc", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".cache/huggingface/token"),
    *(".local/share/keyrings", ".mozilla", ".config/google-chrome", ".config/chromium", ".Xauthority", ".env"),
    *(".bash_history", ".zsh_history", ".python_history", ".cache/git/credential", ".git-credential-cache"),
)
# Set-up needs these to find a private registry; nothing else may see the tokens in them.
REGISTRY_SETTINGS = (".npmrc", ".yarnrc", ".yarnrc.yml", ".m2/settings.xml", ".config/pypoetry/auth.toml")
SOCKET_FOLDERS = ("/run", "/var/run")
SECRET_NAME = re.compile(
    r"TOKEN(?!IZER)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|APIKEY|(^|_)(KEYS?|AUTH|PASS|PAT|DSN|COOKIE|WEBHOOK)(_|$)|._PWD$"
    r"|^(ANTHROPIC|OPENAI|CLAUDE|AWS|AZURE)_|^(GPG_AGENT_INFO|DBUS_SESSION_BUS_ADDRESS|SSH_AGENT_PID)$",
    re.IGNORECASE,
)
PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:[^/\s@]+@")


class Policy(NamedTuple):
    """The rest of the file system can be read and not written. The most specific path wins."""

    tmp: Path  # shown as /tmp
    writable: tuple[Path, ...]
    readable: tuple[Path, ...]  # exceptions inside what is hidden, writable or under /tmp
    hidden: tuple[Path, ...]
    network: bool


def hidden_paths(*, registries: bool) -> list[Path]:
    names = CREDENTIALS if registries else (*CREDENTIALS, *REGISTRY_SETTINGS)
    named = ("SSH_AUTH_SOCK", "GNUPGHOME", "KUBECONFIG", "GOOGLE_APPLICATION_CREDENTIALS", "ANTHROPIC_CONFIG_DIR")
    moved = [Path(value) for name in named if os.path.isabs(value := os.environ.get(name, ""))]
    return [*(Path.home() / name for name in names), *moved, *map(Path, SOCKET_FOLDERS)]


def visible_variables(environment: Mapping[str, str], pass_env: Iterable[str]) -> dict[str, str]:
    """The environment less its secrets. The model's key stays out even if `pass_env` names it."""
    patterns, keys = list(pass_env), model_secrets()

    def is_visible(name: str, value: str) -> bool:
        if name in REDIRECTS or any(key in value for key in keys):
            return False
        if name.startswith("GIT_CONFIG_KEY_") or any(fnmatchcase(name, pattern) for pattern in patterns):
            return True
        return not SECRET_NAME.search(name) and not PASSWORD_IN_URL.search(value)

    return {name: value for name, value in environment.items() if is_visible(name, value)}


def hint(output: str, policy: Policy | None, withheld: Iterable[str]) -> str:
    """Says so where swarm's own confinement is the likely cause of a failure."""
    hints = []
    if policy and re.search(r"Read-only file system|EROFS", output, re.IGNORECASE):
        hints.append(
            "The sandbox lets commands write only to the worktree and /tmp, and never to .git (swarm makes the "
            "commits). The user can allow another folder with `writable` in swarm.toml."
        )
    offline = r"Network is unreachable|name resolution|resolve host|onnection refused|ENOTFOUND|EAI_AGAIN|ECONNREFUSED"
    if policy and not policy.network and re.search(rf"{offline}|ENETUNREACH|dns error|ouldn't connect", output):
        hints.append(
            "The sandbox has no network, not even the machine's localhost. The user can allow it with "
            "`network = true` in swarm.toml, or --network."
        )
    if names := [name for name in withheld if re.search(rf"\b{re.escape(name)}\b", output)]:
        hints.append(
            f"The sandbox hides {', '.join(names)} as secret. The user can allow it with `pass_env` in swarm.toml."
        )
    return "".join(f"\n[swarm: {text}]" for text in hints)
