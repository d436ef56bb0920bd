"""Any routine, type, sizes, strides and stored configuration give NumPy's result."""

import itertools

import numpy as np
import pytest
from blas_reference import REFERENCES, assert_agrees, expected_of, integers
from blas_support import drawn, portable_variants, require_precision, store
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pyopencl.array import to_device

from clgemm_tuner import blas
from clgemm_tuner.blas.call import Call
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.view import View

SLICES = st.sampled_from([(0, 1), (0, 1), (3, 1), (1, 2), (0, -1)])  # start and step
SIZE = st.sampled_from([1, 2, 7, 40, 67, 128])


@st.composite
def host_view(draw, shape, dtype):
    """A whole array, and the index that makes it a view of this shape."""
    slices = [draw(SLICES) for _ in shape]
    extents = [first + size * abs(step) for size, (first, step) in zip(shape, slices, strict=True)]
    index = tuple(slice(first if step > 0 else None, None, step) for first, step in slices)
    whole = integers(extents, dtype, draw(st.integers(0, 9)))
    return np.asarray(whole, order=draw(st.sampled_from("CF"))), index


def draws(kind, count):
    precisions = itertools.cycle(ELEMENTS)
    marks = [pytest.mark.gpu] if kind == "gpu" else []
    names = [name for name in REFERENCES for _ in range(count)]
    return [pytest.param(kind, x, next(precisions), i, marks=marks) for i, x in enumerate(names)]


@pytest.fixture
def random_entries(attached, monkeypatch):
    """Stores a configuration, drawn with the seed, for each problem as a call arrives at it."""

    def use(precision, seed):
        lay_out = Call.__init__

        def and_store(call, *arguments):
            lay_out(call, *arguments)
            name = call.problem.routine
            variants = portable_variants(name)
            candidate = drawn(
                attached.device, name, variants[seed % len(variants)], precision, seed
            )
            store(attached.device, call.problem, candidate)
            assert call.dispatch.answer().candidate == candidate

        monkeypatch.setattr(Call, "__init__", and_store)

    return use


@pytest.mark.parametrize(
    ("attached", "name", "precision", "seed"),
    draws("cpu", 2) + draws("gpu", 5),
    indirect=["attached"],
)
def test_any_call(queue, attached, random_entries, name, precision, seed):
    require_precision(attached.device, precision)
    random_entries(precision, seed)
    reference, element, routine = REFERENCES[name], ELEMENTS[precision], getattr(blas, name)
    factors = [0, 1, -2.0, np.float32(0.5), *[1 - 2j] * element.is_complex]

    # PoCL takes seconds over each of the eight kernels of a GPU's GEMM.
    @settings(max_examples=4 if (name, seed, attached.device.kind) == ("gemm", 1, "cpu") else 30)
    @given(st.data(), SIZE, SIZE, SIZE)
    def agrees(data, m, n, k):
        keywords = {
            key: data.draw(st.sampled_from("NTC" if key.startswith("trans") else factors))
            for key in reference.keywords
        }
        shapes = reference.shapes(m, n, k, **keywords)
        if name in ("gemm", "omatcopy") and data.draw(st.booleans()):
            single = data.draw(st.sampled_from([None, 0, 1])) if name == "gemm" else None
            shapes = [shape if i == single else (3, *shape) for i, shape in enumerate(shapes)]
        drawn_views = [data.draw(host_view(shape, element.dtype)) for shape in shapes]
        hosts = [whole[index] for whole, index in drawn_views]
        results = expected_of(name, hosts, **keywords)

        copies = [to_device(queue, whole) for whole, _ in drawn_views]
        views = [copy[index] for copy, (_, index) in zip(copies, drawn_views, strict=True)]
        returned, on_host = routine(*views, **keywords), routine(*hosts, **keywords)
        for position, result in results.items():
            assert_agrees(name, on_host if position is None else hosts[position], result)
        if None in results:
            assert returned.shape == () and returned.dtype == on_host.dtype
            assert_agrees(name, returned.get(), results[None])
        elif name != "swap":
            assert returned is views[-1] and on_host is hosts[-1]
        # So nothing around a view has changed either.
        for copy, (whole, _) in zip(copies, drawn_views, strict=True):
            assert_array_equal(copy.get(), whole)

    agrees()


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(-6, 6)), min_size=1, max_size=3))
def test_a_view_knows_when_it_repeats_elements(axes):
    view = View(*map(tuple, zip(*axes, strict=True)))
    places = {np.dot(index, view.strides) for index in np.ndindex(view.shape)}
    assert view.repeats_elements == (len(places) < view.size)
