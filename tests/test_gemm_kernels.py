"""Any valid configuration is right at any size, since any could be stored."""

import dataclasses
import os
import subprocess
import sys
from pathlib import Path

import pyopencl as cl
import pytest
from clgemm_tuner.tuners.gemm_case import GemmCase
from gemm_check import check, drawn, exact_case
from gemm_support import GEMM, problem, start
from hypothesis import example, given, settings
from hypothesis import strategies as st

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.trial import CandidateFailure

OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
DEVICES = {
    "gpu": Device("gpu", local_bytes=48 << 10),
    "avx2": Device("avx2", kind="cpu", vector_bytes=32, compute_units=2),
    "avx512": Device("avx512", kind="cpu", vector_bytes=64),
    "neon": Device("neon", kind="cpu", vector_bytes=16, compute_units=8),
}


def require_precision(device, precision):
    if precision == 64 and "cl_khr_fp64" not in device.extensions:
        pytest.skip("needs double precision")


@pytest.mark.parametrize("variant", GEMM.variants)
@pytest.mark.parametrize("seed", range(8))
def test_random_configuration(queue, attached, variant, seed):
    precision, transposes = (32, 64)[seed // 4], ("NN", "NT", "TN", "TT")[seed % 4]
    require_precision(attached.device, precision)
    # The vectors of SSE and NEON, AVX2 and AVX-512 all run here, however slowly.
    device = dataclasses.replace(attached.device, vector_bytes=(16, 32, 64)[seed % 3])
    candidate = drawn(device, variant, precision, seed)

    @settings(max_examples=12)
    @given(
        sizes=st.tuples(st.integers(1, 70), st.integers(1, 70), st.integers(0, 140)),
        scale=st.sampled_from([1, 4]),
        beta=st.sampled_from([0, 1, -3]),
        offset=st.integers(0, 3),
        gap=st.integers(0, 3),
    )
    @example((7, 64, 7), 1, 0, 0, 0)
    @example((64, 64, 7), 1, 0, 0, 0)
    @example((101, 67, 133), 4, 0, 1, 1)
    @example((3, 2100, 0), 1, 3, 1, 0)
    def is_right(sizes, scale, beta, offset, gap):
        scaled = [size * scale for size in sizes]
        case = exact_case(scaled, transposes, precision, beta, offset * scale, gap * scale)
        check(queue, device, candidate, case)

    is_right()


@pytest.mark.parametrize("kind", DEVICES)
@pytest.mark.parametrize("precision", [32, 64])
def test_the_space_is_of_a_real_size_and_has_starts(kind, precision):
    device, shape = DEVICES[kind], problem(1024, 1024, 1024, precision=precision)
    (variant,) = (one for one in GEMM.variants.values() if one.suits(device, shape))
    listing = variant.space(device, shape).listing()
    # Local memory holds fewer tiles of doubles.
    assert (20_000 if (kind, precision) == ("gpu", 64) else 50_000) <= len(listing) <= 200_000
    assert sum(listing.index(config) is not None for config in variant.starts(device, shape)) >= 4


@pytest.mark.parametrize("variant", GEMM.variants.values(), ids=GEMM.variants)
def test_every_parameter_changes_the_code_or_the_launch(variant):
    device, shape = DEVICES["avx2"], problem()
    space = variant.space(device, shape)
    for name, values in space.parameters.items():
        compared = 0
        for seed in range(5):
            base = drawn(device, variant.name, 32, seed).parameters
            configs = [x for value in values if not space.violation(x := {**base, name: value})]
            assert len({variant.plan(device, shape, config) for config in configs}) == len(configs)
            compared += len(configs) - 1
        assert compared, name


@pytest.mark.parametrize("k", [64, 3000, 300_000])
def test_a_dropped_term_is_caught_however_large_k_is(queue, attached, k):
    candidate, cases = (
        start(attached.device, "direct"),
        GEMM.cases(problem(4, 4, k), alpha=2, beta=2),
    )
    for case in cases:
        check(queue, attached.device, candidate, case)
    with pytest.raises(CandidateFailure, match="element 0 is"):
        for case in cases:
            check(
                queue, attached.device, candidate, case, lambda x: x.replace("p < k", "p < k - 1")
            )


@pytest.mark.parametrize(
    ("right", "wrong", "report"),
    [
        ("if (beta != 0) result", "result", "is nan"),
        (
            "if (row >= m || column >= n) return;",
            "c[-1] = 1; if (row >= m || column >= n) return;",
            "outside c",
        ),
        ("c += c_offset", "*(__global real*)a = 9; c += c_offset", "changed its input a"),
        ("int p = 0", "int p = -1", "is nan"),
    ],
    ids=["reads the output", "writes before it", "writes an input", "reads before an input"],
)
def test_poison_and_guards_catch_stray_accesses(cpu, right, wrong, report):

    queue, case = cl.CommandQueue(cl.Context([cpu.handle])), GemmCase(problem(9, 9, 9), 1, 0)
    with pytest.raises(CandidateFailure, match=report):
        check(
            queue, cpu.device, start(cpu.device, "direct"), case, lambda x: x.replace(right, wrong)
        )


def under_oclgrind(tmp_path, *arguments):
    if not OCLGRIND.exists():
        pytest.skip("needs Oclgrind")
    (tmp_path / "oclgrind.icd").write_text(str(OCLGRIND))
    settings = {
        "OCL_ICD_VENDORS": str(tmp_path),
        "OCLGRIND_DATA_RACES": "1",
        "PYOPENCL_NO_CACHE": "1",
        "PYTHONPATH": os.pathsep.join(sys.path),
        "CLGEMM_TUNER_DEVICE": "",
    }
    script = f"import gemm_check; gemm_check.check_small_cases{arguments!r}"
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)


@pytest.mark.parametrize("variant", GEMM.variants)
def test_oclgrind_finds_no_stray_access_and_no_race(tmp_path, variant):
    finished = under_oclgrind(tmp_path, variant)
    assert (finished.returncode, finished.stderr) == (0, "")


def test_oclgrind_finds_a_planted_race(tmp_path):
    finished = under_oclgrind(tmp_path, "tiled", ("barrier(CLK_LOCAL_MEM_FENCE);", ""))
    assert "data race" in finished.stderr
