"""The scripted model for tests. It holds every request to the hosted API's rules, and bills by its cache rules.

A conversation is matched to its script by `play:NAME` in its first message. The lead's is `lead`, and a request for
a summary is `summary`.
"""

import dataclasses
import hashlib
import json
import re
import threading
import time

from swarm.demo.scripted import Answer, ScriptedModel, say, together, use

__all__ = ["Answer", "Model", "bash", "create", "done", "hang", "say", "slow", "together", "use", "write"]


def bash(command, **more):
    return use("bash", command=command, **more)


def write(path, content="text\n"):
    return use("write_file", path=path, content=content)


def done(summary="Done."):
    return use("complete_task", summary=summary)


def create(name, **more):
    """The lead's call for a task that plays the script `name`."""
    return use("create_task", title=f"Do {name}", body=f"play:{name}", **more)


def slow(answer, seconds):
    return dataclasses.replace(answer, seconds=seconds)


def hang():
    return slow(say("Too late."), 3600)


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _words(blocks):
    return "\n".join(block.get("text") or _words(_blocks(block.get("content"))) for block in blocks)


class Call:
    """One request, as a script and a test see it."""

    def __init__(self, body):
        self.body, self.at = body, time.monotonic()
        self.messages = [(message["role"], _blocks(message["content"])) for message in body["messages"]]
        self.tools = [tool["name"] for tool in body.get("tools", ())]
        told = [_words(blocks) for role, blocks in self.messages if role == "user"]
        self.first, self.last, self.heard = told[0], told[-1], "\n".join(told)
        self.turn = len(self.messages) - len(told)  # how many replies the conversation holds
        self.number = 0  # how many requests of this script came before
        self.failed = any(block.get("is_error") for block in self.messages[-1][1])
        self.teammate = next(reversed(re.findall(r"<identity>You are (worker-\d+)", self.heard)), None)
        tag = re.search(r"play:([\w-]+)", self.first)
        self.name = "summary" if not self.tools else "lead" if "create_task" in self.tools else tag and tag[1]
        self.prefixes = list(self._prefixes())
        _, self.digest, self.tokens = self.prefixes[-1]
        self.usage = {}

    def _prefixes(self):
        """For each block in the order that the cache sees them: the digest and the tokens of all up to it."""
        digest, tokens = hashlib.sha256(), 0
        conversation = [block for _, blocks in self.messages for block in blocks]
        for block in (*self.body.get("tools", ()), *_blocks(self.body.get("system")), *conversation):
            if block.get("type") != "thinking":
                text = json.dumps({key: block[key] for key in sorted(block) if key != "cache_control"})
                digest.update(text.encode())
                tokens += len(text) // 4
            yield block, digest.hexdigest(), tokens

    def broken_rule(self):
        blocks = [block for block, *_ in self.prefixes]
        rules = {
            "no sampling parameters": not self.body.keys() & {"temperature", "top_p", "top_k"},
            "the last message is the user's": self.messages[-1][0] == "user",
            "no message is empty": all(content for _, content in self.messages),
            "no text is empty": all(block["text"].strip() for block in blocks if block.get("type") == "text"),
            "at most 4 cache breakpoints": sum("cache_control" in block for block in blocks) <= 4,
            "tool names are plain": all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in self.tools),
            "tool names are unique": len(set(self.tools)) == len(self.tools),
            "each tool call is answered first thing": self._calls_are_answered(),
            "the `signature` of a `thinking` block is bound to its conversation": all(
                block["signature"] == digest for block, digest, _ in self.prefixes if block.get("type") == "thinking"
            ),
        }
        return next((rule for rule, kept in rules.items() if not kept), None)

    def _calls_are_answered(self):
        for (_, earlier), (_, later) in zip([(None, []), *self.messages], self.messages, strict=False):
            asked = sorted(block["id"] for block in earlier if block["type"] == "tool_use")
            results = [block["tool_use_id"] for block in later if block["type"] == "tool_result"]
            if sorted(results) != asked or any(block["type"] != "tool_result" for block in later[: len(asked)]):
                return False
        return True


class Model(ScriptedModel):
    LOOKBACK = 20  # blocks before a breakpoint at which the cache is searched

    def __init__(self):
        super().__init__(self._answer)
        self.calls, self.faults = [], []
        self._scripts, self._counts, self._cached, self._lock = {}, {}, set(), threading.Lock()

    def play(self, name, *script):
        """A script is one function of the call, or answers by turn, of which the last repeats."""
        self._scripts[name] = script[0] if callable(script[0]) else lambda c: script[min(c.turn, len(script) - 1)]

    def of(self, name):
        return [call for call in self.calls if call.name == name]

    def _answer(self, body):
        call = Call(body)
        if rule := call.broken_rule():
            self.faults.append(rule)
            return Answer(status=400, error={"message": f"Broken rule: {rule}"})
        if call.tokens > self.context_tokens:
            message = f"prompt is too long: {call.tokens} tokens > {self.context_tokens} maximum"
            return Answer(status=400, error={"message": message})
        with self._lock:
            call.number = self._counts[call.name] = self._counts.get(call.name, -1) + 1
            call.usage = self._bill(call)
            self.calls.append(call)
        try:
            answer = self._scripts[call.name](call) if call.name in self._scripts else say("Nothing to do.")
        except Exception as error:
            self.faults.append(f"the script {call.name} raised {error!r}")
            return Answer(status=401)
        thinking = {"type": "thinking", "thinking": "", "signature": call.digest}
        return dataclasses.replace(answer, blocks=[thinking, *answer.blocks], usage=call.usage | dict(answer.usage))

    def _bill(self, call):
        marks = [at for at, (block, *_) in enumerate(call.prefixes) if "cache_control" in block]
        searched = [prefix for at in marks for prefix in call.prefixes[max(0, at - self.LOOKBACK) : at + 1]]
        read = max((tokens for _, digest, tokens in searched if digest in self._cached), default=0)
        kept = call.prefixes[marks[-1]][2] if marks else 0
        self._cached.update(call.prefixes[at][1] for at in marks)
        return {
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": kept - read,
            "input_tokens": call.tokens - kept,
        }
