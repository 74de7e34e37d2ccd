"""Summarises a conversation that has outgrown its context."""

import json
from collections.abc import Sequence

from swarm.agent.model import Model
from swarm.agent.transcript import BYTES_PER_TOKEN
from swarm.agent.types import Block, Message, Prompt, TooLong
from swarm.text import clip, tagged

SYSTEM = "You write hand-over notes for a coding agent whose conversation has grown too long to keep."
REQUEST = """\
Above is the record so far; long parts are shortened. The agent will go on with nothing but its assignment, the \
files as they are now, and your notes. Write those notes, without repeating the assignment:
- every instruction received since the assignment, word for word, and from whom;
- what is done, file by file, and what was learnt about the code (exact names, paths and commands);
- what was tried and failed, and why;
- what remains, and the very next step."""
NO_SUMMARY = "No summary could be made. Look at the files, and at `git diff`, to see where the work stands."
SMALLEST_RECORD = 2000


def summarise(model: Model, messages: Sequence[Message]) -> str:
    """From a shortened record, not from the conversation itself, which may no longer fit."""
    room = model.client.context_tokens * BYTES_PER_TOKEN // 2
    while room >= SMALLEST_RECORD:
        text = f"{tagged('swarm_record', _record(messages, room))}\n\n{REQUEST}"
        try:
            reply = model.ask(Prompt(SYSTEM, [], [{"role": "user", "content": text}]))
        except TooLong:
            room = min(room, len(text)) // 2
        else:
            return clip(reply.text, model.client.context_tokens * BYTES_PER_TOKEN // 5) or NO_SUMMARY
    return NO_SUMMARY


def _record(messages: Sequence[Message], room: int) -> str:
    """Tool traffic is shortened first: what was said matters more."""
    blocks = [(message["role"], block) for message in messages for block in message["content"]]
    each = 8000
    while len(record := "\n\n".join(filter(None, (_shown(*pair, each) for pair in blocks)))) > room and each > 200:
        each //= 2
    return clip(record, room)


def _shown(role: str, block: Block, limit: int) -> str:
    if block["type"] == "text":
        return f"[{role}] {block['text']}"
    if block["type"] == "tool_use":
        return f"[call] {block['name']} {clip(json.dumps(block['input'], ensure_ascii=False), limit)}"
    if block["type"] == "tool_result":
        return f"[{'error' if block.get('is_error') else 'result'}] {clip(block['content'], limit)}"
    return ""
