"""Fusion: a function's operators are traced once, planned together, and replayed."""

import functools
import sys
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from . import _core
from ._errors import InvalidArgument
from ._tree import Structure, flat_tuple_type, flatten, leaves_like, unflatten

Result = TypeVar("Result")

#: Forms of call that one function keeps traces for.
_MAX_FORMS = 64


class _Body:
    """The user's function over flat lists."""

    __slots__ = ("arguments", "function", "plain_result", "results", "traced")

    def __init__(self, function: Callable[..., Any], arguments: Structure) -> None:
        self.function = function
        self.arguments = arguments
        self.results: Structure = None
        self.traced = False
        #: True if it is known to return just an array, or else the type of its tuple of arrays.
        self.plain_result: Literal[True] | type | None = None

    def __call__(self, stand_ins: list[Any]) -> list[Any]:
        args, kwargs = unflatten(self.arguments, iter(stand_ins))
        leaves: list[Any] = []
        results = flatten(self.function(*args, **(kwargs or {})), leaves, lists_are_batches=False)
        if self.traced and results != self.results:
            raise InvalidArgument("a fused function must return the same form for all its inputs")
        self.results, self.traced = results, True
        self.plain_result = results is None or flat_tuple_type(results)
        return leaves

    def result_of(self, leaves: tuple[Any, ...]) -> Any:
        return unflatten(self.results, iter(leaves))


class Bound(Generic[Result]):
    """A compiled call on fixed arrays. It owns its scratch memory and tables."""

    def __init__(self, binding: _core.Binding, like: object, outputs: Result) -> None:
        self._binding = binding
        self._like = like
        #: The arrays that each run writes.
        self.outputs = outputs

    def run(self, stream: _core.Stream | None = None) -> Result:
        """Only enqueues: on `stream`, or else where a plain call would."""
        self._binding.run(stream, self._like)
        return self.outputs


class Fused(_core.Caller, Generic[Result]):
    """What `fuse` returns. Threads may share it."""

    # Each call reads these forms, and a slot is found sooner.
    __slots__ = ("__dict__", "__weakref__", "_forms")

    def __init__(self, function: Callable[..., Result]) -> None:
        self._function = function
        self._name = getattr(function, "__name__", "fused function")
        self._forms: dict[Structure | int, tuple[_Body, _core.FlatFunction]] = {}
        functools.update_wrapper(self, function, updated=())

    # The base class makes plain calls by itself, from `_forms`, and passes the rest to `_call`.
    if TYPE_CHECKING:

        def __call__(self, *args: Any, out: Any = None, **kwargs: Any) -> Result: ...

    def _call(self, *args: Any, out: Any = None, **kwargs: Any) -> Result:
        if _core.is_tracing():
            if out is not None:
                raise InvalidArgument(f"{self._name}: out belongs on the outermost fused call")
            return self._function(*args, **kwargs)
        body, flat, leaves, out_leaves = self._prepare(args, kwargs, out)
        result: Result = body.result_of(flat.run(leaves, out_leaves))
        return result

    def plan(self, *args: Any, out: Any = None, **kwargs: Any) -> _core.Plan:
        """What a call with these arguments would run."""
        _body, flat, leaves, out_leaves = self._prepare(args, kwargs, out)
        return flat.plan(leaves, out_leaves)

    def bind(self, *args: Any, out: Any = None, **kwargs: Any) -> Bound[Result]:
        """Compiles now, for these very arrays."""
        body, flat, leaves, out_leaves = self._prepare(args, kwargs, out)
        binding, results = flat.bind(leaves, out_leaves)
        like = next(leaf for leaf in leaves if not isinstance(leaf, int | float))
        return Bound(binding, like, body.result_of(results))

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """As a method, it takes its instance as a constant."""
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        # A decorated function has lost its name to this object, so pickle could not find it.
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:
            return name
        return Fused, (self._function,)

    def _prepare(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any
    ) -> tuple[_Body, _core.FlatFunction, list[Any], list[Any]]:
        """The caller must hold the body while it uses the flat function, which only borrows it."""
        leaves: list[Any] = []
        positional = tuple, tuple([flatten(argument, leaves) for argument in args])
        arguments = tuple, (positional, flatten(kwargs, leaves) if kwargs else (None, None))
        key = arguments if kwargs or any(positional[1]) else len(args)
        form = self._forms.get(key)
        if form is None:
            if len(self._forms) == _MAX_FORMS:
                self._forms.clear()
            body = _Body(self._function, arguments)
            form = self._forms[key] = body, _core.FlatFunction(body, self._name)
        body, flat = form
        if out is None:
            return body, flat, leaves, []
        if not body.traced:
            flat.plan(leaves, [])
        return body, flat, leaves, leaves_like(body.results, out)


def fuse(function: Callable[..., Result]) -> Fused[Result]:
    """Plans the operators that `function` calls together. The results keep every bit.

    The function runs once for each kind of input, on stand-ins. Arrays and numbers among its
    arguments may change freely from call to call; it may do arithmetic on such numbers, but not
    branch on them. Strings, flags and None are constants, and a new one makes a new trace.
    A list of images is one batch. The result takes `out=`, and has `plan()` and `bind()`.
    """
    return Fused(function)
