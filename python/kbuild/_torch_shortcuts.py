"""Describes an operator's eager call, so that the native module can repeat it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _native
from ._definitions import Definition, Plan


def _layout(tensor: Tensor) -> tuple[object, ...]:
    return tensor.shape, tensor.stride(), tensor.dtype, tensor.device


def _maker_of(output: Tensor, is_zeroed: bool, given: list[Any]) -> tuple[Callable[..., Any], int]:
    """A function, and the position of the argument that it takes. `empty_like` is the quickest."""
    tensors = {i: one for i, one in enumerate(given) if isinstance(one, Tensor)}
    for position, tensor in tensors.items():
        if _layout(tensor) == _layout(output):
            return torch.zeros_like if is_zeroed else torch.empty_like, position
    shape, strides, dtype, device = (
        tuple(output.shape),
        output.stride(),
        output.dtype,
        output.device,
    )
    make = functools.partial(torch.empty_strided, shape, strides, dtype=dtype, device=device)
    return (lambda _: make().zero_()) if is_zeroed else (lambda _: make()), 0


def add_shortcut(
    shortcuts: _native.Shortcuts,
    definition: Definition,
    plan: Plan,
    call: tuple[tuple[Any, ...], dict[str, Any]],
    outputs: list[Tensor],
) -> None:
    args, words = call
    parameters = definition.forms[0].parameters
    if any(one.parts for one in parameters):
        return
    keys = [one.path for one in definition.positional[: len(args)]]
    keys += [
        definition.by_keyword[one].path if one in definition.by_keyword else one for one in words
    ]
    given = [*args, *words.values()]
    makers = [_maker_of(new, own.is_zeroed, given) for new, own in zip(outputs, plan.outputs)]
    places = {key: i for i, key in enumerate(keys + definition.outputs)}
    picks = [
        -1 if one.path in plan.binding.found else places.get(one.path, -1) for one in parameters
    ]
    further = definition.further_keywords(definition.flatten(args, words), plan)
    shortcuts.add(args, words, definition.target, further, makers, picks)
