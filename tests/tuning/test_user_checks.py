"""What `tune_kernel` verifies of a kernel's parameters, arguments and results."""

from dataclasses import replace

import numpy as np
import pyopencl as cl
import pytest
from pyopencl import cltypes

from clgemm_tuner import KernelLaunch, ReferenceKernel, tune_kernel
from clgemm_tuner.interop.kernel_source import KernelSource
from clgemm_tuner.model.case import Operand
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import CandidateFailure
from clgemm_tuner.model.verification import mismatch, with_tolerances
from clgemm_tuner.runtime.programs import build
from clgemm_tuner.tuning.operands.host import HostOperands
from clgemm_tuner.tuning.user import signature as user_signature
from clgemm_tuner.tuning.user.arguments import require_matching_arguments
from clgemm_tuner.tuning.user.arrays import Arrays
from clgemm_tuner.tuning.user.case import UserCase, user_operands
from clgemm_tuner.tuning.user.parameters import require_parameters_used
from clgemm_tuner.tuning.user.pipeline import Pipeline
from clgemm_tuner.tuning.user.variant import user_space

PAIR = np.dtype([("score", "f4"), ("owner", "i4")])
NESTED = np.dtype([("rough", "f2"), ("inner", [("ids", "i4", (2, 2)), ("fine", "f8", 3)])])


def launch_of(source, arguments=(), parameters=(), local_size=None):
    arrays = Arrays(arguments)
    launch = KernelLaunch("k", arrays.arguments, 1, local_size)
    return Pipeline(KernelSource.of(source), [launch], arrays, parameters)


def case_of(arguments, expected, tolerances=(None, None)):
    return UserCase(Problem.of("k", {}, {}), user_operands(Arrays(arguments), expected, tolerances))


def test_a_wrong_integer_field_is_wrong(cpu):
    expected = np.array([(1e6, 1_000_000)], PAIR)
    result = tune_kernel(
        """typedef struct { float score; int owner; } pair;
        __kernel void k(__global pair* y) { y->score = 1000001; y->owner = 1000000 + OFF; }""",
        "k",
        arguments=[np.zeros_like(expected)],
        parameters={"OFF": [0, 3]},
        global_size=1,
        expected={0: expected},
        jobs=1,
    )
    trials = result.trials.sort_values("OFF")
    assert list(trials.status) == ["ok", "wrong"] and "field owner" in trials.log.iloc[1]


@pytest.mark.parametrize("tolerances", [(None, None), (1e-9, 1e-9)])
def test_each_field_of_a_nested_struct_has_its_own_tolerance(tolerances):
    expected = np.zeros(5, NESTED)
    expected["rough"], expected["inner"]["ids"], expected["inner"]["fine"] = 1000, 2e9, 1
    operand = with_tolerances(Operand(np.zeros_like(expected), expected, *tolerances))
    rough, wrong_id, coarse = (expected.copy() for _ in range(3))
    rough["rough"][1] += 1
    wrong_id["inner"]["ids"][2, 1, 0] += 1
    coarse["inner"]["fine"][3, 2] += 1e-7
    assert (mismatch(rough, operand) is None) == (tolerances[0] is None)
    assert mismatch(wrong_id, operand).startswith("element 2, field inner.ids[1][0], is")
    assert mismatch(coarse, operand).startswith("element 3, field inner.fine[2], is")


def test_rtol_is_not_for_an_array_of_indices_beside_floats():
    scores, owners = np.ones(1, np.float32), np.full(1, 1_000_000, np.int32)
    for expected, passes in (({0: scores, 1: owners}, False), ({1: owners}, True)):
        case = case_of([scores, owners], expected, (1e-3, None))
        operand = with_tolerances(case.operands()["argument 1"])
        assert (mismatch(owners + 3, operand) is None) == passes


def test_a_skipped_element_is_told_from_one_that_cancels_to_zero(queue):
    source = """__kernel void k(const int mode, const float zero, __global float2* y) {
      y[1] = y[2] = 1;
      if (mode == 0) y[0] = zero;
      if (mode == 1) y[0] = -zero;
      if (mode == 2) y[0] += zero;
    }"""
    for dtype in (np.float32, np.complex64, cltypes.float2):
        y = np.zeros(6, np.float32).view(dtype)
        expected = {2: np.array([1e-9, 1e-9, 1, 1, 1, 1], np.float32).view(dtype)}
        arguments = [lambda MODE: np.int32(MODE), np.float32(0), y]
        case = case_of(arguments, expected)
        operands, launch = HostOperands(queue, case), launch_of(source, arguments, ["MODE"])
        operands.upload()
        kernel = launch.plan({"MODE": 0}).launches[0].kernel

        def check(mode, operands=operands, launch=launch, kernel=kernel):
            plan = launch.plan({"MODE": mode})
            launches = (replace(plan.launches[0], kernel=kernel),)  # one build serves all
            operands.check(operands.bind(replace(plan, launches=launches)), {})

        with pytest.raises(CandidateFailure, match=r"element 0.* was not written"):
            check(3)
        for mode in range(3):
            check(mode)


def test_a_parameter_that_the_source_defines_is_an_error(cpu):
    with pytest.raises(ValueError, match="TILE never reaches the kernel, because the source"):
        tune_kernel(
            "#define TILE 4\n__kernel void k(__global int* y) { *y = TILE > 0; }",
            "k",
            arguments=[np.zeros(1, np.int32)],
            parameters={"TILE": [8, 16]},
            global_size=1,
            expected={0: 1},
        )


@pytest.mark.parametrize(
    ("head", "value", "is_a_size", "words"),
    [
        ("#ifdef TILE\n#undef TILE\n#endif\nenum { TILE = 4 };", "TILE", False, "undefines TILE"),
        ("#define TILE 4", "TILE", True, "defines or"),
        ('#include "tile.h"', "TILE", False, "defines or"),
        ("// TILE", "1", False, "neither the source"),
        ("#ifdef TILE\n#endif", "1", False, "neither the source"),
        ("<% TILE = 4 %>", "${TILE}", False, "neither the source"),
        ("#ifndef TILE\n#define TILE 4\n#endif", "TILE", False, None),
        ("#ifndef TILE\n#define TILE 4\n#endif", "1", True, None),
        ("#if 0\n#define TILE 4\n#endif", "TILE", False, None),
        ("#if MODE\n#define X TILE\n#else\n#define X 1\n#endif", "X", False, None),
        ("#define TILE ${TILE}", "TILE", False, None),
        ("", "1", True, None),
    ],
)
def test_whether_a_parameter_reaches_the_kernel(
    cpu, tmp_path, monkeypatch, head, value, is_a_size, words
):
    (tmp_path / "tile.h").write_text("#ifndef GUARD\n#define GUARD\n#define TILE 4\n#endif\n")
    head = head.replace("tile.h", str(tmp_path / "tile.h"))
    space, context = user_space({"TILE": [8, 16], "MODE": [0, 1]}, ()), cl.Context([cpu.handle])
    source = f"{head}\n__kernel void k(__global int* y) {{ *y = MODE + {value}; }}"
    launch = launch_of(source, (), space.parameters, (lambda TILE: TILE) if is_a_size else None)

    def builds(kernel):
        try:
            return bool(build(context, cpu.handle, kernel))
        except cl.Error:
            return False

    try:
        require_parameters_used(launch, space, builds)
    except ValueError as error:
        assert words and words in str(error) and "TILE" in str(error)
    else:
        assert words is None


def test_a_changed_include_changes_the_plan(tmp_path, monkeypatch):
    monkeypatch.setenv("PYOPENCL_BUILD_OPTIONS", f"-I {tmp_path}")
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "outer.h").write_text('#include "inner.h"\n')
    for source in ("#include <lib/outer.h>", '#define FILE "lib/outer.h"\n#include FILE'):
        plans = []
        for text in ("#define X 1", "#define X 1", "#define X 2"):
            (tmp_path / "lib" / "inner.h").write_text(text)
            plans.append(launch_of(source).plan({}))
        assert plans[0] == plans[1] != plans[2]
    untraceable = "#include QUOTED(lib/outer.h)"
    assert launch_of(untraceable).plan({}) != launch_of(untraceable).plan({})


def test_doubles_for_floats_are_an_error_although_the_reference_agrees(cpu):
    source = "__kernel void k(__global const float* x, __global float* y) { *y = %s * *x; }"
    with pytest.raises(ValueError, match=r"argument 0 .* array of float64.* `float\* x`"):
        tune_kernel(
            source % "(TWO / TWO * 2)",
            "k",
            arguments=[np.ones(1), np.zeros(1)],
            parameters={"TWO": [1, 2]},
            global_size=1,
            reference=ReferenceKernel(source % "2", "k", (1,)),
        )


TYPED = """
typedef float real;
typedef real other;
typedef half stored;
typedef struct { float score; int owner; } pair;
__kernel __attribute__((reqd_work_group_size(1, 1, 1))) void k(
    const unsigned int n, const other scale, /* a comment, */ __global const other* restrict x,
    __global float4* v, __global pair* p, __constant stored* h, __local int* room) {}
"""
RIGHT = [np.int32(1), np.float32(1), *(np.zeros(8, x) for x in ("f4", "f4", PAIR, "f2"))]
RIGHT.append(cl.LocalMemory(4))


@pytest.mark.parametrize("has_argument_info", [True, False])
def test_which_arguments_match(queue, monkeypatch, has_argument_info):
    if not has_argument_info:  # as a driver that answers CL_KERNEL_ARG_INFO_NOT_AVAILABLE
        built = cl.Kernel(build(queue.context, queue.device, Kernel("k", TYPED)), "k")
        monkeypatch.setattr(
            user_signature, "_from_the_driver", lambda *_: built.get_arg_info(99, 0)
        )

    def fault(arguments):
        try:
            require_matching_arguments(queue, launch_of(TYPED, arguments).plan({}))
        except CandidateFailure as failure:
            return failure.log
        return ""

    assert "more arguments (7) than it was given (6)" in fault(RIGHT[:-1])
    for position, value, words in (
        (0, np.uint32(1), ""),
        (0, np.float32(1), "wrong type; it is a scalar of float32"),
        (0, np.int64(1), "wrong size; it is a scalar of int64"),
        (1, np.int32(1), "`other scale` (other is 4 bytes of float)"),
        (2, np.zeros(8, np.complex64), ""),
        (2, np.zeros(8), "array of float64, but the kernel declares `other* x`"),
        (2, np.int64(0), "wrong kind"),
        (3, np.zeros(8, cltypes.float4), ""),
        (3, np.zeros(8, cltypes.int4), "`float4* v`"),
        (4, np.zeros(64, np.uint8), ""),
        (4, np.zeros(8, [("score", "f8"), ("owner", "i4")]), "pair is 8 bytes"),
        (5, np.zeros(8, np.uint16), ""),
        (5, np.zeros(8, np.float32), "2 bytes of half"),
        (6, np.zeros(8, np.int32), "wrong kind"),
    ):
        said = fault([*RIGHT[:position], value, *RIGHT[position + 1 :]])
        assert words in said and (f"argument {position} " in said) == bool(words), (position, said)
