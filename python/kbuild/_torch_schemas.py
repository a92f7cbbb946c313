"""A definition as PyTorch's dispatcher sees it: a schema, and a call's values in its terms.

Each pointer, also one in a struct, is a tensor of its own. The numbers in structs travel in two
lists, with a string that names them, since a struct may have more than an operator has arguments.
"""

from __future__ import annotations

import keyword
import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ._contracts import Input, Values
from ._definitions import Definition
from ._errors import Error

_SIZES = ("grid", "block", "cluster")
_OPTION_TYPES = {
    **dict.fromkeys(_SIZES, "SymInt[]?"),
    "shared_bytes": "SymInt?",
    "cooperative": "bool?",
    "programmatic": "bool?",
}
_NUMBER_TYPES = {"bool": "bool", "int": "SymInt", "enum": "int", "float": "float"}
_MOST_ARGUMENTS = 64
# PyTorch drops a call that gives and changes nothing, so such an operator gets a tensor to change.
_TOKEN = "kbuild_token"
#: A hash of all that a traced graph depends on. As an argument it is part of the graph's cache key.
HASH = "kbuild_schema"


def _to_schema(value: Any, one: Input) -> Any:
    """PyTorch's integers are signed, and it has no enums."""
    if value is not None and one.type == "u64":
        if not 0 <= value < 2**64:
            raise Error(
                f"cannot launch: {one.path} is {value}, which does not fit u64", "scalar_range"
            )
        return value - 2**64 if value >= 2**63 else value
    if not one.enumerators:
        return value
    label = value if isinstance(value, str) else getattr(value, "name", None)
    if label is not None and label not in one.enumerators and not isinstance(value, int):
        known = ", ".join(one.enumerators)
        raise Error(
            f"cannot launch: {one.path} has no value '{label}'; it has {known}", "unknown_name"
        )
    return value if label is None else one.enumerators.get(label, value)


def _from_schema(value: Any, one: Input) -> Any:
    return value % 2**64 if one.type == "u64" and isinstance(value, int) else value


class Schema:
    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self._names: set[str] = {*definition.axes, *definition.options}
        parameters = {one.path for one in definition.forms[0].parameters}
        leaves = [leaf for one in definition.positional for leaf in one.leaves()]
        leaves = [one for one in leaves if one.path not in definition.outputs]
        #: The inputs that are its first arguments.
        self.arguments = [one for one in leaves if one.path in parameters or one.kind == "pointer"]
        self._members = [one for one in leaves if one not in self.arguments]
        items = [self._declare(one, one.path in parameters) for one in self.arguments]
        if self._members:
            items += ["SymInt[] kbuild_integers", "float[] kbuild_reals", "str kbuild_members"]
        self._token = None
        if not definition.outputs and not any(re.match(r"Tensor\S+\) ", one) for one in items):
            items.append(f"Tensor(token!)? {_TOKEN}=None")
            with torch.inference_mode(False):
                self._token = torch.zeros(1, device="cpu")
        dimensions = [
            one.path
            for one in definition.forms[0].parameters
            if one.path in definition.dimensions and one not in self.arguments
        ]
        # From each keyword to its key among the values.
        self._keywords = {self._name_for(path): path for path in dimensions}
        items += ["*", *(f"SymInt? {word}=None" for word in self._keywords)]
        items += [f"str? {word}=None" for word in definition.axes]
        items += [f"{_OPTION_TYPES[key]} {word}=None" for word, key in definition.options.items()]
        self._keywords.update({word: word for word in (*definition.axes, *definition.options)})
        if len(items) > _MOST_ARGUMENTS:
            raise definition.refusal(
                f"it would have {len(items)} arguments, and PyTorch allows {_MOST_ARGUMENTS}\n"
                "  put its numbers into a struct"
            )
        results = ", ".join("Tensor" for _ in definition.outputs)
        self.text = f"({', '.join(items)}, str? {HASH}=None) -> ({results})"

    def _name_for(self, path: str) -> str:
        """PyTorch passes the arguments by name to functions that have some of their own."""
        name = re.sub(r"\W", "_", path, flags=re.ASCII)
        if name in ("self", "mode", "ctx") or name.startswith("_"):
            name = f"arg_{name}"
        while name in self._names or keyword.iskeyword(name):
            name += "_"
        self._names.add(name)
        return name

    def _declare(self, one: Input, is_parameter: bool) -> str:
        name, definition = self._name_for(one.path), self._definition
        if one.kind == "pointer":
            alias = f"(a{len(self._names)}!)" * (one.path in definition.mutated)
            return f"Tensor{alias}{'?' * (one.nullable or not is_parameter)} {name}"
        if any(form.inputs[one.path].kind != one.kind for form in definition.forms):
            return f"Scalar {name}"
        return f"{_NUMBER_TYPES[one.kind]}{'?' * (one.path in definition.dimensions)} {name}"

    def pack(self, values: Values) -> tuple[list[Any], dict[str, Any]]:
        """torch.compile traces through this."""
        args = [_to_schema(values.get(one.path), one) for one in self.arguments]
        if self._members:
            given = [one for one in self._members if values.get(one.path) is not None]
            reals = [one for one in given if isinstance(values[one.path], (float, torch.SymFloat))]
            real_paths = [one.path for one in reals]
            integers = [one for one in given if one.path not in real_paths]
            args.append([_to_schema(values[one.path], one) + 0 for one in integers])
            args.append([values[one.path] for one in reals])
            args.append(" ".join([one.path for one in integers] + real_paths))
        if self._token is not None:
            args.append(self._token)
        keywords = {}
        for word, key in self._keywords.items():
            value = values.get(key)
            if value is None:
                continue
            is_sizes = self._definition.options.get(word) in _SIZES
            keywords[word] = [value] if is_sizes and not isinstance(value, (list, tuple)) else value
        return args, keywords

    def unpack(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> Values:
        count = len(self.arguments)
        given = list(zip(self.arguments, args))
        if self._members:
            integers, reals, paths = args[count : count + 3]
            members = [self._definition.inputs[path] for path in paths.split()]
            given += zip(members, [*integers, *reals])
        values = {one.path: _from_schema(value, one) for one, value in given if value is not None}
        for word, key in self._keywords.items():
            if keywords.get(word) is not None:
                values[key] = keywords[word]
        return values
