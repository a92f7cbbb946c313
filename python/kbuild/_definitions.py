"""What an operator takes and gives, whichever framework calls it.

A call is *flattened* into values by path, such as "job.q", since frameworks know no structs. Its
*plan* then says which form it takes, how each array must lie in memory, and what to allocate.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Protocol

from ._arrays import members_by_name, name_of_dtype
from ._contracts import Binding, Form, Input, Order, Output, Values, dtype_of, names_in
from ._errors import Error
from ._families import Family
from ._kernels import READ_ONLY, Kernel


class Memory(Protocol):
    """How one framework's arrays lie in memory, and are made."""

    def device_of(self, arrays: list[Any]) -> int: ...
    def order_of(self, array: Any) -> Order: ...


class Allocator(Memory, Protocol):
    def conform(self, array: Any, order: Order, alignment: int) -> Any:
        """The array, or a copy of it that lies so."""

    def allocate(self, output: Output, beside: list[Any]) -> Any: ...


class Plan(NamedTuple):
    binding: Binding
    #: For each array that may be copied. A strided one may not, as the call gives its strides.
    orders: dict[str, Order]
    outputs: list[Output]


def _flatten(part: Input, value: Any, values: Values) -> str | None:
    """Gives what is wrong with the value, if anything."""
    if part.kind not in ("struct", "list"):
        values[part.path] = value
        return None
    named = members_by_name(value) if part.kind == "struct" else None
    if named is not None:
        members = {one.path[len(part.path) + 1 :]: one for one in part.parts}
        for name in named:
            if name not in members and name.removesuffix("_") not in members:
                return f"{part.path} has no member '{name}'; it has {', '.join(members)}"
        pairs = [(members[name if name in members else name[:-1]], named[name]) for name in named]
    elif isinstance(value, (list, tuple)) and len(value) == len(part.parts):
        pairs = list(zip(part.parts, value))
    else:
        return f"{part.path} takes a dict, a dataclass or a sequence of {len(part.parts)}"
    for inner, item in pairs:
        if (fault := _flatten(inner, item, values)) is not None:
            return fault
    return None


def _nested(part: Input, values: Values) -> Any:
    if part.kind == "list":
        return [_nested(one, values) for one in part.parts]
    if part.kind != "struct":
        return values.get(part.path)
    given = (one for one in part.parts if any(leaf.path in values for leaf in one.leaves()))
    return {one.path[len(part.path) + 1 :]: _nested(one, values) for one in given}


class Definition:
    """Without `allocates`, the caller gives the outputs too, and nothing is copied."""

    def __init__(
        self, target: Kernel | Family, mutates: Iterable[str] | None, allocates: bool
    ) -> None:
        self.target = target
        self.name = target.name
        self.allocates = allocates
        self.forms = self._forms_of(target.variants if isinstance(target, Family) else [target])
        first = self.forms[0]
        self.inputs = first.inputs
        self.outputs = [one.path for one in first.outputs] if allocates else []
        self.arrays = [one for one in first.pointers if one.path not in self.outputs]
        #: The integers that may be left out.
        self.dimensions = {
            size for one in self.arrays for size in one.dimensions if size in self.inputs
        }
        own = [one for one in first.parameters if one.path not in self.outputs]
        self.positional = [one for one in own if not allocates or one.path not in self.dimensions]
        self.by_keyword = {one.path: one for one in own}
        for parameter, one in zip(first.kernel.parameters, first.parameters):
            if one.path in self.by_keyword:
                self.by_keyword[parameter.name] = one
        self.axes = first.kernel.axes
        self.options = {word: key for key, word in first.kernel.options.items() if key != "stream"}
        self.mutated = self._mutated(mutates)
        self.read_only = frozenset(
            one.path + ".data_" * bool(one.accessor_rank)
            for one in self.arrays
            if one.writable and one.path not in self.mutated
        )

    def refusal(self, reason: str, code: str = "unsupported") -> Error:
        return Error(f"cannot make an operator of {self.name}: {reason}", code)

    def _forms_of(self, kernels: Iterable[Kernel]) -> list[Form]:
        forms: dict[object, Form] = {}
        for form in map(Form, kernels):
            known = forms.setdefault(form.kernel._loaded.selection, form)
            if form.inputs.keys() != next(iter(forms.values())).inputs.keys():
                raise self.refusal("its variants' structs have different members")
            if self.allocates and [one.dimensions for one in form.outputs] != [
                one.dimensions for one in known.outputs
            ]:
                raise self.refusal(
                    "an output's shape depends on an axis of tune(...)\n  move it to select(...)"
                )
            for one in form.inputs.values():
                if one.kind == "bytes":
                    raise self.refusal(
                        f"no framework has a type for its {one.type} {one.path}\n"
                        "  call it from a function of your own, as under torch.library.custom_op"
                    )
        return list(forms.values())

    def _mutated(self, mutates: Iterable[str] | None) -> list[str]:
        writable = [one.path for one in self.arrays if one.writable]
        if mutates is None:
            return writable
        names = [mutates] if isinstance(mutates, str) else list(mutates)
        paths = [self.by_keyword[one].path if one in self.by_keyword else one for one in names]
        for path in paths:
            if path not in writable and path not in self.outputs:
                raise self.refusal(
                    f"mutates names '{path}', which is no pointer that it can write through; "
                    f"those are: {', '.join(writable) or 'none'}",
                    "unknown_name",
                )
        return [one for one in writable if one in paths or self.inputs[one].is_output]

    def free_integers(self) -> frozenset[int | str]:
        """The positions and keywords of those that no plan depends on."""
        read: set[str] = set()
        for form in self.forms:
            read.update(names_in(size for one in form.pointers for size in one.dimensions))
            read.update(names_in(form.block + form.requirements * (len(self.forms) > 1)))
        places: list[tuple[int | str, Input]] = [*enumerate(self.positional)]
        places += self.by_keyword.items()
        return frozenset(place for place, one in places if one.path not in read)

    def _wrong_call(self, reason: str, code: str) -> Error:
        taken = ", ".join([one.path for one in self.positional])
        return Error(f"cannot call {self.name}({taken})\n  {reason}", code)

    def flatten(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Values:
        if len(args) > len(self.positional):
            reason = f"it takes {len(self.positional)} arguments, but the call has {len(args)}"
            raise self._wrong_call(reason, "argument_count")
        values: Values = {}
        given = {one.path: (one, value) for one, value in zip(self.positional, args)}
        for word, value in kwargs.items():
            if word in self.axes:
                values[word] = self._label(word, value)
            elif word in self.options:
                values[word] = value
            elif word not in self.by_keyword:
                raise self._wrong_call(f"it has no parameter '{word}'", "unknown_name")
            elif self.by_keyword[word].path in given:
                raise self._wrong_call(f"{word} is given twice", "argument_count")
            else:
                given[self.by_keyword[word].path] = self.by_keyword[word], value
        for one in self.positional:
            if one.path not in given and one.path not in self.dimensions and not one.parts:
                raise self._wrong_call(f"{one.path} is missing", "argument_count")
        for one, value in given.values():
            if (fault := _flatten(one, value, values)) is not None:
                raise self._wrong_call(fault, "argument_type")
        for path in self.outputs:
            if path in values:
                raise self._wrong_call(f"{path} is an output; leave it out", "argument_count")
        return values

    def _label(self, word: str, value: object) -> str | None:
        if value is None or isinstance(value, str):
            return value
        if isinstance(value, int):
            return str(value).lower()
        labels = self.target._dtype_labels if isinstance(self.target, Family) else {}
        return labels[self.axes[word]].get(name_of_dtype(value) or "", str(value))

    def named_forms(self, values: Values) -> list[Form]:
        """Those that the call's values along the axes allow."""
        forms = self.forms
        for word in self.axes:
            if values.get(word) is not None:
                forms = [one for one in forms if values[word] in one.selection[word]]
            if not forms:
                known = ", ".join(dict.fromkeys(one.selection[word][0] for one in self.forms))
                raise self._wrong_call(
                    f"no variant has {word} = {values[word]}; it has {known}", "no_variant"
                )
        return forms

    def _bind(self, values: Values, device: int) -> Binding:
        """Where no form fits it takes the first, and the launch then says what is wrong."""
        bindings = [Binding(form, values, device) for form in self.named_forms(values)]
        if len(bindings) == 1:
            return bindings[0]
        # An array's own dtype counts for more than one that only stands for the elements.
        typed = [one for one in bindings if all(dtype_of(a) == p.dtype for p, a in one.arrays)]
        typed = typed or [
            one for one in bindings if all(dtype_of(a) in p.dtypes for p, a in one.arrays)
        ]
        fitting = [one for one in typed if one.fits()] if len(typed) > 1 else typed
        for word in self.axes:
            labels = dict.fromkeys(one.form.selection[word][0] for one in fitting)
            if len(labels) > 1:
                raise self._wrong_call(
                    f"the arguments do not tell which {word} is meant; name one of "
                    f"{', '.join(labels)}, as in {word}={next(iter(labels))!r}",
                    "ambiguous_variant",
                )
        return (fitting or typed or bindings)[0]

    def plan(self, values: Values, memory: Memory) -> Plan:
        binding = self._bind(values, memory.device_of(self.arrays_in(values)))
        binding.require_agreement()
        alike = [array for one, array in binding.arrays if one.order == "without_gaps"]
        shared = memory.order_of(alike[0]) if alike else None
        if shared and any(tuple(one.shape) != tuple(alike[0].shape) for one in alike):
            shared = None

        def order_for(pointer: Input) -> Order:
            if pointer.order == "channels_last":
                return (0, *range(2, len(pointer.dimensions)), 1)
            return shared if pointer.order == "without_gaps" else None

        orders = {one.path: order_for(one) for one, _ in binding.arrays if one.order != "strided"}
        outputs = [binding.output(one, order_for(one)) for one in binding.form.outputs]
        return Plan(binding, orders, outputs)

    def arrays_in(self, values: Values) -> list[Any]:
        return [values[one.path] for one in self.arrays if values.get(one.path) is not None]

    def further_keywords(self, values: Values, plan: Plan | None) -> Values:
        """Those of a launch that are no parameters."""
        keywords = {word: values.get(word) for word in (*self.options, *self.axes)}
        if plan:
            keywords.update({word: one[0] for word, one in plan.binding.form.selection.items()})
        keywords[READ_ONLY] = self.read_only or None
        return {word: value for word, value in keywords.items() if value is not None}

    def launch_keywords(self, values: Values, plan: Plan | None = None) -> Values:
        """The dimensions are left out, so that the launch holds every array to them exactly."""
        own = {
            path: one for path, one in values.items() if not plan or path not in plan.binding.found
        }
        keywords = {one.path: _nested(one, own) for one in self.forms[0].parameters}
        return {**keywords, **self.further_keywords(values, plan)}

    def run(self, values: Values, allocator: Allocator) -> tuple[list[Any], Plan | None]:
        """Gives the outputs, and the plan unless the call needed a copy."""
        if not self.allocates:
            self.target(**self.launch_keywords(values))
            return [], None
        plan = self.plan(values, allocator)
        ready = dict(values)
        for path, order in plan.orders.items():
            alignment = plan.binding.form.inputs[path].alignment
            ready[path] = allocator.conform(values[path], order, alignment)
        outputs = [allocator.allocate(one, self.arrays_in(values)) for one in plan.outputs]
        self.target(**self.launch_keywords({**ready, **dict(zip(self.outputs, outputs))}, plan))
        copied = [path for path in plan.orders if ready[path] is not values[path]]
        for path in copied:
            if path in self.mutated:
                values[path][...] = ready[path]
        return outputs, None if copied else plan
