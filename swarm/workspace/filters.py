"""Git's content filters, of which LFS is the best known."""

from swarm.workspace.git import Git
from swarm.workspace.repo import Repo


def insisting(repo: Repo) -> list[str]:
    """Options that make a filter's failure an error. Git's way is to go on, and commit the file unfiltered."""
    settings = []
    names = {key.rpartition(".")[0] for key in repo.config if key.startswith("filter.")}
    for name in sorted(name for name in names if "=" not in name and f"{name}.required" not in repo.config):
        unset = [step for step in ("clean", "smudge") if not repo.config.get(f"{name}.{step}")]
        settings += [f"{name}.required=true", *(f"{name}.{step}=cat" for step in unset)]
    return [word for setting in settings for word in ("-c", setting)]


def has_lfs(repo: Repo) -> bool:
    return any(repo.config.get(f"filter.lfs.{step}") for step in ("clean", "process"))


def kept_by_lfs(repo: Repo, git: Git, paths: list[str]) -> set[str]:
    if not paths or not has_lfs(repo):
        return set()
    fields = git("check-attr", "-z", "--stdin", "filter", feed="\0".join(paths)).split("\0")
    return {path for path, value in zip(fields[::3], fields[2::3], strict=False) if value == "lfs"}
