"""Left alone, the SDK runs calls in any order, and drops their answers when the input ends."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

import anyio
from mcp.types import JSONRPCError, JSONRPCRequest, JSONRPCResponse

PROMPT = ("initialize", "ping", "tools/list", "tools/call")  # not a subscription, which stays open


@contextlib.asynccontextmanager
async def in_turn(incoming: Any, outgoing: Any) -> AsyncIterator[tuple[Any, Any]]:
    """The same two streams, but nothing more is read until the last request has its answer."""
    to_server, server_reads = anyio.create_memory_object_stream[Any]()
    server_writes, from_server = anyio.create_memory_object_stream[Any]()
    waiting: dict[Any, anyio.Event] = {}

    async def read() -> None:
        async with incoming, to_server:
            async for each in incoming:
                message = getattr(each, "message", None)  # a line that could not be parsed comes as its error
                if isinstance(message, JSONRPCRequest) and message.method in PROMPT:
                    answered = waiting[message.id] = anyio.Event()
                    await to_server.send(each)
                    await answered.wait()
                else:
                    await to_server.send(each)

    async def write() -> None:
        async with from_server, outgoing:
            async for each in from_server:
                await outgoing.send(each)
                if isinstance(each.message, JSONRPCResponse | JSONRPCError) and each.message.id in waiting:
                    waiting.pop(each.message.id).set()

    async with anyio.create_task_group() as tasks, server_writes:
        tasks.start_soon(read)
        tasks.start_soon(write)
        yield server_reads, server_writes
