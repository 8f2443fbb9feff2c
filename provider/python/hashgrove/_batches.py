"""Long calls. They run on threads of their own, so that Python goes on and Ctrl-C gets through."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, Generic, TypeVar

from hashgrove import _library
from hashgrove._errors import ItemError
from hashgrove._items import Fields
from hashgrove._native import ffi, lib

Output = TypeVar("Output")

# Takes an input's parts. Gives its item's fields, its result should the library find nothing wrong,
# and the bytes that it holds apart from one signature.
Pack = Callable[..., tuple[Fields, Output, int]]
# Takes the items and a watch.
Function = Callable[[Any, Any], int]

# While the back end works on two pieces, Python reads the last one and prepares the next.
_PIECES_IN_FLIGHT = 3
_FEWEST_ITEMS, _FIRST_ITEMS, _MOST_ITEMS = 4, 32, 4096
# A piece ends with the item that brings it to this.
_PIECE_BYTES = 32 << 20
# Shorter pieces leave a GPU idle, and longer ones hold the results back.
_SHORT_SECONDS, _LONG_SECONDS = 0.05, 0.5

_FAULTS_OF_AN_ITEM = {lib.HASHGROVE_BAD_SIGNATURE, lib.HASHGROVE_MESSAGE_TOO_LONG}


class Call(Generic[Output]):
    """Starts a function that takes a watch."""

    def __init__(self, function: Callable[[Any], Output]) -> None:
        self.seconds = 0.0
        self.watch = ffi.new("hashgrove_watch*")
        self._failure: Exception | None = None
        self._ended = threading.Event()
        try:
            threading.Thread(target=self._run, args=(function,), name="hashgrove").start()
        except RuntimeError:  # this process may start no thread
            self._run(function)

    def _run(self, function: Callable[[Any], Output]) -> None:
        start = time.monotonic()
        try:
            self._result = function(self.watch)
        except Exception as error:
            self._failure = error
        finally:
            self.seconds = time.monotonic() - start
            self._ended.set()

    def wait(self, seconds: float) -> bool:
        return self._ended.wait(seconds)

    def result(self) -> Output:
        self._ended.wait()
        if self._failure is not None:
            raise self._failure
        return self._result

    def cancel(self) -> None:
        self.watch.stop = 1


class _Piece(Generic[Output]):
    """The part of a batch that one call does.

    It lets go of all that it has done with, because a failure's traceback keeps it alive.
    """

    def __init__(self, inputs: Iterable[tuple[object, ...]], pack: Pack[Output]) -> None:
        self._rows: list[Fields] = []
        self._failures: dict[int, Exception] = {}
        self.results: list[Any] = []
        self.bytes = 0
        for parts in inputs:
            try:
                row, result, size = pack(*parts)
            except Exception as error:
                self._failures[len(self.results)] = error
                self.results.append(None)
                continue
            self._rows.append(row)
            self.results.append(result)
            self.bytes += size
            if self.bytes >= _PIECE_BYTES:
                break
        parts = row = ()

    def start(self, item_type: str, function: Function) -> None:
        self._items = ffi.new(f"{item_type}[]", self._rows)

        def work(watch: Any) -> tuple[int, str]:
            # Through `self`, the thread keeps the rows alive even if the batch is dropped.
            result = function(self._items, watch)
            self._rows.clear()
            return result, _library.last_error()

        self.call = Call(work)

    def finish(self, first_index: int) -> list[Output | ItemError]:
        result, cause = self.call.result()
        if result != lib.HASHGROVE_OK:
            self._take_failures(result, cause, is_first=first_index == 0)
        results, failures = self.results, self._failures
        del self.results, self._failures, self._items
        for place, failure in failures.items():
            results[place] = ItemError(first_index + place, failure)
        return results

    def _take_failures(self, result: int, cause: str, is_first: bool) -> None:
        # The library describes its first failure, and has only a code for the others.
        first = _library.exception(result, cause)
        codes = [item.result for item in self._items]
        if is_first and set(codes) <= {result} - _FAULTS_OF_AN_ITEM:
            raise first
        places = [place for place in range(len(self.results)) if place not in self._failures]
        for place, code in zip(places, codes, strict=True):
            if code == lib.HASHGROVE_BAD_SIGNATURE and isinstance(self.results[place], bool):
                self.results[place] = False
            elif code != lib.HASHGROVE_OK:
                self._failures[place] = first if code == result else _library.exception(code)


def run(
    inputs: Iterable[tuple[object, ...]],
    pack: Pack[Output],
    item_type: str,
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
            while len(pieces) < depth and sum(each.bytes for each in pieces) < depth * _PIECE_BYTES:
                piece = _Piece(islice(inputs, size), pack)
                if not piece.results:
                    break
                piece.start(item_type, function)
                pieces.append(piece)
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
