"""Repeats an operator's eager call on other tensors like the first's, with nothing to work out."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from ._contracts import Values
from ._definitions import Definition, Plan

Shortcut = Callable[[tuple[Any, ...], dict[str, Any]], Any]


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


def shortcut_for(
    definition: Definition,
    plan: Plan,
    values: Values,
    outputs: list[Tensor],
    count: int,
    words: Iterable[str],
) -> Shortcut | None:
    """For calls with `count` arguments by position, and then these keywords."""
    parameters = definition.forms[0].parameters
    if any(one.parts for one in parameters):
        return None
    keys = [one.path for one in definition.positional[:count]]
    keys += [
        definition.by_keyword[one].path if one in definition.by_keyword else one for one in words
    ]
    given = [values[key] for key in keys]
    makers = [_maker_of(new, own.is_zeroed, given) for new, own in zip(outputs, plan.outputs)]
    # The kernel's arguments are picked from the call's, the outputs, and a None for the rest.
    places = {key: i for i, key in enumerate(keys + definition.outputs)}
    picks = [
        -1 if one.path in plan.binding.found else places.get(one.path, -1) for one in parameters
    ]
    pick = operator.itemgetter(*picks) if len(picks) > 1 else lambda items: (items[picks[0]],)
    further = definition.further_keywords(values, plan)
    launch = functools.partial(definition.target, **further) if further else definition.target

    if len(makers) == 1:
        make, like = makers[0]

        def with_one_output(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            given = (*args, *kwargs.values()) if kwargs else args
            output = make(given[like])
            launch(*pick((*given, output, None)))
            return output

        return with_one_output

    def with_others(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given = (*args, *kwargs.values()) if kwargs else args
        made = [make(given[like]) for make, like in makers] if makers else ()
        launch(*pick((*given, *made, None)))
        return tuple(made) or None

    return with_others
