"""Puts a step's output into a shell command as one word.

The output goes into a shell variable and the command only names that, so even where this file misreads a command,
the output is never parsed as code. The reading decides just how the name must be spelt in each place.
"""

import re
import shlex
from collections.abc import Mapping

from swarm.tools.base import ToolError

REFERENCE = re.compile(r"\{\{([A-Za-z0-9_][\w-]*)\}\}")
# What can be open at a place in a command. The quotes stand for themselves.
CODE, BACKTICKS, DOUBLE, SINGLE, ESCAPING, DOCUMENT = "(", "`", '"', "'", "$'", "<<"
TOKEN = re.compile(r"<<<|\$\(|\$'|.", re.DOTALL)
COMMENT = re.compile(r"(?<![^\s;&|(])#.*")
HERE = re.compile(r"""<<(?P<dash>-?)[ \t]*(?P<word>'[^'\n]+'|"[^"\n]+"|\\?[\w.-]+)""")
ARITHMETIC = re.compile(r"\(\(|\$\[|\[\[.*\s-(eq|ne|lt|le|gt|ge)\s|\blet\s|\$\{\w+(\[|:[^-=+?])|\w\[\S*\]=|\s-i\s+\w+=")


def command_with(template: str, outputs: Mapping[str, str]) -> str:
    variables = {name: f"swarm_output_{n}" for n, name in enumerate(dict.fromkeys(REFERENCE.findall(template)))}
    if not variables:
        return template
    for name in variables:
        # Bash's arithmetic runs the command in a[$(command)], even where that is only the value of a variable.
        if re.search(r"[$`]", outputs[name].partition("[")[2]) and ARITHMETIC.search(template):
            raise ToolError(f"This command does arithmetic, which could run the output of `{name}` as code.")
    settings = "".join(f"{variable}={shlex.quote(outputs[name])}; " for name, variable in variables.items())
    return settings + _Rewriter(template, variables, CODE).rewritten()


class _Rewriter:
    def __init__(self, text: str, variables: Mapping[str, str], within: str) -> None:
        self._text, self._variables, self._at = text, variables, 0
        self._open = [within]
        self._documents: list[re.Match[str]] = []  # the here-documents that begin on the next line

    def rewritten(self) -> str:
        pieces = []
        while self._at < len(self._text):
            pieces.append(self._next())
        return "".join(pieces)

    def _next(self) -> str:
        if reference := self._take(REFERENCE):
            return self._expansion(self._variables[reference[1]])
        if self._open[-1] in (CODE, BACKTICKS):
            if comment := self._take(COMMENT):
                return comment[0]
            if (here := HERE.match(self._text, self._at)) and self._end_of(here):  # else it is a shift of bits
                self._at = here.end()
                self._documents.append(here)
                return f"<<{here['dash']}{_delimiter(here)}"
        token = self._take(TOKEN)
        assert token
        if token[0] == "\\" and self._open[-1] != SINGLE:
            return self._escape()
        if token[0] == "\n" and self._open[-1] in (CODE, BACKTICKS):
            documents, self._documents = self._documents, []
            return "\n" + "".join(map(self._document, documents))
        self._follow(token[0])
        return token[0]

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self._at):
            self._at = match.end()
        return match

    def _expansion(self, variable: str) -> str:
        word = f'${{{variable}+"${variable}"}}'  # one word alike when bare, in double quotes and in a here-document
        return f"'{word}{self._open[-1]}" if self._open[-1] in (SINGLE, ESCAPING) else word

    def _escape(self) -> str:
        if REFERENCE.match(self._text, self._at):  # the backslash must not reach our own text
            return "\\\\"
        self._at += 1
        return "\\" + self._text[self._at - 1 : self._at]

    def _follow(self, token: str) -> None:
        inner = self._open[-1]
        if inner in (SINGLE, ESCAPING):
            closes, opens = token.endswith("'"), False
        else:
            closes = (inner, token) in ((DOUBLE, DOUBLE), (BACKTICKS, BACKTICKS), (CODE, ")"))
            quotes = (CODE, DOUBLE, SINGLE, ESCAPING) if inner in (CODE, BACKTICKS) else ()
            opens = token in ("$(", BACKTICKS, *quotes)
        if closes and len(self._open) > 1:
            self._open.pop()
        elif opens:
            self._open.append(CODE if token == "$(" else token)

    def _end_of(self, here: re.Match[str]) -> re.Match[str] | None:
        indent = "\t*" if here["dash"] else ""
        return re.compile(f"^{indent}{re.escape(_bare(here))}$\n?", re.MULTILINE).search(self._text, self._at)

    def _document(self, here: re.Match[str]) -> str:
        """A quoted here-document expands nothing, so it becomes a plain one whose own text is escaped."""
        if not (end := self._end_of(here)):
            return ""
        body, self._at = self._text[self._at : end.start()], end.end()
        if here["word"] != _bare(here):
            body = re.sub(r"[\\$`]", r"\\\g<0>", body)
        return f"{_Rewriter(body, self._variables, DOCUMENT).rewritten()}{_delimiter(here)}\n"


def _bare(here: re.Match[str]) -> str:
    return here["word"].strip("'\"\\")


def _delimiter(here: re.Match[str]) -> str:
    """One that needs no quotes."""
    return f"swarm_end_{here.start()}"
