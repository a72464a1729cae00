"""Keyed state whose values are spread over pages, so that a save encodes only some."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ._table import MISSING, Table
from ._wire import hashable, to_wire

PAGE_ITEMS = 64
_PAGE = object()


class PagedTable(Table):
    """A key's own value lists the numbers of its pages, each of which is an entry too.

    A page is stored under (_PAGE, key, number), which no key of a tuple can equal. The
    worker stores it as a part of its key.
    """

    def _peek(self, key: Any) -> Any:
        """Returns an entry's value without marking it as changed, or MISSING."""
        return self._dirty.get(key, self._clean.get(key, MISSING))

    def _numbers(self, key: Any) -> list[int]:
        self._check_attached()
        numbers = self._peek(key)
        return [] if numbers is MISSING else numbers

    def _page(self, key: Any, number: int) -> Any:
        return self._peek((_PAGE, key, number))

    def _edit_page(self, key: Any, number: int) -> Any:
        # The worker remembers the kinds of a key for as long as its own entry has them.
        self._edit(key)
        return self._edit((_PAGE, key, number))

    def _page_with_room(self, key: Any, kind: type) -> tuple[int, Any]:
        """Returns the key's last page for changing, or a new one if that is full."""
        numbers = self._edit(key)
        if numbers is MISSING:
            numbers = []
            self._insert(key, numbers)
        if not numbers or len(self._page(key, numbers[-1])) >= PAGE_ITEMS:
            numbers.append(numbers[-1] + 1 if numbers else 1)
            entry = _PAGE, key, numbers[-1]
            self._dirty[entry] = kind()
            self._unsaved.add(entry)
        return numbers[-1], self._edit_page(key, numbers[-1])

    def _remove_page(self, key: Any, number: int) -> None:
        """Also removes the key, if that was its last page."""
        entry = _PAGE, key, number
        self._edit(entry)
        del self._dirty[entry]
        if entry in self._unsaved:
            self._unsaved.remove(entry)
        else:
            self._deleted.append((_PAGE, self._spelling(key), number))
        numbers = self._edit(key)
        numbers.remove(number)
        if not numbers:
            self._remove(key)

    def _remove_all(self, key: Any) -> None:
        for number in self._numbers(key)[:]:
            self._remove_page(key, number)

    def _own_keys(self) -> list[Any]:
        self._check_attached()
        return [key for key in self._keys() if not _is_page(key)]

    def _take_changes(self) -> Iterator[list[Any]]:
        for key in self._deleted:
            yield [to_wire(key[1]), key[2]] if _is_page(key) else [to_wire(key)]
        for entry, value in self._dirty.items():
            key, number = entry[1:] if _is_page(entry) else (entry, 0)
            saved, form = self._save_checked(key, value), to_wire(self._spelling(key))
            yield [form, saved, self._dues.get(entry), number]
        self._forget_changes()

    def _restore(self, key: Any, saved: Any, due: int | None, part: int = 0) -> None:
        if part:
            self._clean[_PAGE, hashable(key), part] = self._load(saved)
        else:
            super()._restore(key, saved, due)


def _is_page(key: Any) -> bool:
    return type(key) is tuple and len(key) == 3 and key[0] is _PAGE
