"""`helmholtz.apply` as a user calls it. Its tuning is switched off here."""

import sys
import time
import weakref

import numpy as np
import pyopencl as cl
import pytest
from blas_support import require_precision
from helmholtz_reference import each, fetched, on_device, operands, reference
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from process_support import ROOT, report, run
from pyopencl.array import empty, to_device

from clgemm_tuner import Database, helmholtz
from clgemm_tuner.interop.workloads.workload_file import read_workload

RICHEST = {"vector": True, "copies": 3, "mass": True}


@pytest.fixture(autouse=True)
def untuned(monkeypatch):
    monkeypatch.setenv("CLGEMM_TUNER_AUTOTUNE", "0")


@pytest.mark.parametrize(
    ("lx", "dtype", "form"),
    [(3, np.float32, {}), (3, np.float32, RICHEST), (2, np.float64, {"mass": True})],
)
def test_it_matches_the_definition(queue, attached, lx, dtype, form):
    require_precision(attached.device, 8 * np.dtype(dtype).itemsize)

    @settings(max_examples=12)
    @given(elements=st.integers(0, 3) | st.integers(1, 300), seed=st.integers(0, 99))
    def matches(elements, seed):
        named = operands(lx, elements, dtype, seed=seed, **form)
        assert_array_equal(fetched(helmholtz.apply(**on_device(queue, named))), reference(**named))

    matches()


def test_it_is_symmetric_and_takes_constants_to_zero(queue):
    @settings(max_examples=10)
    @given(seed=st.integers(0, 999))
    def holds(seed):
        random = np.random.default_rng(seed)
        named = each(lambda x: random.standard_normal(x.shape, np.float32), operands(3, 20))
        for name in ("dx", "dy", "dz"):  # as the rows of any derivative do, they add up to 0
            named[name] -= named[name].mean(axis=1, keepdims=True)
        u, v = named.pop("u"), random.standard_normal((20, 3, 3, 3), np.float32)
        of_u, of_v, of_one = (helmholtz.apply(x, **named, queue=queue) for x in (u, v, u * 0 + 7))
        assert np.vdot(v, of_u) == pytest.approx(
            np.vdot(u, of_v), abs=1e-6 * float(abs(of_u).sum())
        )
        assert_allclose(of_one, 0, atol=1e-5 * np.abs(of_u).max())

    holds()


def test_numpy_operands_give_numpy_and_fill_a_given_output(attached):
    named = operands(3, 5, **RICHEST)
    made = helmholtz.apply(**each(np.asfortranarray, named))
    assert isinstance(made, tuple) and all(type(one) is np.ndarray for one in made)
    assert_array_equal(made, reference(**named))
    out = np.full((3, 5, 3, 3, 3), np.nan, np.float32)
    helmholtz.apply(**named | {"g": np.array(named["g"])}, out=out)
    assert_array_equal(out, made)


def test_views_with_offsets_and_strides(queue):
    named = operands(3, 4, **RICHEST)
    sent = on_device(queue, named)
    sent["dx"] = to_device(queue, named["dx"].T.copy()).T
    sent["h1"] = to_device(queue, np.asfortranarray(named["h1"]))
    sent["ind"] = to_device(queue, named["ind"].repeat(2))[::2]
    sent["g"] = to_device(queue, np.array(named["g"]))
    dense, spaced = (to_device(queue, np.full((n, 3, 3, 3), 7, np.float32)) for n in (10, 8))
    out = (dense[1:5], spaced[::2], dense[5:9])
    assert all(x is y for x, y in zip(helmholtz.apply(**sent, out=out), out, strict=True))
    dense, spaced = dense.get(), spaced.get()
    assert_array_equal((dense[1:5], spaced[::2], dense[5:9]), reference(**named))
    assert (dense[::9] == 7).all() and (spaced[1::2] == 7).all()


def test_it_does_not_block_and_leaves_an_event_on_each_output(queue):
    named = operands(3, 4, **RICHEST)
    sent, gate = on_device(queue, named), cl.UserEvent(queue.context)
    try:
        out = helmholtz.apply(**sent, wait_for=[gate])
        assert [one.events[0].command_execution_status > 0 for one in out] == [True] * 3
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    assert_array_equal([one.get(cl.CommandQueue(queue.context)) for one in out], reference(**named))


@pytest.mark.parametrize("bad", [0, 4, -1, 2**31 - 1, -(2**31)])
def test_a_bad_index(queue, bad):
    named = operands(3, 4, **RICHEST)
    expected = np.array(reference(**named))
    named["ind"][2], expected[:, 2] = bad, np.nan
    with pytest.raises(ValueError, match=rf"ind\[2\] is {bad}, .* give 1 to 3"):
        helmholtz.apply(**named)
    assert_array_equal(fetched(helmholtz.apply(**on_device(queue, named))), expected)


def cube(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        (operands(17, 1), ValueError, "lx cannot be 17: .* from 2 to 16"),
        ({"u": cube(4, 3, 3, 2)}, ValueError, r"give \(elements, lx, lx, lx\)"),
        ({"u": cube(4, 27)}, ValueError, r"give \(elements, lx, lx, lx\)"),
        ({"u": (cube(4, 3, 3, 3),) * 2}, ValueError, "u has 2 parts; give three fields"),
        (
            {"dy": cube(3, 4)},
            ValueError,
            r"dy has the shape \(3, 4\) .* give dy the shape \(3, 3\)",
        ),
        ({"h1": cube(1, 3, 3, 3)}, ValueError, "h1 has the shape"),
        ({"h1": 1.0}, TypeError, "h1 is a float"),
        ({"g": (cube(4, 3, 3, 3),) * 3}, ValueError, "g has 3 parts; give .g11, g22"),
        ({"g": (cube(2, 3, 3, 3),) * 6}, ValueError, "g11 has the shape .* or say in ind"),
        ({"g": (cube(0, 3, 3, 3),) * 6, "ind": np.ones(4, "i4")}, ValueError, "no copy"),
        ({"ind": np.ones(3, np.int32)}, ValueError, r"ind has the shape \(3,\)"),
        ({"ind": np.ones(4, np.int64)}, TypeError, "ind is int64; give int32"),
        ({"h2": cube(4, 3, 3, 3)}, ValueError, "both h2 and mass"),
        ({"dz": cube(3, 3, dtype=float)}, TypeError, "dz is float64 and u is float32"),
        ({"u": cube(4, 3, 3, 3, dtype=np.float16)}, TypeError, "give float32 or float64"),
        ({"out": cube(5, 3, 3, 3)}, ValueError, "out has the shape"),
        ({"out": (cube(4, 3, 3, 3),) * 3}, TypeError, "out is a tuple"),
    ],
)
def test_a_wrong_call_is_refused(cpu, launched, changes, error, message):
    with pytest.raises(error, match=message):
        helmholtz.apply(**operands(3, 4) | changes)
    assert not launched


@pytest.mark.parametrize("lx", [0, 1])
def test_too_small_an_lx_is_refused(cpu, lx):
    field, matrix = cube(4, lx, lx, lx), cube(lx, lx)
    with pytest.raises(ValueError, match=f"lx cannot be {lx}"):
        helmholtz.apply(field, matrix, matrix, matrix, field, [field] * 6)


def test_arrays_that_come_and_go_are_neither_kept_nor_confused(queue):
    for elements in (3, 5, 4, 3):  # Python gives the new arrays the places of the old
        named = operands(3, elements)
        sent = on_device(queue, named)
        for _ in range(3):
            assert_array_equal(helmholtz.apply(**sent).get(), reference(**named))
        field = weakref.ref(sent["u"])
        del sent
        assert field() is None


def test_it_waits_for_the_pending_event_of_an_input(queue):
    named = operands(3, 4)
    sent, gate = on_device(queue, named), cl.UserEvent(queue.context)
    sent["g"][4].add_event(gate)
    try:
        events = [helmholtz.apply(**sent).events[0] for _ in range(2)]
        time.sleep(0.05)
        assert all(one.command_execution_status > 0 for one in events)
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    queue.finish()


def test_no_output_may_overlap_another_operand(queue):
    sent = on_device(queue, operands(3, 4, **RICHEST))
    first, second, third = (empty(queue, (4, 3, 3, 3), np.float32) for _ in range(3))
    helmholtz.apply(**sent, out=(first, second, third))
    for out, message in (
        ((sent["u"][1], second, third), "out0 overlaps u1"),
        ((first, first, third), "out1 overlaps out0"),
    ):
        with pytest.raises(ValueError, match=message):
            helmholtz.apply(**sent, out=out)


def test_the_command_stores_what_a_look_up_finds(attached):
    flags = ("--lx", 3, "--elements", 50, "--vector", "--compressed", "--mass")
    best = report("helmholtz", *flags, "--trials", 2, "--runs", 2)["best"]
    form = {"lx": 3, "vector": True, "compressed": True}
    exact = Database().lookup(attached.handle, "helmholtz", elements=50, mass=True, **form)
    assert (exact.match, exact.parameters) == ("exact", best["parameters"])
    assert best["gbps"] == pytest.approx(50 * 27 * 9 * 4 / best["time_ms"] / 1e6, rel=1e-2)
    assert Database().lookup(attached.handle, "helmholtz", elements=70, **form).match == "nearest"
    other = Database().lookup(attached.handle, "helmholtz", elements=50, **form | {"lx": 4})
    assert other.match == "default"


def test_a_table_of_shapes_may_have_its_rows(tmp_path):
    (path := tmp_path / "shapes.csv").write_text(
        "Routine;LX;Elements;Vector;m;n;k\nHelmholtz;6;1 000;YES;;;\ngemm;;12 x 9;;12;9;4\n"
    )
    operator, product = (shape.problem.to_json() for shape in read_workload(path).shapes)
    assert operator.items() >= {"lx": 6, "elements": 1000, "vector": 1, "mass": 0}.items()
    assert product["m"] == 12 and "elements" not in product


def test_the_examples_error_falls_exponentially(attached):
    require_precision(attached.device, 64)
    finished = run(3, 5, 7, command=(sys.executable, ROOT / "examples" / "poisson.py"))
    assert finished.returncode == 0, finished.stderr
    errors = [float(line.split()[-1]) for line in finished.stdout.splitlines()[1:]]
    assert errors[0] < 0.1 and errors[1] < errors[0] / 100 and errors[2] < errors[1] / 100
