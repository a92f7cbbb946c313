from collections.abc import Sequence
from typing import Any, Literal

version: str

_Kind = Literal["bool", "int", "float", "pointer", "enum", "struct"]
_Sizes = tuple[int, int, int]

class Loaded:
    name: str
    contract: str
    declaration: str
    parameters: list[tuple[str, str, _Kind, bool, bool]]
    selection: list[str]
    def enumerators(self, position: int, /) -> dict[str, int]: ...
    def read(self, name: str, size: int, device: int, stream: int, /) -> bytes: ...
    def write(self, name: str, value: bytes, device: int, stream: int, /) -> None: ...

class LoadedFamily:
    name: str
    variants: list[Loaded]
    axes: dict[str, list[str]]

class Loader:
    def load(self, name_or_path: bytes, /) -> Loaded: ...
    def load_family(self, name_or_path: bytes, /) -> LoadedFamily: ...

class Callable:
    def __init__(self, kernel: Loaded, keywords: dict[str, int], /) -> None: ...
    def __call__(self, /, *args: Any, **kwargs: Any) -> None: ...
    def _check(
        self, args: tuple[object, ...], kwargs: dict[str, object], /
    ) -> tuple[_Sizes, _Sizes, _Sizes | None, int]: ...

class FamilyCallable:
    def __init__(
        self, family: LoadedFamily, kernels: Sequence[Callable], axes: dict[str, str], /
    ) -> None: ...
    def __call__(self, /, *args: Any, **kwargs: Any) -> None: ...
    def _choose(self, args: tuple[object, ...], kwargs: dict[str, object], /) -> int: ...

class TensorMap:
    def __init__(
        self, array: object, lists: Sequence[Sequence[int]], choices: Sequence[int], /
    ) -> None: ...

def families_in(path: bytes, package: str, /) -> set[str]: ...
def list_place(path: bytes, package: str, /) -> list[str]: ...
