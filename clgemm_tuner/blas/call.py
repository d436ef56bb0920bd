"""Checks one call and expresses it as a problem. Nothing here touches the device's memory."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from pyopencl.array import Array

from clgemm_tuner import catalog
from clgemm_tuner.blas.axes import BatchAxes, Repeats, as_vectors
from clgemm_tuner.blas.operands import common_queue, dtypes_of, read_scalar, view_of
from clgemm_tuner.blas.operation import Layout, Operation, Views
from clgemm_tuner.blas.overlap import refuse_overlap
from clgemm_tuner.first_call.stand_ins import Extent
from clgemm_tuner.first_call.tuning_dispatch import TuningDispatch
from clgemm_tuner.model.device_scalars import DeviceScalar
from clgemm_tuner.model.interface import BATCH, ArrayShape
from clgemm_tuner.model.number_type import type_name
from clgemm_tuner.model.problem import Options, Problem
from clgemm_tuner.model.storage import GENERAL
from clgemm_tuner.model.view import View
from clgemm_tuner.runtime.bound_plan import Signature
from clgemm_tuner.runtime.dispatch import Dispatch
from clgemm_tuner.runtime.ordering import Access

Order = Literal["C", "F"]
# Beyond this many repeats, the operands are copied to one regular batch, if a copy of each repeat's
# share is so small that it takes less time than a launch.
_MANY_REPEATS, _CHEAP_COPY_BYTES = 256, 1 << 18


class DenseCopy(NamedTuple):
    """The dense array to which an operand is copied, and perhaps broadcast."""

    shape: ArrayShape
    order: Order


class Call:
    """A valid call. The constructor raises ValueError or TypeError for an invalid one.

    If the outputs are None, `new_outputs` has the shapes and types of the arrays to make. `copied`
    names the operands that the kernels cannot use as they are. `array_names` has the inputs, the
    scalars that are on the device, and then the outputs.

    If alpha is on the device, `dispatch` may run only if it is not 0. `without_alpha` then runs
    only if it is, unless such a call does nothing.
    """

    def __init__(
        self,
        operation: Operation,
        operands: Sequence[Any],
        scalars: Sequence[Any],
        options: Sequence[Any],
        queue: Any,
    ) -> None:
        self.operation, self.outputs, declared = operation, operation.outputs, operation.declared
        self.operands = named = dict(zip(operation.operands, operands, strict=True))
        if operands[-1] is None and operation.can_make_output:
            for name in self.outputs:
                del named[name]
        self._element = operation.element(dtypes := dtypes_of(named), *options)
        self._type_options = operation.type_options(dtypes)
        self._read_scalars(scalars)
        inputs = operation.operands[: -len(self.outputs)]
        self.array_names = (*inputs, *self.device_scalars, *self.outputs)
        self._arrays = {**named, **self.device_scalars}
        # An output that could have been left out must agree with the inputs, and decides no size.
        shapes = {
            name: tuple(map(int, array.shape))
            for name, array in named.items()
            if not (operation.can_make_output and name in self.outputs)
        }
        sizes, self.shape = operation.match(shapes, *options)
        self._interface = operation.interface(*options)
        self.queue = common_queue(self._arrays, queue)
        self._check_outputs(sizes)
        self.partly_written = [x.name for x in self._interface.outputs if x.storage != GENERAL]
        if mistake := operation.wrong_value(named):
            raise ValueError(mistake)

        whole = self._choose_views()
        views, self.repeats = operation.as_declared(whole), Repeats()
        if len(views[self.outputs[-1]].shape) > self._interface.outputs[-1].rank + 1:
            whole = {**whole, **self._regular_copies(BatchAxes(self._interface, views))}
            batch = BatchAxes(self._interface, operation.as_declared(whole))
            views, sizes[BATCH.name], self.repeats = batch.views, batch.length, batch.repeats
        self.layout = operation.lay_out(views, sizes, *options)
        is_skipped = self._is_alpha_zero and declared.skipped_without_alpha
        self.launches = 0 not in self.shape and not is_skipped

        places = {name: view_of(name, scalar) for name, scalar in self.device_scalars.items()}
        self.accesses = [
            Access(one.start * one.dtype.itemsize, one.end * one.dtype.itemsize, one.is_written)
            for one in self._extents({**whole, **places})
        ]
        self.dispatch = self._dispatch(self._is_alpha_zero, self._extents({**views, **places}))
        self.problem, self.without_alpha = self.dispatch.problem, None
        if "alpha" in self.device_scalars and declared.zeroed_without_alpha:
            self.without_alpha = self._dispatch(True, [])

    def _read_scalars(self, given: Sequence[Any]) -> None:
        operation, real = self.operation, self.operation.declared.real_scalars
        named = zip(operation.scalars, operation.scalar_keywords, given, strict=True)
        scalars = {x: read_scalar(word, one, self._element, x in real) for x, word, one in named}
        self.scalars = tuple(scalars.values())
        self.device_scalars = {name: x for name, x in scalars.items() if isinstance(x, Array)}
        known = scalars | dict.fromkeys(self.device_scalars, 1)  # these count as not 0
        self._is_alpha_zero = known.get("alpha") == 0
        self.reads_output = operation.declared.reads_output(known.get("beta"))

    def _check_outputs(self, sizes: Mapping[str, int]) -> None:
        specs, last = self._interface.outputs, self._interface.outputs[-1]
        shapes = {
            x.name: self.shape
            if x.shape == last.shape
            else self._interface.array_shapes(sizes)[x.name]
            for x in specs
        }
        self.new_outputs: dict[str, tuple[ArrayShape, np.dtype[Any]]] = {}
        if last.name not in self.operands:
            if self.reads_output:
                cause = "is on the device" if "beta" in self.device_scalars else "is not 0"
                raise ValueError(
                    f"beta {cause}, so there must be a {last.name} to scale; pass {last.name}"
                )
            self.new_outputs = {x.name: (shapes[x.name], x.dtype(self._element)) for x in specs}
            return
        for name, shape in shapes.items():
            output = self.operands[name]
            if output.shape != shape:
                raise ValueError(f"{name} has the shape {output.shape}, but the result has {shape}")
            if isinstance(output, np.ndarray) and not output.flags.writeable:
                raise ValueError(f"{name} is read-only; pass an array that can be written")
            if View(output.shape, output.strides).repeats_elements:
                raise ValueError(
                    f"the strides of {name} put several elements in one place; pass a copy"
                )
        refuse_overlap(self.operation, {name: self._arrays[name] for name in self.array_names})

    def _choose_views(self) -> Views:
        """Return what the kernels get of each operand: its own view, or that of a dense copy."""
        self.copied: dict[str, DenseCopy] = {}
        declared = self.operation.declared
        views = {name: self._view(name, one) for name, one in self.operands.items()}
        matrices = (
            array
            for name, array in self.operands.items()
            if array.ndim > 1 and not declared.operands[name].broadcast
        )
        is_fortran = all(_order(one) == "F" for one in matrices) and len(self.shape) <= 2
        self.order: Order = "F" if is_fortran and not declared.outputs[-1].contiguous else "C"
        views |= self._new_views()
        if all(len(views[name].shape) == 1 for name in declared.vectors):
            return views
        is_index = declared.outputs[-1].dtype(self._element).kind == "i"
        if vectors := as_vectors(views, declared.vectors, in_c_order=is_index):
            return vectors
        self.order = "C"
        for name in self.operands.keys() & declared.vectors:
            if not as_vectors(views, [name], in_c_order=True):
                views[name] = self._view_of_copy(name, "C")
        vectors = as_vectors(views | self._new_views(), declared.vectors, in_c_order=True)
        assert vectors
        return vectors

    def _regular_copies(self, batch: BatchAxes) -> Views:
        """Return the views of copies with which one launch covers the batch, if that is faster."""
        if batch.repeat_count <= _MANY_REPEATS:
            return {}
        shapes, size = {}, 0
        for name in batch.irregular:
            array, spec = self.operands[name], self._interface.operands[name]
            shapes[name] = (
                self.shape if spec.is_output else (*batch.shape, *array.shape[-spec.rank :])
            )
            size += math.prod(shapes[name]) * array.dtype.itemsize
        if size > min(batch.repeat_count * _CHEAP_COPY_BYTES, self.queue.device.max_mem_alloc_size):
            return {}
        self.copied |= {name: DenseCopy(shape, "C") for name, shape in shapes.items()}
        return {name: View.dense(shape, "C") for name, shape in shapes.items()}

    def _new_views(self) -> dict[str, View]:
        return {x: View.dense(shape, self.order) for x, (shape, _) in self.new_outputs.items()}

    def _view(self, name: str, array: Any) -> View:
        if isinstance(array, Array) and self.operation.can_address(
            name, view := view_of(name, array)
        ):
            return view
        is_contiguous = self.operation.declared.operands[name].contiguous
        return self._view_of_copy(name, "C" if is_contiguous else _order(array))

    def _view_of_copy(self, name: str, order: Order) -> View:
        array, device = self.operands[name], self.queue.device
        if array.nbytes > (limit := device.max_mem_alloc_size):
            raise ValueError(
                f"{name} has {array.nbytes:,} bytes, but the largest buffer of "
                f"{device.name} has {limit:,} bytes; split the call"
            )
        self.copied[name] = DenseCopy(tuple(map(int, array.shape)), order)
        return View.dense(*self.copied[name])

    def _extents(self, views: Views) -> list[Extent]:
        specs = self._interface.operands
        dtypes = {name: array.dtype for name, array in self._arrays.items()}
        dtypes |= {name: dtype for name, (_, dtype) in self.new_outputs.items()}
        return [
            Extent(
                self._kernel_name(name, self.layout),
                dtypes[name],
                views[name].start,
                views[name].end,
                is_read=self.reads_output or name not in self.outputs,
                is_written=name in self.outputs,
                is_triangular=name in specs and specs[name].storage.structure == "triangular",
            )
            for name in self.array_names
        ]

    def _kernel_name(self, name: str, layout: Layout) -> str:
        return layout.renamed.get(name) or self.operation.routine_names.get(name, name)

    def _dispatch(self, is_alpha_zero: bool, extents: Sequence[Extent]) -> TuningDispatch:
        layout, equivalents = self.layout, []
        for other in layout.equivalents:
            terms = self._in_kernel_terms(other, is_alpha_zero)
            equivalents.append(Dispatch(self.queue, *terms, repeats=self._repeats_in(other)))
        terms, repeats = self._in_kernel_terms(layout, is_alpha_zero), self._repeats_in(layout)
        bands = [size.name for size in catalog.routine(layout.routine).sizes if not size.minimum]
        has_work = all(size or name in bands for name, size in layout.sizes.items())
        is_whole = self.launches and has_work and not is_alpha_zero
        return TuningDispatch(self.queue, *terms, equivalents, repeats, extents if is_whole else [])

    def _repeats_in(self, layout: Layout) -> Repeats:
        return [{self._kernel_name(x, layout): one[x] for x in one} for one in self.repeats]

    def _in_kernel_terms(
        self, layout: Layout, is_alpha_zero: bool
    ) -> tuple[Problem, dict[str, int], Options, Signature]:
        """Return the problem, the kernels' arguments, the implied options and the signature."""
        routine = catalog.routine(layout.routine)
        implied = self.operation.implied_for(self._element)
        sizes = {name: size or 1 for name, size in layout.sizes.items()}  # no problem is empty
        element = self._element.swapped if layout.renamed.get("a") == "b" else self._element
        problem = routine.make_problem(sizes, element, {**layout.options, **self._type_options})
        interface = routine.interface({**problem.options, **implied})
        values = interface.kernel_values(layout.sizes) | dict(layout.extra_sizes)
        for name in routine.key_only_sizes:
            del values[name]
        if is_alpha_zero and interface.zeroed_without_alpha:
            values[interface.zeroed_without_alpha] = 0
        for name, view in layout.views.items():
            called = self._kernel_name(name, layout)
            values |= view.layout_values(called)
            values[f"{called}_conjugate"] = int(name in layout.conjugated)
        needs_alpha = interface.zeroed_without_alpha or interface.skipped_without_alpha
        guards = {"alpha": is_alpha_zero} if needs_alpha else {}
        on_device = [
            DeviceScalar(name, type_name(scalar.dtype), int(scalar.offset), guards.get(name))
            for name, scalar in self.device_scalars.items()
        ]
        buffers = [self._kernel_name(name, layout) for name in self.array_names]
        return problem, values, implied, Signature(buffers, self.operation.scalars, on_device)


def _order(array: Any) -> Order:
    """Return the array's memory order. A batch is always C, which keeps each matrix together."""
    is_fortran = array.ndim == 2 and array.flags.f_contiguous and not array.flags.c_contiguous
    return "F" if is_fortran else "C"
