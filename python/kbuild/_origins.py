from __future__ import annotations

import os
from collections.abc import Callable, Mapping

from . import _native
from ._folders import WorkFolder


class Origin:
    """What loads kernels. Those of one origin share their device variables.

    A pickle holds an origin once, however many of its kernels it has. So they share their variables
    again when it is read, with each other and with nothing else.
    """

    def __init__(self, work: WorkFolder | None = None) -> None:
        self.loader = _native.Loader()
        self.work = work  # a kernel's source may be there, which a profiler shows
        #: What `write_variable` has written, by the code that holds it and then by its name.
        self.written: dict[str, dict[str, bytes]] = {}

    def __reduce__(self) -> tuple[Callable[[], Origin], tuple[()]]:
        return Origin, ()

    def store(self, files: Mapping[str, bytes]) -> str:
        """Writes artifacts, by paths such as pkg/mod__fn.bin, and gives their output folder."""
        import tempfile

        self.work = self.work or WorkFolder()
        folder = tempfile.mkdtemp(dir=self.work.path)
        for name, contents in files.items():
            os.makedirs(os.path.join(folder, os.path.dirname(name)), exist_ok=True)
            with open(os.path.join(folder, name), "wb") as file:
                file.write(contents)
        return folder


def member_of(name: str) -> str:
    """pkg/mod__fn for pkg::mod::fn."""
    package, *rest = name.split("::")
    return os.path.join(package, "__".join(rest))


def path_of(folder: str, name: str) -> bytes:
    return os.fsencode(os.path.join(folder, member_of(name)))


default_origin = Origin()
