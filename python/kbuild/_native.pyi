from collections.abc import Sequence
from typing import Any, Literal

version: str
#: By the frameworks' name for each: its size, and kbuild's name.
dtypes: dict[str, tuple[int, str]]
xla_handlers: dict[str, object]

_Kind = Literal["bool", "int", "float", "pointer", "enum", "struct"]
_Sizes = tuple[int, int, int]
_Instance = tuple[str, tuple[str, ...]]

class Loaded:
    name: str
    contract: str
    declaration: str
    parameters: list[tuple[str, str, _Kind, bool, bool]]
    selection: tuple[tuple[str, str], ...]
    instance: _Instance | None
    unit: str
    artifact: bytes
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
    def _inputs(self) -> list[dict[str, Any]]: ...
    def _launch_rules(self) -> tuple[tuple[str, ...], tuple[Any, ...], tuple[Any, ...]]: ...
    def _check(
        self, args: tuple[object, ...], kwargs: dict[str, object], /
    ) -> tuple[_Sizes, _Sizes, _Sizes | None, int]: ...

class FamilyCallable:
    def __init__(
        self,
        family: LoadedFamily,
        kernels: Sequence[Callable],
        axes: dict[str, str],
        labels: dict[str, dict[str, str]],
        /,
    ) -> None: ...
    def __call__(self, /, *args: Any, **kwargs: Any) -> None: ...
    def _choose(self, args: tuple[object, ...], kwargs: dict[str, object], /) -> int: ...

class TensorMap:
    def __init__(
        self, array: object, lists: Sequence[Sequence[int]], choices: Sequence[int], /
    ) -> None: ...

class Shortcuts:
    def __init__(self, free: frozenset[int | str], /) -> None: ...
    def is_plain(self, args: tuple[object, ...], kwargs: dict[str, object], /) -> bool: ...
    def call(self, args: tuple[object, ...], kwargs: dict[str, object], /) -> Any: ...
    def add(
        self,
        args: tuple[object, ...],
        kwargs: dict[str, object],
        target: Callable | FamilyCallable,
        keywords: dict[str, object],
        makers: Sequence[tuple[object, int]],
        picks: Sequence[int],
        /,
    ) -> None: ...

class StandIn:
    def __init__(
        self, position: int, dtype: str, shape: Sequence[int], strides: Sequence[int], /
    ) -> None: ...

def canonical_spelling(name: str, /) -> str: ...
def multiprocessors(device: int, /) -> int: ...
def prepare_for_xla(
    name: str, target: Callable | FamilyCallable, kwargs: dict[str, object], /
) -> None: ...
def read_place(path: bytes, members: list[str], /) -> dict[str, bytes]: ...
def survey(path: bytes, package: str, /) -> list[tuple[str, str, _Instance | None]]: ...
def wrapped_by(type: str, /) -> str: ...
def list_place(path: bytes, package: str, /) -> list[str]: ...
