from __future__ import annotations

import os


class WorkFolder:
    """A temporary folder that lasts as long as this object. A forked child leaves it alone."""

    def __init__(self) -> None:
        import shutil
        import tempfile
        import weakref

        path, owner = tempfile.mkdtemp(prefix="kbuild-"), os.getpid()

        def remove() -> None:
            if os.getpid() == owner:
                shutil.rmtree(path, ignore_errors=True)

        self.path = path
        self.remove = weakref.finalize(self, remove)
