from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple


class Fault(NamedTuple):
    """One thing wrong with a call. `argument` counts from 0, and is -1 for no single one."""

    code: str
    argument: int
    message: str


class Error(RuntimeError):
    """Every failure. Its text has the cause and the next step, and `code` is such as "extent"."""

    def __init__(
        self, message: str, code: str, faults: Iterable[tuple[str, int, str]] = ()
    ) -> None:
        self.code = code
        self.faults = [Fault(*fault) for fault in faults]
        super().__init__(message, code, self.faults)  # all three, so that it can be pickled

    def __str__(self) -> str:
        return str(self.args[0])


Error.__module__ = Fault.__module__ = "kbuild"
