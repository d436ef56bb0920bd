"""One call, checked and laid out. Nothing here touches the device's memory."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pyopencl.array import Array

from clgemm_tuner import catalog
from clgemm_tuner.blas.operands import common_queue, dtypes_of, read_factors, view_of
from clgemm_tuner.blas.operation import Operation
from clgemm_tuner.blas.overlap import refuse_overlap
from clgemm_tuner.first_call.stand_ins import Extent
from clgemm_tuner.first_call.tuning_dispatch import TuningDispatch
from clgemm_tuner.model.view import View
from clgemm_tuner.runtime.bound_plan import Signature

Order = Literal["C", "F"]


class Call:
    """Raises ValueError or TypeError if it is wrong. An output of None is to be made.

    `copied` names the operands that kernels cannot take as they are, with their copies' orders.
    """

    def __init__(
        self,
        operation: Operation,
        operands: Sequence[Any],
        factors: Sequence[Any],
        options: Sequence[Any],
        queue: Any,
    ) -> None:
        self.operation = operation
        self.operands = named = dict(zip(operation.operands, operands, strict=True))
        self.outputs = operation.output_names
        if operands[-1] is None and operation.can_make_output:
            for name in self.outputs:
                del named[name]
        self.element = operation.element(dtypes := dtypes_of(named), *options)
        self.factors = read_factors(operation.factors, factors, self.element.is_complex)
        self.reads_output = any(self.factors[1:]) if self.factors[1:] else operation.reads_output
        shapes = {name: tuple(map(int, one.shape)) for name, one in named.items()}
        self.shape = operation.output_shape(shapes, *options)
        self.queue = common_queue(named, queue)
        self._check_outputs()
        if fault := operation.wrong_value(named):
            raise ValueError(fault)

        self.copied: dict[str, Order] = {}
        views = {name: self._view(name, one) for name, one in named.items()}
        matrices = [
            x for name, x in named.items() if x.ndim > 1 and name not in operation.broadcast
        ]
        self.order = "F" if all(_order(one) == "F" for one in matrices) else "C"
        views = dict.fromkeys(self.outputs, View.dense(self.shape, self.order)) | views
        self.layout = layout = operation.lay_out(views, self.factors[:1] == (0,), *options)
        self.launches = 0 not in self.shape and not layout.changes_nothing

        routine = catalog.routine(layout.routine)
        sizes = {flag.name for flag in routine.problem_flags if flag.most}  # no problem is empty
        flags = {x: value or 1 if x in sizes else value for x, value in layout.flags.items()}
        flags |= self.element.options | operation.type_flags(dtypes)
        self.problem = routine.read_problem(flags)
        values = dict(layout.sizes)
        for name, view in layout.views.items():
            called = layout.renamed.get(name, name)
            values |= view.places(called) | {f"{called}_conjugate": int(name in layout.conjugated)}
        buffers = [layout.renamed.get(name, name) for name in operation.operands]
        signature = Signature(buffers, operation.factors)
        is_whole = self.launches and all(layout.sizes.values()) and self.factors[:1] != (0,)
        extents = [self._extent(name, views[name]) for name in operation.operands if is_whole]
        self.dispatch = TuningDispatch(
            self.queue, self.problem, values, layout.form, signature, extents
        )

    def _extent(self, name: str, view: View) -> Extent:
        is_output = name in self.outputs
        dtype = (
            self.operation.output_dtype(self.element) if is_output else self.operands[name].dtype
        )
        is_read = self.reads_output or not is_output
        called = self.layout.renamed.get(name, name)
        return Extent(called, dtype, view.start, view.end, is_read, is_output)

    def _check_outputs(self) -> None:
        last = self.outputs[-1]
        if last not in self.operands:
            if self.reads_output:
                raise ValueError(f"beta is not 0, so there must be a {last} to scale; pass {last}")
            return
        if (given := self.operands[last].shape) != self.shape:
            raise ValueError(f"{last} has the shape {given}, but the result has {self.shape}")
        for name in self.outputs:
            output = self.operands[name]
            if isinstance(output, np.ndarray) and not output.flags.writeable:
                raise ValueError(f"{name} is read-only; pass an array that can be written")
            if View(output.shape, output.strides).repeats_elements:
                raise ValueError(
                    f"the strides of {name} put several elements in one place; pass a copy"
                )
        refuse_overlap(self.operation, list(self.operands.values()))

    def _view(self, name: str, array: Any) -> View:
        if isinstance(array, Array) and self.operation.can_address(view := view_of(name, array)):
            return view
        if array.nbytes > (limit := self.queue.device.max_mem_alloc_size):
            raise ValueError(
                f"{name} has {array.nbytes:,} bytes, over the largest buffer of "
                f"{self.queue.device.name}, {limit:,} bytes; split the call"
            )
        self.copied[name] = _order(array)
        return View.dense(tuple(map(int, array.shape)), self.copied[name])


def _order(array: Any) -> Order:
    """A batch is always in C order, which keeps each matrix together."""
    is_fortran = array.ndim == 2 and array.flags.f_contiguous and not array.flags.c_contiguous
    return "F" if is_fortran else "C"
