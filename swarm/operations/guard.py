"""Stands round each public method: a wrong type goes no further, and the machine's errors come out as ours."""

import functools
import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from types import UnionType
from typing import Any, BinaryIO, ParamSpec, TypeVar, Union, cast, get_args, get_origin

from swarm.errors import SwarmError, explained

P = ParamSpec("P")
T = TypeVar("T")


class WrongType(SwarmError, TypeError):
    pass


def guarded(method: Callable[P, T]) -> Callable[P, T]:
    """The journal is kept for good, so a value of the wrong type must never reach it."""
    signature = inspect.signature(method)

    @functools.wraps(method)
    def guarding(*args: P.args, **kwargs: P.kwargs) -> T:
        for name, value in signature.bind(*args, **kwargs).arguments.items():
            _require(signature.parameters[name], value)
        try:
            answer = method(*args, **kwargs)
        except OSError as error:
            raise explained(error) from error
        return cast(T, _explaining(answer)) if isinstance(answer, Iterator) else answer

    return guarding


def _explaining(items: Iterator[T]) -> Iterator[T]:
    try:
        yield from items
    except OSError as error:
        raise explained(error) from error


def _require(parameter: inspect.Parameter, value: object) -> None:
    wanted = parameter.annotation
    if wanted not in (parameter.empty, Any) and not _fits(value, wanted):
        spelt = re.sub(r"(\w+\.)+", "", inspect.formatannotation(wanted))
        raise WrongType(f"`{parameter.name}` is {value!r:.80}, but it should be {spelt}.", "See help(Swarm).")


def _fits(value: object, wanted: Any) -> bool:
    """Pydantic could do this, but would take longer to load than a look at the board takes."""
    origin = get_origin(wanted) or wanted
    if origin in (UnionType, Union):
        return any(_fits(value, each) for each in get_args(wanted))
    if origin is Sequence:
        is_sequence = isinstance(value, Sequence) and not isinstance(value, bytes)
        return is_sequence and all(_fits(each, get_args(wanted)[0]) for each in cast(Sequence[object], value))
    if origin is BinaryIO:
        return hasattr(value, "read") and not hasattr(value, "encoding")
    return isinstance(value, origin) and isinstance(value, bool) == (origin is bool)
