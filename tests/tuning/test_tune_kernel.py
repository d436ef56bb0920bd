import json
import sys
import traceback

import numpy as np
import pyopencl as cl
import pytest
from process_support import ROOT, run

from clgemm_tuner import ReferenceKernel, TunerError, tune_kernel

N = 4096
X = np.arange(1, N + 1, dtype=np.float32)
SCALE = """
__kernel void scale(const int n, __global const float* x, __global float* y) {
  for (int w = 0; w < WPT; w++) {
    const int i = get_global_id(0) * WPT + w;
    if (i < n) y[i] = 2 * x[i];
  }
}"""


def tune_scale(source=SCALE, **changes):
    call = {
        "arguments": [np.int32(N), X, np.zeros_like(X)],
        "parameters": {"WGS": [32, 64], "WPT": [1, 4]},
        "constraints": [lambda WGS, WPT: WGS * WPT <= 128],
        "global_size": lambda WPT: (N // WPT,),
        "local_size": lambda WGS: (WGS,),
        "expected": {2: 2 * X},
    }
    return tune_kernel(source, "scale", **call | changes)


def statuses(body, modes, x=X, expected=None, **changes):
    """Of one item that runs `body` for each MODE, in one worker."""
    source = f"__kernel void k(__global float* x, __global float* y) {{ {body} }}"
    result = tune_kernel(
        source,
        "k",
        arguments=[x, np.zeros_like(x)],
        parameters={"MODE": range(modes)},
        global_size=1,
        expected={1: x if expected is None else expected},
        **{"jobs": 1, "runs": 2} | changes,
    )
    return list(result.trials.sort_values("MODE").status), result


def test_the_documented_call_and_its_exports(attached, folder, tmp_path):
    result = tune_scale(csv=tmp_path / "trials.csv", t4=tmp_path / "t4.json")
    trials = result.trials
    assert sorted(zip(trials.WGS, trials.WPT, strict=True)) == [(32, 1), (32, 4), (64, 1)]
    assert set(trials.status) == {"ok"} and (trials.time_ms > 0).all()
    assert result.best.time_ms in set(trials.time_ms) and set(result.best.parameters) == {
        "WGS",
        "WPT",
    }
    assert (tmp_path / "trials.csv").read_text().startswith("variant,WGS,WPT,status,time_ms\n")
    assert len(json.loads((tmp_path / "t4.json").read_text())["results"]) == result.space_size == 3
    assert not list(folder.glob("*.json"))


@pytest.mark.slow
def test_the_journal_is_reused_only_while_nothing_has_changed(cpu):
    one = {"parameters": {"WGS": [32], "WPT": [1]}}
    assert [tune_scale(**one).reused, tune_scale(**one).reused, tune_scale().reused] == [0, 1, 1]
    for change in (
        {"source": SCALE.replace("2 * x[i]", "x[i] + x[i]")},
        {"arguments": [np.int32(N), X + 1, X], "expected": {2: 2 * X + 2}},
        {"arguments": [np.int32(N + 1), X, np.zeros_like(X)]},
        {"local_size": (16,)},
        {"rtol": 0},
        {"runs": 11},
        {"fresh": True},
    ):
        assert tune_scale(**one | change).reused == 0, change


def test_mako_with_local_memory_against_a_reference_kernel(attached):
    source = """
    __kernel void total(__global const int* x, __global int* sums, __local int* part) {
      const int i = get_local_id(0);
      part[i] = 0;
    % for first in range(0, 64, WGS):
      part[i] += x[get_group_id(0) * 64 + ${first} + i];
    % endfor
      barrier(CLK_LOCAL_MEM_FENCE);
      if (i == 0) for (int j = FROM; j < WGS; j++) sums[get_group_id(0)] += part[j];
    }"""
    plain = """__kernel void plain(__global const int* x, __global int* sums) {
      for (int j = 0; j < 64; j++) sums[get_global_id(0)] += x[get_global_id(0) * 64 + j];
    }"""
    result = tune_kernel(
        source,
        "total",
        arguments=[
            np.arange(1, 513, dtype=np.int32),
            np.ones(8, np.int32),
            lambda WGS: cl.LocalMemory(4 * WGS),
        ],
        parameters={"WGS": [8, 32], "FROM": [0, 1]},
        global_size=lambda WGS: 8 * WGS,
        local_size=lambda WGS: WGS,
        reference=ReferenceKernel(plain, "plain", global_size=(8,)),
    )
    outcomes = set(zip(result.trials.FROM, result.trials.status, strict=True))
    assert outcomes == {(0, "ok"), (1, "wrong")} and result.best.parameters["FROM"] == 0


def test_a_broken_candidate_inherits_no_good_output(attached):
    body = f"if (MODE != 1) for (int i = 0; i < {N} - (MODE == 2); i++) y[i] = x[i];"
    seen, result = statuses(body, 3)
    assert seen == ["ok", "wrong", "wrong"] and result.best.parameters == {"MODE": 0}
    assert f"element {N - 1} is 0.0, not {N}.0" in result.trials.log[2]


def test_one_bad_element_in_a_million_is_wrong(cpu):
    x = np.random.default_rng(0).random((1024, 1024), np.float32)
    body = (
        "for (int i = 0; i < 1 << 20; i++) y[i] = x[i]; y[777777] += MODE == 2 ? NAN : 10 * MODE;"
    )
    assert statuses(body, 3, x)[0] == ["ok", "wrong", "wrong"]


def test_good_half_precision_candidates_pass_and_zeros_and_nan_do_not(attached):
    random = np.random.default_rng(0)
    a, x, y = (
        random.uniform(-1, 1, shape).astype(np.float16) for shape in ((2048, 2048), 2048, 2048)
    )
    source = """
    __kernel void gemv(__global const half* a, __global const half* x, __global half* y) {
      const int row = get_global_id(0);
      float sum = 0;
      for (int j = 0; j < 2048; j++) {
        const int p = MODE == 1 ? 2047 - j : j;
        sum += vload_half(row * 2048 + p, a) * vload_half(p, x);
      }
      vstore_half(MODE == 2 ? 0 : MODE == 3 ? NAN : 2 * sum + 2 * vload_half(row, y), row, y);
    }"""
    expected = {2: 2 * a.astype(float) @ x.astype(float) + 2 * y.astype(float)}
    result = tune_kernel(
        source,
        "gemv",
        arguments=[a, x, y],
        parameters={"MODE": range(4)},
        global_size=2048,
        expected=expected,
        runs=1,
    )
    assert list(result.trials.sort_values("MODE").status) == ["ok", "ok", "wrong", "wrong"]


def test_stray_writes_and_changed_arguments_reach_no_other_candidate(cpu):
    body = f"for (int i = 0; i < {N} + (MODE == 0); i++) {{ y[i] += x[i]; x[i] = -1; }}"
    seen, result = statuses(body, 3)
    assert seen == ["wrong", "ok", "ok"] and "wrote outside" in result.trials.log[0]


def test_candidates_beyond_the_devices_limits_are_rejected(cpu):
    result = tune_kernel(
        "__kernel void k(__global int* y, __local int* room) { y[0] = 1; }",
        "k",
        arguments=[np.zeros(1, np.int32), lambda MODE: cl.LocalMemory(1 << 30 if MODE == 1 else 4)],
        parameters={"MODE": range(5)},
        global_size=lambda MODE: [1, 1, 1 << 20, 7, 0][MODE],
        local_size=lambda MODE: [1, 1, 1 << 20, 2, 1][MODE],
        expected={0: 1},
    )
    assert list(result.trials.sort_values("MODE").status) == ["ok"] + ["rejected"] * 4


def test_a_clearly_slow_candidate_gets_one_sample(cpu):
    body = "for (volatile int t = 0; t < MODE * 20000000; t++);"
    body += f"for (int i = 0; i < {N}; i++) y[i] = x[i];"
    assert [len(x.samples_ms) for x in statuses(body, 2, runs=9)[1].records][1] == 1


def test_when_nothing_builds_the_error_carries_the_compilers_log(attached):
    with pytest.raises(TunerError, match=r"no candidate worked \(3 build_error\)") as raised:
        tune_scale(SCALE.replace("2 * x[i]", "undeclared_thing"))
    assert "undeclared_thing" in raised.value.log
    assert "undeclared_thing" in "".join(traceback.format_exception_only(raised.value))


def test_a_broken_reference_kernel_is_blamed(cpu):
    with pytest.raises(TunerError, match="the reference kernel failed"):
        tune_scale(expected=None, reference=ReferenceKernel("nonsense", "k", (1,)))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"constraints": [lambda WSG: WSG > 1]}, "reads 'WSG', which is not a parameter"),
        ({"local_size": lambda wgs: wgs}, "local_size reads 'wgs'"),
        ({"source": SCALE + "${WTP}"}, "WTP"),
        ({"source": SCALE + "\n% if WGS:\n${WGS}"}, "does not compile"),
        ({"constraints": ["WGS < 64"]}, "give a function"),
        ({"constraints": [lambda WGS: WGS < 0]}, "no configuration meets"),
        ({"parameters": {"WGS": [], "WPT": [1]}}, "WGS has no values"),
        ({"parameters": {"WGS": [1], "WPT": [1], "status": [1]}}, "'status' cannot name"),
        ({"parameters": {"WGS": range(10**12), "WPT": [1]}}, "over the limit"),
        ({"arguments": [N, X, X]}, r"argument 0 is a int.*np\.int32"),
        ({"global_size": None}, "give the global_size"),
        ({"expected": {0: X}}, "the arrays are at 1, 2"),
        ({"expected": {2: X[:5]}}, r"has the shape \(5,\)"),
        ({"local_size": (1, 1)}, "same number of dimensions"),
        ({"timout": 3}, "no option 'timout'"),
    ],
)
def test_a_wrong_call_names_its_fault(cpu, change, words):
    with pytest.raises(ValueError, match=words):
        tune_scale(**change)


@pytest.mark.slow
def test_the_example_runs_although_it_has_no_main_guard(attached):
    finished = run(command=(sys.executable, ROOT / "examples" / "convolution.py"))
    assert finished.stdout.count("best: {") == 1, finished.stderr


@pytest.mark.parametrize(("start", "tolerances"), [(-1, {}), (0, {})])
def test_small_elements_among_large_ones_cannot_be_skipped(cpu, start, tolerances):
    x = np.where(np.arange(N) < 20, 1, 1e6).astype(np.float32)
    result = tune_scale(
        SCALE.replace("i < n", "WPT == 1 || i >= 20"),
        arguments=[np.int32(N), x, np.full_like(x, start)],
        parameters={"WGS": [32], "WPT": [1, 4]},
        expected={2: 2 * x},
        **tolerances,
    )
    assert list(result.trials.sort_values("WPT").status) == ["ok", "wrong"]


def test_a_reference_kernel_can_leave_scratch_arrays_out(cpu):
    source = "__kernel void k(__global int* scratch, __global int* y) { %s }"
    result = tune_kernel(
        source % "scratch[0] = 7; y[0] = MODE;",
        "k",
        arguments=[np.zeros(1, np.int32), np.zeros(1, np.int32)],
        parameters={"MODE": [1, 2]},
        global_size=1,
        reference=ReferenceKernel(source % "y[0] = 2;", "k", (1,), outputs=[1]),
    )
    assert list(result.trials.sort_values("MODE").status) == ["wrong", "ok"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"expected": 2 * X}, "expected must map"),
        ({"reference": SCALE}, "ReferenceKernel"),
        ({"parameters": [("WGS", [32])]}, "parameters must map"),
        ({"arguments": [np.int64(N), X, X]}, "wrong size"),
        ({"arguments": [np.int32(N), X, X, X]}, "takes fewer arguments"),
    ],
)
def test_a_slip_in_the_call_is_put_into_words(cpu, change, words):
    with pytest.raises(TunerError) as caught:
        tune_scale(**{"trials": 1} | change)
    assert words in f"{caught.value} {caught.value.log}"
