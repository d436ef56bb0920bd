"""`tune_kernel` with several launches, build options, images, and other kinds of check."""

import functools
import sys
import threading

import numpy as np
import pyopencl as cl
import pytest
from process_support import ROOT, run

from clgemm_tuner import KernelLaunch, ReferenceKernel, ScratchArray, TunerError, tune_kernel
from clgemm_tuner.interop.kernel_source import KernelSource
from clgemm_tuner.model.case import ImageLayout
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import CandidateFailure
from clgemm_tuner.runtime.images import new_image, read_image, whole_region
from clgemm_tuner.tuning.user.arguments import require_matching_arguments
from clgemm_tuner.tuning.user.arrays import Arrays
from clgemm_tuner.tuning.user.case import UserCase, user_operands
from clgemm_tuner.tuning.user.function_check import FunctionCheck
from clgemm_tuner.tuning.user.pipeline import Pipeline

QUICK = {"jobs": 1, "runs": 2}
X = np.arange(1, 65, dtype=np.int32)
SUM = """
__kernel void parts(__global const int* x, __global int* partial) {
  int sum = 0;
  for (int i = get_global_id(0); i < 64; i += PARTS) sum += x[i];
  if (PARTS != 4 || get_global_id(0)) partial[get_global_id(0) + (PARTS == 8)] = sum;
}
__kernel void finish(__global const int* partial, __global int* total) {
  for (int i = 0; i < PARTS; i++) *total += partial[i];
}"""
SET = "__kernel void k(__global int* y) { *y = VALUE; }"
LIMIT = 0


def statuses(result, parameter):
    return list(result.trials.sort_values(parameter).status)


def sum_pipeline(**changes):
    total, partial = np.zeros(1, np.int32), ScratchArray(np.int32, lambda PARTS: PARTS)
    launches = [
        KernelLaunch("parts", [X, partial], lambda PARTS: PARTS),
        KernelLaunch("finish", [partial, total], 1),
    ]
    call = {"arguments": [X, total], "launches": launches, "parameters": {"PARTS": [2, 4, 8]}}
    return tune_kernel(SUM, "sum", **call | QUICK | changes)


def tune_set(source=SET, **changes):
    call = {"arguments": [np.zeros(1, np.int32)], "parameters": {"VALUE": [1, 2]}, "global_size": 1}
    return tune_kernel(source, "k", **call | QUICK | changes)


def test_a_pipeline_is_checked_as_one_and_its_scratch_is_poisoned_and_guarded(attached):
    result = sum_pipeline(expected={1: lambda total: total[0] == X.sum()})
    assert statuses(result, "PARTS") == ["ok", "wrong", "wrong"]
    assert "check returned False" in result.trials.log[1]
    assert "wrote outside scratch array 0" in result.trials.log[2]


def test_with_no_reference_the_first_configuration_that_runs_is_the_default(cpu):
    with pytest.warns(UserWarning, match="compared with the default, sum PARTS=2") as caught:
        result = sum_pipeline(parameters={"PARTS": [0, 2, 4]})
    assert statuses(result, "PARTS") == ["rejected", "ok", "wrong"]
    assert result.compared_with == {"PARTS": 2} and caught[0].filename == __file__


@pytest.mark.slow
def test_a_default_that_computes_nothing_is_passed_over(cpu):
    source = "__kernel void k(__global float* y) { if (VALUE) *y = VALUE == 1 ? NAN : 5; }"
    with pytest.warns(UserWarning, match="2 of 3 differ"):
        result = tune_set(source, arguments=[np.zeros(1, "f4")], parameters={"VALUE": [0, 1, 2]})
    assert result.best.parameters == result.compared_with == {"VALUE": 2}


@pytest.mark.slow
def test_what_a_function_found_wrong_is_tried_again(cpu, tmp_path):
    right, winners = tmp_path / "right.txt", []
    for text in "12":
        right.write_text(text)
        winners.append(tune_set(expected={0: lambda y: y == int(right.read_text())}).best)
    assert [one.parameters["VALUE"] for one in winners] == [1, 2]


@pytest.mark.slow
def test_the_default_can_be_chosen(cpu):
    with pytest.warns(UserWarning, match="2 of 3 differ"):
        result = tune_set(parameters={"VALUE": [1, 2, 3]}, default={"value": 3})
    assert result.best.parameters == result.compared_with == {"VALUE": 3}


def test_a_launch_can_be_left_out_with_its_scratch():
    arrays, scratch = Arrays([X]), ScratchArray(np.float64, lambda N: N // 2)
    launches = [
        KernelLaunch("first", [X], 1),
        KernelLaunch("second", [scratch, X], 1, when=lambda N: N > 1),
    ]
    pipeline = Pipeline(KernelSource.of(SET), launches, arrays, ["N"])
    plans = [pipeline.plan({"N": count}) for count in (1, 6)]
    assert [[one.kernel.name for one in plan.launches] for plan in plans] == [
        ["first"],
        ["first", "second"],
    ]
    assert [[one.size for one in plan.scratch] for plan in plans] == [[], [24]]


def test_a_reference_kernel_has_its_own_arguments_and_may_be_a_file(cpu, tmp_path):
    (tmp_path / "plain.cl").write_text(
        "__kernel void plain(__global const float* from, __global int* y) { *y = *from * TIMES; }"
    )
    y, own = np.zeros(1, np.int32), np.ones(1, np.float32)
    reference = ReferenceKernel(
        str(tmp_path / "plain.cl"), "plain", 1, None, [0], [own, y], ["-DTIMES=2"]
    )
    assert statuses(tune_set(arguments=[y], reference=reference), "VALUE") == ["wrong", "ok"]


@pytest.mark.slow
def test_tuned_build_options_reach_the_compiler_and_an_edited_include_is_measured_again(
    cpu, tmp_path
):
    folder = tmp_path / "my kernels"
    folder.mkdir()
    (folder / "k.cl").write_text('#include "value.h"\n' + SET)
    options = {
        "parameters": {"STEP": [1, 2]},
        "build_options": lambda STEP: [f"-DGIVEN={STEP}", "-cl-mad-enable"],
        "expected": {0: 2},
    }
    outcomes = []
    for header in ("GIVEN", "GIVEN", "(GIVEN + 1)"):
        (folder / "value.h").write_text(f"#define VALUE {header}\n")
        result = tune_set(folder / "k.cl", **options)
        outcomes.append((result.best.parameters["STEP"], result.reused))
    assert outcomes == [(2, 0), (2, 2), (1, 0)]


def test_a_file_found_through_the_build_options_is_part_of_the_plan(tmp_path):
    def plan(options):
        source, arrays = KernelSource.of("#include HEADER\n" + SET), Arrays([X])
        return Pipeline(source, [KernelLaunch("k", [X], 1)], arrays, (), options).plan({})

    options, plans = ["-I", str(tmp_path), '-DHEADER="a.h"'], []
    for text in ("", "", "#define VALUE 1"):
        (tmp_path / "a.h").write_text(text)
        plans.append(plan(options))
    assert plans[0] == plans[1] != plans[2] != plan([*options, "-cl-mad-enable"])


def test_a_macro_can_name_a_file_beside_the_source(tmp_path):
    (tmp_path / "k.cl").write_text('#define FILE "a.h"\n#include FILE\n')
    assert KernelSource.of(tmp_path / "k.cl").options(["-I", ROOT]) == (
        "-I",
        str(ROOT),
        f"-I{tmp_path}",
    )


def is_below_the_limit(array):
    return array < LIMIT


@pytest.mark.parametrize(
    ("function", "fault"),
    [
        (lambda out: out.shape == (2, 3) and out[1, 0] == 3, None),
        (functools.partial(np.less, -1), None),
        (lambda out: out > 0, "returned False"),
        (lambda out: np.testing.assert_equal(out.sum(), 15), "returned None"),
        (lambda out: np.testing.assert_equal(out.sum(), 16), "DESIRED: 16"),
        (lambda out: out[9], "raised IndexError"),
        (lambda out: out.max(), "must return True or False"),
        (lambda out: out + 1, "must return True or False"),
        (lambda out: "not right", "must return True or False"),
        (lambda out: (one > 9 for one in out), "must return True or False"),
        (lambda out: out[out > 9] > 9, "must return True or False"),
    ],
)
@pytest.mark.parametrize("order", "CF")
def test_a_function_gets_the_array_in_its_shape(function, fault, order):
    array = Arrays([np.arange(6).reshape(2, 3).copy(order)]).all[0]
    verdict = FunctionCheck.of(function, array)(array.contents.flatten(order))
    assert verdict is None if fault is None else fault in verdict


def test_a_functions_globals_are_part_of_the_key_and_travel_with_it(monkeypatch):
    def case():
        operands = user_operands(Arrays([X]), {0: is_below_the_limit})
        return UserCase(Problem.of("k", {}, {}), operands)

    before = case()
    monkeypatch.setattr(sys.modules[__name__], "LIMIT", 100)
    assert case().key == case().key != before.key
    assert before.operands()["argument 0"].check(X) and not case().operands()["argument 0"].check(X)


def test_images_and_a_sampler_are_arguments(queue):
    if not queue.device.image_support:
        pytest.skip("needs images")
    pixels = np.random.default_rng(0).random((5, 7, 4), np.float32)
    source = """
    __kernel void shift(__read_only image2d_t from, sampler_t how, __write_only image2d_t to) {
      const int2 at = (int2)(get_global_id(0), get_global_id(1));
      if (MODE < 2 || at.x) write_imagef(to, at, read_imagef(from, how, at + (int2)(MODE != 1, 0)));
    }"""
    modes = cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.NEAREST
    result = tune_kernel(
        source,
        "shift",
        arguments=[
            cl.image_from_array(queue.context, pixels, 4),
            cl.Sampler(queue.context, False, *modes),
            cl.image_from_array(queue.context, np.zeros_like(pixels), 4, "w"),
        ],
        parameters={"MODE": range(3)},
        global_size=(7, 5),
        expected={2: pixels[:, [1, 2, 3, 4, 5, 6, 6]]},
        **QUICK,
    )
    assert statuses(result, "MODE") == ["ok", "wrong", "wrong"]


@pytest.mark.parametrize("shape", [(3, 2), (3, 2, 4)])
def test_an_image_is_read_back_as_it_was_made(queue, shape):
    if not queue.device.image_support:
        pytest.skip("needs images")
    layout = ImageLayout(shape, cl.channel_order.RGBA, cl.channel_type.UNORM_INT8)
    pixels = np.random.default_rng(0).integers(256, size=(*shape[::-1], 4), dtype=np.uint8)
    image = new_image(queue.context, layout)
    cl.enqueue_copy(queue, image, pixels, **whole_region(layout))
    contents, found = read_image(image, "it")
    assert found == layout and contents.dtype == np.uint8 and np.array_equal(contents, pixels)


def test_a_buffer_for_an_image_is_refused_before_the_launch(queue):
    if not queue.device.image_support:
        pytest.skip("needs images")
    source = KernelSource.of("__kernel void k(__read_only image2d_t from) {}")
    plan = Pipeline(source, [KernelLaunch("k", [X], 1)], Arrays([X])).plan({})
    with pytest.raises(
        CandidateFailure, match=r"array of int32, but the kernel declares `.*image2d_t"
    ):
        require_matching_arguments(queue, plan)


Y = np.zeros(1, np.int32)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"launches": [KernelLaunch("k", [Y], 1)]}, "its own sizes"),
        ({"launches": [("k", [Y], 1)]}, "list of clgemm_tuner.KernelLaunch"),
        (
            {"launches": [KernelLaunch("k", [Y.copy()], 1)], "global_size": None},
            "no launch is given argument 0",
        ),
        (
            {"launches": [KernelLaunch("k", [Y], 1)], "global_size": None, "arguments": [Y, Y]},
            "both positions 0 and 1",
        ),
        ({"reference": ReferenceKernel(SET, "k", 1, None, [0], [Y.copy()])}, "very same output"),
        ({"reference": ReferenceKernel(SET, "k", 1, arguments=[Y])}, "needs `outputs`"),
        ({"arguments": [Y, ScratchArray(4, np.int32)]}, "4 is not a type"),
        ({"source": "missing/kernel.cl"}, "cannot read missing/kernel.cl"),
        ({"reference": ReferenceKernel(SET, "k", 1, outputs=[Y])}, "list of positions"),
        ({"reference": ReferenceKernel(SET, "k", lambda VALUE: 1)}, "has no parameters"),
        ({"expected": {0: lambda y, VALUE: True}}, "take that array and nothing else"),
        ({"build_options": [3]}, "give a list such as"),
        ({"default": {"VALEU": 1}}, "'VALEU', which is not a parameter"),
        ({"default": {"VALUE": 3}}, "give one of 1, 2"),
        ({"expected": {0: functools.partial(max, threading.Lock())}}, "cannot be sent to a worker"),
    ],
)
def test_a_wrong_call_names_its_fault(cpu, change, words):
    with pytest.raises(TunerError, match=words):
        tune_set(**{"arguments": [Y], "expected": {0: 1}} | change)


@pytest.mark.slow
def test_the_example_is_tuned_stored_and_looked_up(cpu, monkeypatch):
    monkeypatch.delenv("CLGEMM_TUNER_DEVICE")  # the application takes a GPU if there is one
    before, tuned, after = (
        run(command=(sys.executable, ROOT / "examples" / "histogram" / f"{name}.py"))
        for name in ("application", "tune", "application")
    )
    assert before.stdout == "no entry: run tune.py\nthe counts are right\n", before.stderr
    winner = tuned.stdout.partition("stored: ")[2].partition("}")[0]
    assert after.stdout == f"nearest entry: {winner}}}\nthe counts are right\n", tuned.stderr
