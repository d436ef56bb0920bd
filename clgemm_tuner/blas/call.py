"""Checks one call and expresses it as a problem. Nothing here touches the device's memory."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from pyopencl.array import Array

from clgemm_tuner import catalog
from clgemm_tuner.blas.operands import common_queue, dtypes_of, read_scalars, view_of
from clgemm_tuner.blas.operation import Layout, Operation
from clgemm_tuner.blas.overlap import refuse_overlap
from clgemm_tuner.first_call.stand_ins import Extent
from clgemm_tuner.first_call.tuning_dispatch import TuningDispatch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.view import View
from clgemm_tuner.runtime.bound_plan import Signature
from clgemm_tuner.runtime.dispatch import Dispatch
from clgemm_tuner.runtime.ordering import Access

Order = Literal["C", "F"]


class Call:
    """A valid call. The constructor raises ValueError or TypeError for an invalid one.

    If the outputs are None, the call will make new arrays for them. `copied` names the operands
    that the kernels cannot use as they are, each with the memory order of its copy.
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
        self.output_dtype = declared.outputs[-1].dtype(self._element)
        self.scalars = read_scalars(operation.scalars, scalars, self._element.is_complex)
        by_name = dict(zip(operation.scalars, self.scalars, strict=True))
        self._is_alpha_zero = by_name.get("alpha") == 0
        self.reads_output = declared.reads_output(by_name.get("beta"))
        # An output that could have been left out must agree with the inputs, and decides no size.
        shapes = {
            name: tuple(map(int, array.shape))
            for name, array in named.items()
            if not (operation.can_make_output and name in self.outputs)
        }
        sizes, self.shape = operation.match(shapes, *options)
        self.queue = common_queue(named, queue)
        self._check_outputs()
        if mistake := operation.wrong_value(named):
            raise ValueError(mistake)

        self.copied: dict[str, Order] = {}
        views = {name: self._view(name, one) for name, one in named.items()}
        matrices = (
            x for name, x in named.items() if x.ndim > 1 and not declared.operands[name].broadcast
        )
        is_fortran = all(_order(one) == "F" for one in matrices)
        self.order = "F" if is_fortran and not declared.outputs[-1].contiguous else "C"
        views = dict.fromkeys(self.outputs, View.dense(self.shape, self.order)) | views
        self.layout = layout = operation.lay_out(views, sizes, *options)
        is_skipped = self._is_alpha_zero and declared.skipped_without_alpha
        self.launches = 0 not in self.shape and not is_skipped

        terms = self._in_kernel_terms(layout)
        self.problem = terms[0]
        extents = [self._extent(name, views[name]) for name in operation.operands]
        self.accesses = [
            Access(one.start * one.dtype.itemsize, one.end * one.dtype.itemsize, one.is_written)
            for one in extents
        ]
        is_whole = self.launches and all(layout.sizes.values()) and not self._is_alpha_zero
        equivalents = [Dispatch(self.queue, *self._in_kernel_terms(x)) for x in layout.equivalents]
        self.dispatch = TuningDispatch(self.queue, *terms, equivalents, extents if is_whole else [])

    def _in_kernel_terms(
        self, layout: Layout
    ) -> tuple[Problem, dict[str, int], Mapping[str, str], Signature]:
        """Return the problem, the kernels' arguments, the implied options and the signature."""
        routine, implied = catalog.routine(layout.routine), self.operation.implied_options
        sizes = {name: size or 1 for name, size in layout.sizes.items()}  # no problem is empty
        problem = routine.make_problem(
            sizes, self._element, {**layout.options, **self._type_options}
        )
        interface = routine.interface(problem.options | implied)
        values = interface.kernel_values(layout.sizes) | dict(layout.extra_sizes)
        for name in routine.key_only_sizes:
            del values[name]
        if self._is_alpha_zero and interface.zeroed_without_alpha:
            values[interface.zeroed_without_alpha] = 0
        for name, view in layout.views.items():
            called = layout.renamed.get(name, name)
            values |= view.layout_values(called)
            values[f"{called}_conjugate"] = int(name in layout.conjugated)
        buffers = [layout.renamed.get(name, name) for name in self.operation.operands]
        return problem, values, implied, Signature(buffers, self.operation.scalars)

    def _extent(self, name: str, view: View) -> Extent:
        is_output = name in self.outputs
        dtype = self.output_dtype if is_output else self.operands[name].dtype
        is_read = self.reads_output or not is_output
        called = self.layout.renamed.get(name, name)
        return Extent(called, dtype, view.start, view.end, is_read, is_output)

    def _check_outputs(self) -> None:
        last = self.outputs[-1]
        if last not in self.operands:
            if self.reads_output:
                raise ValueError(f"beta is not 0, so there must be a {last} to scale; pass {last}")
            return
        for name in self.outputs:
            output = self.operands[name]
            if output.shape != self.shape:
                raise ValueError(
                    f"{name} has the shape {output.shape}, but the result has {self.shape}"
                )
            if isinstance(output, np.ndarray) and not output.flags.writeable:
                raise ValueError(f"{name} is read-only; pass an array that can be written")
            if View(output.shape, output.strides).repeats_elements:
                raise ValueError(
                    f"the strides of {name} put several elements in one place; pass a copy"
                )
        refuse_overlap(self.operation, list(self.operands.values()))

    def _view(self, name: str, array: Any) -> View:
        """Return the view that the kernels will get: the array's own, or that of a dense copy."""
        if isinstance(array, Array) and self.operation.can_address(
            name, view := view_of(name, array)
        ):
            return view
        if array.nbytes > (limit := self.queue.device.max_mem_alloc_size):
            raise ValueError(
                f"{name} has {array.nbytes:,} bytes, but the largest buffer of "
                f"{self.queue.device.name} has {limit:,} bytes; split the call"
            )
        self.copied[name] = (
            "C" if self.operation.declared.operands[name].contiguous else _order(array)
        )
        return View.dense(tuple(map(int, array.shape)), self.copied[name])


def _order(array: Any) -> Order:
    """Return the array's memory order. A batch is always C, which keeps each matrix together."""
    is_fortran = array.ndim == 2 and array.flags.f_contiguous and not array.flags.c_contiguous
    return "F" if is_fortran else "C"
