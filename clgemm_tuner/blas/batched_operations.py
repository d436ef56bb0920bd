"""The operations on batches that have an offset and scalars for each item.

The routines read those from arrays on the device. `run` builds the arrays from the caller's views
and numbers, and then launches the routine as any other is launched.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from pyopencl.array import Array

from clgemm_tuner.blas.batches import Batch
from clgemm_tuner.blas.launcher import Events, launcher
from clgemm_tuner.blas.operands import common_element
from clgemm_tuner.blas.operation import Dtypes, Layout, Operation, Views, op, read_letter
from clgemm_tuner.blas.small_arrays import numbers_as_array, queue_for, uploaded
from clgemm_tuner.blas.vector_operations import implied_types, shared_type
from clgemm_tuner.model.element import Element, vector_element
from clgemm_tuner.model.interface import ArrayShape, Interface
from clgemm_tuner.model.problem import Options
from clgemm_tuner.model.view import View


class _BatchItems(NamedTuple):
    """The only option of a launch: what the operands' own shapes do not say."""

    views: tuple[View, ...]  # of one item of each batch
    letters: tuple[str, ...]
    sizes: tuple[tuple[str, int], ...]


class _BatchedOperation(Operation):
    def __init__(self, name: str, routine: str) -> None:
        super().__init__(name, routine, can_make_output=False)
        specs = self.declared.operands
        self.batched = [name for name in specs if f"{name}_offsets" in specs]

    @abstractmethod
    def lay_out_items(
        self, views: Views, sizes: Mapping[str, int], letters: Sequence[str]
    ) -> Layout:
        """Return the call as a problem. A batch's view has the shape of one item."""

    def run(
        self,
        operands: Sequence[Any],
        scalars: Mapping[str, Any],
        letters: Sequence[Any],
        queue: Any,
        wait_for: Events,
    ) -> Any:
        """Check and launch a call, and return its output. That may be None if there is a beta."""
        given, last = dict(zip(self.batched, operands, strict=True)), self.batched[-1]
        if given[last] is None and "beta" in scalars:
            del given[last]
        rank = self.declared.operands[last].rank
        batches = {name: Batch(name, one, rank) for name, one in given.items()}
        element = self.element({name: one.dtype for name, one in batches.items()})
        arrays = {name: one.first for name, one in batches.items()}
        own_queue = queue_for(queue, **arrays, **scalars)
        tables = {name: _read_scalars(name, one, element) for name, one in scalars.items()}
        count = _common_count(batches, tables)
        sizes, shape = self._match_items(batches, letters)
        if last not in batches:
            if (is_on_device := isinstance(tables["beta"], Array)) or tables["beta"].any():
                cause = "is on the device" if is_on_device else "is not 0"
                raise ValueError(f"beta {cause}, so there must be a {last} to scale; pass {last}")
            if any(one.is_on_device for one in batches.values()):
                new: Any = Array(own_queue, (count, *shape), element.output)
            else:
                new = np.zeros((count, *shape), element.output)
            batches[last] = Batch(last, new, rank)
        *inputs, output = batches.values()
        if len(output.offsets) != count:
            raise ValueError(f"{last} is a single item, but the call has {count}; give a batch")
        output.require_writable(inputs, tables)

        passed = {f"{name}s": _for_each(own_queue, one, count) for name, one in tables.items()}
        for name, batch in batches.items():
            passed[name], offsets = batch.upload(own_queue)
            passed[f"{name}_offsets"] = _for_each(own_queue, offsets, count)
        items = _BatchItems(
            tuple(one.item for one in batches.values()),
            tuple(read_letter(*pair) for pair in zip(self.options, letters, strict=True)),
            tuple((sizes | {"batch": count}).items()),
        )
        *others, ends = (passed[name] for name in self.operands)
        launcher(self).launch(tuple(others), (ends,), (), (items,), queue, wait_for)
        return output.finish(ends)

    def _match_items(
        self, batches: Mapping[str, Batch], letters: Sequence[Any]
    ) -> tuple[dict[str, int], ArrayShape]:
        specs = super().interface(*letters).operands
        shapes = {name: one.item.shape for name, one in batches.items()}
        return Interface(*(specs[name] for name in self.batched)).match(shapes)

    def interface(self, *options: Any) -> Interface:
        return self.declared

    def match(
        self, shapes: Mapping[str, ArrayShape], *options: Any
    ) -> tuple[dict[str, int], ArrayShape]:
        return dict(options[0].sizes), shapes[self.batched[-1]]

    def lay_out(self, views: Views, sizes: Mapping[str, int], *options: Any) -> Layout:
        items = zip(self.batched, options[0].views, strict=True)
        placed = {name: item._replace(offset=views[name].offset) for name, item in items}
        return self.lay_out_items({**views, **placed}, sizes, options[0].letters)


class AxpyBatchedOperation(_BatchedOperation):
    def __init__(self) -> None:
        super().__init__("axpy_batched", "xaxpybatched")

    def element(self, dtypes: Dtypes, *options: Any) -> Element:
        name = shared_type({name: dtypes[name] for name in self.batched})
        return vector_element(name, name)

    def implied_for(self, element: Element) -> Options:
        return implied_types(element)

    def lay_out_items(
        self, views: Views, sizes: Mapping[str, int], letters: Sequence[str]
    ) -> Layout:
        return Layout(self.routine.name, sizes, {}, views)


class GemmBatchedOperation(_BatchedOperation):
    def __init__(self) -> None:
        super().__init__("gemm_batched", "xgemmbatched")

    def element(self, dtypes: Dtypes, *options: Any) -> Element:
        matrices = {name: dtype for name, dtype in dtypes.items() if name in self.batched}
        return common_element(matrices, self.declared.operands, self.routine.types)

    def lay_out_items(
        self, views: Views, sizes: Mapping[str, int], letters: Sequence[str]
    ) -> Layout:
        """Follow the memory order of each operand. A row-major C is computed as Cᵀ = Bᵀ Aᵀ."""
        given = dict(zip("ab", letters, strict=True))
        passed, renamed = {name: op(x, given.get(name, "N")) for name, x in views.items()}, {}
        if views["c"].is_by_rows:
            passed |= {name: passed[name].transposed for name in "abc"}
            sizes = {**sizes, "m": sizes["n"], "n": sizes["m"]}
            renamed = {"a": "b", "b": "a", "a_offsets": "b_offsets", "b_offsets": "a_offsets"}
        options = {}
        for name, letter in given.items():
            if passed[name].is_by_rows:
                passed[name] = passed[name].transposed
                options[f"trans_{renamed.get(name, name)}"] = "C" if letter == "C" else "T"
        conjugated = "".join(name for name, letter in given.items() if letter == "C")
        return Layout(self.routine.name, sizes, options, passed, renamed, conjugated)


def _read_scalars(name: str, given: Any, element: Element) -> Any:
    """Return one scalar or a vector of them, as a NumPy or device array of the scalars' type."""
    array = given if isinstance(given, Array) else numbers_as_array(name, given, element.computed)
    if array.dtype != element.computed:
        raise TypeError(f"{name} is {array.dtype}; give {element.computed}")
    if array.ndim > 1:
        raise ValueError(f"{name} has the shape {array.shape}; give a number or a vector")
    return array


def _common_count(batches: Mapping[str, Batch], scalars: Mapping[str, Any]) -> int:
    """Return the number of items in the call, or raise ValueError."""
    counts = {name: len(one.offsets) for name, one in batches.items() if not one.is_single}
    counts |= {name: int(one.size) for name, one in scalars.items() if one.ndim}
    first = next(iter(counts), "")
    for name, count in counts.items():
        if count != counts[first]:
            raise ValueError(
                f"{first} has {counts[first]} items and {name} has {count}; they do not match"
            )
    return counts.get(first, 1)


def _for_each(queue: Any, values: Any, count: int) -> Array:
    """Return a device vector with a value for each item, from such a vector or from one value."""
    if not isinstance(values, Array):
        return uploaded(queue, np.broadcast_to(values, (count,)))
    if values.ndim:
        return values
    place = {"data": values.base_data, "offset": values.offset, "events": values.events}
    return Array(queue, (count,), values.dtype, strides=(0,), **place)
