"""Reads what a `functools.lru_cache` holds, and builds one that holds the same."""

import gc
from collections.abc import Callable
from functools import lru_cache, update_wrapper
from typing import Any

from gridrun.keys.digests import Unfingerprintable

Wrapper = type(lru_cache(len))
Entry = tuple[tuple[Any, ...], dict[str, Any], Any]  # arguments, keywords, result


def entries(function: Any) -> list[Entry]:
    """The cache has no accessor, but it shows its contents to the garbage collector."""
    size, settings = function.cache_info().currsize, function.cache_parameters()
    if not size:
        return []
    held = gc.get_referents(function)
    if settings["maxsize"] is None:
        tables = (it for it in held if type(it) is dict and it is not vars(function))
        pairs = list(next(tables, {}).items())
    else:
        links = [it for it in held[1:] if not _is_link_type(it)]
        pairs = list(zip(links[: 2 * size : 2], links[1 : 2 * size : 2], strict=False))
    if len(pairs) != size or not all(isinstance(key, tuple | str | int) for key, _ in pairs):
        raise Unfingerprintable(f"the cached results of `{function.__qualname__}`")
    return [(*_call(key, settings["typed"]), result) for key, result in pairs]


def _is_link_type(value: Any) -> bool:
    return type(value) is type and value.__name__ == "_lru_list_elem"


def _call(key: Any, typed: bool) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A key is the arguments; a marker, names and values; then, if `typed`, a type for each."""
    if not isinstance(key, tuple):
        return (key,), {}
    marker = next((n for n, item in enumerate(key) if type(item) is object), None)
    if marker is None:
        return key[: len(key) // 2] if typed else key, {}
    rest = key[marker + 1 :]
    rest = rest[: (len(rest) - marker) // 3 * 2] if typed else rest
    return key[:marker], dict(zip(rest[::2], rest[1::2], strict=True))


class _Source:
    """Stands behind a rebuilt cache, which must exist before a recursive function does."""

    function: Callable[..., Any]

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)


def reduce(function: Any) -> tuple[Any, ...]:
    source = _Source()
    state = (source, function.__wrapped__, entries(function))
    return (_create, (source, function.cache_parameters()), state, None, None, _fill)


def _create(source: _Source, settings: dict[str, Any]) -> Any:
    return lru_cache(**settings)(source)


def _fill(wrapper: Any, state: tuple[_Source, Any, list[Entry]]) -> None:
    source, function, held = state
    for arguments, keywords, result in held:
        source.function = lambda *_, _result=result, **__: _result
        wrapper(*arguments, **keywords)
    source.function = function
    update_wrapper(wrapper, function)
