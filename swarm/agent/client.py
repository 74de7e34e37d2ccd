"""One streamed call through the SDK, with each of its failures put in our own terms.

Importing the SDK takes over a second, so only processes that call a model load this file.
"""

import contextlib
import email.utils
import math
import re
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import anthropic
import httpx2

from swarm.agent.prices import Usage
from swarm.agent.types import Block, Halted, Message, Prompt, Rejected, Reply, StaleThinking, TooLong, Trouble
from swarm.config import Settings
from swarm.text import one_line, redacted

MAX_CONTEXT_TOKENS = 150_000
MAX_OUTPUT_TOKENS = 32_000
CAUTIOUS_OUTPUT_TOKENS = 16_000  # where the server does not say
BREAKPOINT = {"cache_control": {"type": "ephemeral"}}
TOO_LONG = re.compile(r"too long|context (size|length|window|limit)|maximum context", re.IGNORECASE)
NO_MONEY = re.compile(r"credit balance|usage limits?|spend(ing)? limit", re.IGNORECASE)
# An error in mid-stream comes with status 200, and only its type tells what it is.
STATUS_OF_TYPE = {"invalid_request_error": 400, "authentication_error": 401, "billing_error": 402}
STATUS_OF_TYPE |= {"permission_error": 403, "not_found_error": 404, "rate_limit_error": 429, "overloaded_error": 529}
CLIENTS = {
    "anthropic": "Anthropic",
    "bedrock": "AnthropicBedrock",
    "vertex": "AnthropicVertex",
    "foundry": "AnthropicFoundry",
}


class Client:
    def __init__(self, model: str, settings: Settings) -> None:
        self.model, self._settings = model, settings
        self._learnt_context: int | None = None
        try:
            # We do the retrying: the SDK's is invisible to the team, and cannot be stopped.
            timeout = httpx2.Timeout(600, connect=10)
            self._sdk = getattr(anthropic, CLIENTS[settings.provider])(max_retries=0, timeout=timeout)
        except (anthropic.AnthropicError, ValueError, ImportError, httpx2.InvalidURL) as error:
            raise Halted(f"The model client cannot start: {error}", "Check its ANTHROPIC_* variables.") from None

    @property
    def context_tokens(self) -> int:
        wanted = self._settings.context_tokens or MAX_CONTEXT_TOKENS
        return min(wanted, self._limits[0] or wanted, self._learnt_context or wanted)

    @property
    def output_tokens(self) -> int:
        return min(self._limits[1] or CAUTIOUS_OUTPUT_TOKENS, MAX_OUTPUT_TOKENS, self.context_tokens // 5)

    def stream(self, prompt: Prompt, progress: Callable[[Usage], None]) -> Reply:
        """`progress` hears what has been billed so far, since a broken stream is paid for too."""
        request: dict[str, Any] = {"system": [{"type": "text", "text": prompt.system, **BREAKPOINT}]}
        if prompt.tools:
            request |= {"tools": prompt.tools, "messages": _with_breakpoints(prompt.messages)}
        else:  # asked once, so not worth caching
            request = {"system": prompt.system, "messages": prompt.messages}
        message, ended = None, False
        try:
            # As extra_body, the history is sent as it is. The SDK would walk it anew for every call.
            with self._sdk.messages.stream(
                model=self.model, max_tokens=self.output_tokens, messages=[], extra_body=request
            ) as stream:
                for event in stream:
                    message, ended = stream.current_message_snapshot, event.type == "message_stop"
                    progress(_usage(message.usage))
        except anthropic.APIStatusError as error:
            raise self._explain(error) from None
        except anthropic.APIConnectionError as error:
            why = f"cannot reach {self._sdk.base_url.host} ({error.__cause__ or error.message})"
            raise Trouble(redacted(why), unreachable=True) from None
        except (TypeError, anthropic.CredentialsError) as error:
            if isinstance(error, TypeError) and "authentication" not in str(error):
                raise
            raise Halted(f"No usable credentials: {error}", "Set ANTHROPIC_API_KEY.") from None
        except (httpx2.HTTPError, anthropic.APIError, ValueError, RuntimeError, IndexError) as error:
            raise Trouble(f"the reply broke off ({one_line(redacted(str(error)), 100)})") from None
        if message is None or message.stop_reason is None or not ended:  # the SDK raises nothing for this
            raise Trouble("the reply ended early", unreachable=message is None)
        blocks = [block for block in (_block(each.to_dict(warnings=False)) for each in message.content) if block]
        return Reply(blocks, message.stop_reason, _usage(message.usage))

    @cached_property
    def _limits(self) -> tuple[int | None, int | None]:
        """The model's context and output limits. Compatible servers may not have them."""
        with contextlib.suppress(Exception):
            info = self._sdk.models.retrieve(self.model, timeout=5)
            return info.max_input_tokens, info.max_tokens
        return None, None

    def _explain(self, error: anthropic.APIStatusError) -> Exception:
        status = STATUS_OF_TYPE.get(error.type or "", 500) if error.status_code < 300 else error.status_code
        said = one_line(redacted(error.api_message or error.message), 300)
        if (
            status == 402
            or error.error_code == "enforced_spend_limit_reached"
            or (status == 400 and NO_MONEY.search(said))
        ):
            cure = "Add credit or raise the spend limit in the provider's billing settings, then run `swarm start`."
            return Halted(f"The provider will take no more calls: {said}", cure)
        if status in (401, 403):
            cure = "Check ANTHROPIC_API_KEY and what it may use, then run `swarm start`."
            return Halted(f"The provider refused the credentials ({status}): {said}", cure)
        if status in (404, 405):
            cure = "Check the `model` and `lead_model` settings, and ANTHROPIC_BASE_URL."
            return Halted(f"The provider does not know the model {self.model}: {said}", cure)
        if status == 413 or (status in (400, 500) and TOO_LONG.search(said)):
            if limit := re.search(r"> (\d{4,}) maximum|context size \((\d{4,})", said):
                self._learnt_context = int(limit[1] or limit[2])
            return TooLong(said)
        if status in (408, 409, 429) or status >= 500:
            what = {429: "rate limited", 529: "overloaded"}.get(status, "in trouble")
            return Trouble(f"the provider is {what} ({status})", _retry_after(error.response.headers))
        return StaleThinking(said) if "thinking" in said and "signature" in said.lower() else Rejected(said)


def _with_breakpoints(messages: Sequence[Message]) -> list[Message]:
    """At the end, and where the call before ended: the API looks back only so many blocks for a cached prefix."""
    marked = list(messages)
    for at in (n for n in (-1, -3) if -n <= len(marked)):
        *blocks, last = marked[at]["content"]
        marked[at] = {**marked[at], "content": [*blocks, last | BREAKPOINT]}
    return marked


def _block(block: Block) -> Block | None:
    """Only what the API takes back. A thinking block that was cut short has no signature, and cannot be."""
    if block["type"] == "text":
        return {"type": "text", "text": block["text"]} if block["text"].strip() else None
    if block["type"] == "tool_use":
        arguments = block.get("input")
        return {key: block[key] for key in ("type", "id", "name")} | {
            "input": arguments if isinstance(arguments, dict) else {}
        }
    return None if block["type"] == "thinking" and not block.get("signature") else block


def _usage(usage: Any) -> Usage:
    names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    return Usage(*(getattr(usage, name, 0) or 0 for name in names))


def _retry_after(headers: httpx2.Headers) -> float:
    value = headers.get("retry-after", "0")
    with contextlib.suppress(ValueError):
        return float(value) if math.isfinite(float(value)) else 0
    with contextlib.suppress(ValueError):
        return email.utils.parsedate_to_datetime(value).timestamp() - time.time()
    return 0
