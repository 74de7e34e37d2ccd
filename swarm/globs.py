"""Path patterns. `*` matches any characters, `/` included, and a folder matches all that is in it."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

CHOICE = re.compile(r"\{([^{},]*,[^{}]*)\}")
WILDCARD = re.compile(r"[*?]|\[[^\]]*\]|\{[^{}]*\}")
MOST_FORMS = 100


def matches(path: str, patterns: Iterable[str]) -> bool:
    return any(_matches(path, _plain(pattern)) for pattern in patterns)


def overlap(ours: Iterable[str], theirs: Iterable[str]) -> bool:
    """Whether some path could match both lists. In doubt, yes."""
    theirs = list(_with_contents(theirs))
    return any(_overlap(one, other) for one in _with_contents(ours) for other in theirs)


def forms(pattern: str) -> list[str]:
    """Plain patterns that together mean this one: `{a,b}` is either, and `**/` may be no folder at all."""
    spelled = [pattern]
    for choice in CHOICE.finditer(pattern):
        if len(spelled) < MOST_FORMS:
            spelled = [form.replace(choice[0], word, 1) for form in spelled for word in choice[1].split(",")]
    return list(dict.fromkeys([*spelled, *(form.replace("**/", "") for form in spelled)]))


def _plain(pattern: str) -> str:
    plain = pattern.removeprefix("./").strip("/")
    return "*" if plain in ("", ".") else plain


def _with_contents(patterns: Iterable[str]) -> Iterator[str]:
    """Each pattern, and what is in it if it may be a folder. A name with an extension is taken for a file."""
    for pattern in patterns:
        yield (plain := _plain(pattern))
        if "." not in pattern.rpartition("/")[2][1:]:
            yield f"{plain}/*"


def _matches(path: str, pattern: str) -> bool:
    if f"{path}/".startswith(f"{pattern}/"):  # taken literally first, for names such as app/[id]/page.tsx
        return True
    return any(fnmatchcase(path, form) or fnmatchcase(path, f"{form}/*") for form in forms(pattern))


def _overlap(one: str, other: str) -> bool:
    first, second = WILDCARD.split(one), WILDCARD.split(other)
    if len(first) > 1 and len(second) > 1:
        heads = first[0].startswith(second[0]) or second[0].startswith(first[0])
        return heads and (first[-1].endswith(second[-1]) or second[-1].endswith(first[-1]))
    return _matches(one, other) or _matches(other, one)
