"""Kernels that are compiled at their first launch.

A lazy build first *lists* the kernels. That gives each an artifact with its signature and contract
but no code, so a call can be checked and a variant chosen. A launch then builds just that kernel.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from . import _native
from ._errors import Error
from ._families import Family
from ._folders import WorkFolder
from ._kernels import Kernel
from ._origins import Origin, path_of
from ._packages import Files


class Compiler:
    """Runs one build's command again, for some of its kernels. `run` takes further options."""

    def __init__(
        self, run: Callable[[list[str]], None], work: WorkFolder, has_tuning: bool
    ) -> None:
        self.work = work
        self.has_tuning = has_tuning
        self._run = run
        self._inputs: str | None = None

    def build(self, names: Iterable[str] = (), values: Iterable[str] = ()) -> str:
        """Gives the output folder. With no names, it only lists the kernels."""
        import tempfile

        # Each has a folder of its own, so threads need no lock.
        folder = tempfile.mkdtemp(dir=self.work.path)
        record = os.path.join(folder, ".inputs")
        options = ["-o", folder, f"--internal-lazy={record}"]
        options += [f"--only={name}" for name in names]
        self._run(options + [f"--internal-value={value}" for value in values])
        with open(record, encoding="ascii") as file:
            inputs = file.read()
        self._inputs = self._inputs or inputs
        if inputs != self._inputs:
            raise Error(
                "cannot compile lazily: a source or a header has changed since the kernels were "
                "listed\n  call kbuild.build again",
                "mixed_builds",
            )
        return folder


class LazyFiles(Files):
    def __init__(self, compiler: Compiler, package: str) -> None:
        super().__init__(compiler.build(), package, Origin(compiler.work))
        self.compiler = compiler
        #: One for all that is compiled, so that kernels share their variables.
        self.code_origin = Origin(compiler.work)

    def _wrap(self, loaded: _native.Loaded) -> Kernel:
        return LazyKernel(loaded, self)

    def family(self, loaded: _native.LoadedFamily) -> Family:
        return LazyFamily(loaded, self)

    def with_code(self) -> tuple[str, Origin]:
        return self.compiler.build(["*"]), self.code_origin


class LazyKernel(Kernel):
    def __init__(
        self,
        loaded: _native.Loaded,
        files: LazyFiles,
        axes: Iterable[str] = (),
        values: Sequence[str] = (),
    ) -> None:
        super().__init__(loaded, files.origin, axes)
        self._files, self._values = files, values
        self._kernel: Kernel | None = None

    def _written(self) -> dict[str, bytes]:
        return self._kernel._written() if self._kernel else {}

    def _with_code(self, keywords: dict[str, Any] | None = None) -> Kernel:
        if self._kernel is None:
            folder = self._files.compiler.build([self.name], self._values)
            loaded = self._files.code_origin.loader.load(path_of(folder, self.name) + b".bin")
            self._kernel = Kernel(loaded, self._files.code_origin, self.axes.values())
        return self._kernel

    def __call__(self, /, *args: Any, **kwargs: Any) -> None:
        self._with_code()(*args, **kwargs)

    def read_variable(self, name: str, size: int) -> bytes:
        return self._with_code().read_variable(name, size)

    def write_variable(self, name: str, value: bytes) -> None:
        self._with_code().write_variable(name, value)


class LazyFamily(Family):
    """`values` are those that have been added to its axes."""

    def __init__(
        self, loaded: _native.LoadedFamily, files: LazyFiles, values: Sequence[str] = ()
    ) -> None:
        self._files, self._values = files, values
        super().__init__(loaded, files.origin)
        self._parts: dict[tuple[str, ...], Family] = {}
        self._launchers: dict[int, Family] = {}
        self._extended: dict[tuple[str, ...], LazyFamily] = {}

    def _variant(self, loaded: _native.Loaded) -> Kernel:
        return LazyKernel(loaded, self._files, self.axes, self._values)

    def _unlisted(self, kwargs: dict[str, Any]) -> tuple[str, ...]:
        """The values in a call that its axes may lack, as the tool takes them."""
        spellings = (
            (axis, str(value).lower() if isinstance(value, bool) else str(value))
            for word, axis in self.variants[0].axes.items()
            if (value := kwargs.get(word)) is not None
        )
        return tuple(
            f"{self.__name__} {axis} {text}"
            for axis, text in spellings
            if text not in self.axes[axis]
        )

    def _place(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[LazyFamily, int]:
        """The family that has a variant for this call, and that variant's position."""
        values = self._unlisted(kwargs) if kwargs else ()
        if values not in self._extended:
            try:
                return self, self._choose(args, kwargs)
            except Error as refusal:
                if refusal.code != "no_variant" or not values:
                    raise
                try:
                    listed = path_of(self._files.compiler.build((), values), self.name)
                except Error as error:
                    raise (refusal if error.code == "compile_failed" else error) from error
            self._extended[values] = LazyFamily(
                _native.Loader().load_family(listed), self._files, values
            )
        return self._extended[values], self._extended[values]._choose(args, kwargs)

    def _part(self, variants: Iterable[Kernel]) -> Family:
        names = tuple(variant.name for variant in variants)
        if names not in self._parts:
            folder = self._files.compiler.build(names, self._values)
            loaded = self._files.code_origin.loader.load_family(path_of(folder, self.name))
            self._parts[names] = Family(loaded, self._files.code_origin)
        return self._parts[names]

    def _branch(self, chosen: Kernel) -> Family:
        selection = chosen._loaded.selection
        return self._part(one for one in self.variants if one._loaded.selection == selection)

    def _with_code(self, keywords: dict[str, Any] | None = None) -> Family:
        if keywords is None:
            return self._part(self.variants)
        family, position = self._place((), keywords)
        return family._branch(family.variants[position])

    def choose(self, /, *args: Any, **kwargs: Any) -> Kernel:
        family, position = self._place(args, kwargs)
        return family.variants[position]

    def __call__(self, /, *args: Any, **kwargs: Any) -> None:
        family, position = self._place(args, kwargs)
        chosen, launchers = family.variants[position], family._launchers
        if position not in launchers:
            # A tuning chooses by the GPU, among all the variants with these `select` values.
            has_tuning = self._files.compiler.has_tuning
            launchers[position] = family._branch(chosen) if has_tuning else family._part([chosen])
        try:
            return launchers[position](*args, **kwargs)
        except Error as error:
            # The chosen one may not fit this GPU.
            if error.code != "no_variant":
                raise
        launchers[position] = family._branch(chosen)
        launchers[position](*args, **kwargs)
