"""Long calls. They run on threads of their own, so that Python goes on and Ctrl-C gets through."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, Generic, TypeVar

from hashgrove import _library
from hashgrove._errors import ItemError

Input = TypeVar("Input")
Output = TypeVar("Output")

# Gives the fields of an input's item, and its result should the library find nothing wrong.
Pack = Callable[[Input], tuple[tuple[object, ...], Output]]
# Takes the items and a watch.
Function = Callable[[Any, _library.Watch], int]

# While the back end works on two pieces, Python reads the last one and prepares the next.
_PIECES_IN_FLIGHT = 3
_FEWEST_ITEMS, _FIRST_ITEMS, _MOST_ITEMS = 4, 32, 4096
# Shorter pieces leave a GPU idle, and longer ones hold the results back.
_SHORT_SECONDS, _LONG_SECONDS = 0.05, 0.5


class Call:
    """Starts a function of the library that takes a watch."""

    def __init__(self, function: Callable[[_library.Watch], int]) -> None:
        self.result = _library.INTERNAL_ERROR
        self.error = ""
        self.seconds = 0.0
        self.watch = _library.Watch()
        self._ended = threading.Event()
        try:
            threading.Thread(target=self._run, args=(function,), name="hashgrove").start()
        except RuntimeError:  # this process may start no thread
            self._run(function)

    def _run(self, function: Callable[[_library.Watch], int]) -> None:
        start = time.monotonic()
        try:
            self.result = function(self.watch)
            self.error = _library.last_error()
        finally:
            self.seconds = time.monotonic() - start
            self._ended.set()

    def wait(self, seconds: float | None = None) -> bool:
        return self._ended.wait(seconds)

    def cancel(self) -> None:
        self.watch.stop = 1


class _Piece(Generic[Output]):
    """The part of a batch that one call does. Its items keep alive the bytes that they name."""

    def __init__(
        self, inputs: Iterable[Input], pack: Pack[Input, Output], item_type: Any, function: Function
    ) -> None:
        self._results: list[Any] = []
        self._failures: dict[int, Exception] = {}
        rows = []
        for each in inputs:
            try:
                row, result = pack(each)
            except Exception as error:
                self._failures[len(self._results)] = error
                self._results.append(None)
            else:
                rows.append(row)
                self._results.append(result)
        self._items = items = (item_type * len(rows))(*rows)
        self.size = len(self._results)
        self.call = Call(lambda watch: function(items, watch))

    def finish(self, first_index: int) -> list[Output | ItemError]:
        self.call.wait()
        if self.call.result != _library.OK:
            self._take_failures(is_first=first_index == 0)
        for place, cause in self._failures.items():
            self._results[place] = ItemError(first_index + place, cause)
        return self._results

    def _take_failures(self, is_first: bool) -> None:
        # The library describes its first failure, and has only a code for the others.
        first = _library.exception(self.call.result, self.call.error)
        codes = [item.result for item in self._items]
        if is_first and set(codes) <= {self.call.result} - _library.FAULTS_OF_AN_ITEM:
            raise first
        places = [place for place in range(self.size) if place not in self._failures]
        for place, code in zip(places, codes, strict=True):
            if code == _library.BAD_SIGNATURE and isinstance(self._results[place], bool):
                self._results[place] = False
            elif code != _library.OK:
                self._failures[place] = (
                    first if code == self.call.result else _library.exception(code)
                )


def run(
    inputs: Iterable[Input],
    pack: Pack[Input, Output],
    item_type: Any,
    function: Function,
    *,
    overlap: bool = True,
) -> Iterator[Output | ItemError]:
    """Yields a result for each input, in order and in bounded memory.

    Each input is packed before the next is drawn, because a generator may refill one buffer.
    It raises instead if the key or the back end fails all of the first piece.
    """
    inputs = iter(inputs)
    pieces: deque[_Piece[Output]] = deque()
    depth = _PIECES_IN_FLIGHT if overlap else 1
    size, index = _FIRST_ITEMS, 0
    try:
        while True:
            while len(pieces) < depth and (first := list(islice(inputs, 1))):
                taken = chain(first, islice(inputs, size - 1))
                pieces.append(_Piece(taken, pack, item_type, function))
            if not pieces:
                return
            results = pieces[0].finish(index)
            seconds = pieces.popleft().call.seconds
            if seconds < _SHORT_SECONDS:
                size = min(2 * size, _MOST_ITEMS)
            elif seconds > _LONG_SECONDS:
                size = max(size // 2, _FEWEST_ITEMS)
            index += len(results)
            yield from results
    finally:
        for piece in pieces:
            piece.call.cancel()
