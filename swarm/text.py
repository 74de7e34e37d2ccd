"""Keeps untrusted text as text, wherever it goes, and puts numbers and lists into words."""

import os
import re

from swarm.errors import SwarmError

# Control characters but newline and tab, direction overrides, and what cannot be encoded.
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
OUR_TAGS = re.compile(r"<(?=\s*/?\s*(?:identity|task_notification|swarm_\w+)\b)", re.IGNORECASE)
MODEL_SECRETS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "ANTHROPIC_IDENTITY_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "OPENAI_API_KEY",
    "AZURE_OPENAI_API_KEY",
    "CODEX_API_KEY",
    "OPENROUTER_API_KEY",
    "GEMINI_API_KEY",
    "DEEPSEEK_API_KEY",
)
SHORTEST_SECRET = 12  # a placeholder such as "x" must not be blanked out of every text


def printable(text: str) -> str:
    """Safe for a terminal or a commit message."""
    return UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def uncoloured(text: str) -> str:
    return COLOUR.sub("", text)


def one_line(text: str, width: int = 200) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def first_line(text: str, width: int = 200) -> str:
    return one_line(text.partition("\n")[0], width)


def clip(text: str, limit: int, where: str = "") -> str:
    """The head and the tail of a long text, and where the rest is."""
    if len(text) <= limit:
        return text
    gap = f"\n[… {len(text) - limit:,} characters left out{where and f'; see {where}'} …]\n"
    return text[: limit // 2] + gap + text[-(limit // 2) :]


def listing(names: list[str], most: int = 10) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def spoken(state: str) -> str:
    """A task's state, for a sentence."""
    return state.replace("_", " ")


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:.4f}" if 0 < amount < 0.00995 else f"${amount:.2f}"


def duration(seconds: float) -> str:
    minutes, seconds = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def quoted(text: str) -> str:
    """For a prompt: the text can neither open nor close a tag by which swarm speaks."""
    return OUR_TAGS.sub("&lt;", text)


def tagged(tag: str, text: str, attributes: str = "") -> str:
    return f"<{tag}{attributes and ' '}{attributes}>\n{quoted(text)}\n</{tag}>"


def model_secrets() -> list[str]:
    values = (os.environ.get(name, "").strip() for name in MODEL_SECRETS)
    return [value for value in values if len(value) >= SHORTEST_SECRET]


def redacted(text: str) -> str:
    for secret in model_secrets():
        text = text.replace(secret, "[redacted]")
    return text


def require(what: str, text: str, limit: int, *, empty: bool = False) -> str:
    """Refuses a text that is missing or too long."""
    if not empty and not text.strip():
        raise SwarmError(f"The {what} is empty.", "Say it in a few words.")
    if len(text) > limit:
        raise SwarmError(
            f"The {what} has {len(text):,} characters; the limit is {limit:,}.",
            "Shorten it, or put the detail in a file of the repository and name that.",
        )
    return text
