"""The variants `vnni` and `amx`: on a processor that has their instructions, and AMX emulated."""

import ctypes
import re
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from amx_emulation import with_emulated_amx
from blas_support import GEMM, drawn_for, problem, require_feature, store, typed_problem, with_split
from kernel_check import check

from clgemm_tuner import Database, blas, catalog
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.runtime import features
from clgemm_tuner.runtime.devices import open_queue

slow, x86 = pytest.mark.slow, pytest.mark.x86
NUMBERS = [1, pytest.param(3, marks=slow), 10, pytest.param(11, marks=slow)]
CPUINFO_FLAGS = {"avx512_vnni": "avx512_vnni", "avx512_bf16": "avx512_bf16", "amx": "amx_bf16"}


def feature_for(variant, shape):
    return GEMM.variants[variant].feature(shape.options["a_type"])


def check_layouts(attached, device, shape, variant, seed, edit=lambda source: source):
    """The blocks are small, so that each loop runs several times."""
    drawn = drawn_for(device, shape, variant, seed).parameters
    blocks = {"mc": 32 if variant == "amx" else 96, "nc": 256, "kc": 512, "split": 1}
    blocks, device = blocks | {"split_k": 1}, replace(device, compute_units=1)
    candidate, queue = Candidate.of(variant, drawn | blocks), open_queue(attached.handle)
    for letters in ("NN", "NT", "TN", "TT"):
        options = dict(zip(("trans_a", "trans_b"), letters, strict=True))
        for sizes, fields in (
            ((421, 277, 531, 1), {"offset": 3, "gap": 2}),
            ((64, 48, 128, 3), {"beta": 3}),
            ((1, 2, 1, 1), {}),
            ((5, 3, 0, 1), {"beta": 3}),
        ):
            case = GEMM.spot_check(shape, sizes, options, **fields)
            assert check(queue, device, candidate, case, edit) == [f"gemm_{variant}"]


@x86
@pytest.mark.parametrize("variant", ["vnni", "amx"])
@pytest.mark.parametrize("number", NUMBERS)
def test_every_layout_on_the_processor(pocl, variant, number):
    shape = typed_problem(number)
    check_layouts(pocl, require_feature(pocl, feature_for(variant, shape)), shape, variant, number)


@pytest.mark.parametrize("number", [pytest.param(x, marks=slow) for x in (1, 10)])
def test_every_layout_with_emulated_amx(pocl, number):
    device = replace(pocl.device, features=("amx",))
    check_layouts(pocl, device, typed_problem(number), "amx", number, with_emulated_amx)


@x86
@slow
@pytest.mark.parametrize("number", [3, 11])
def test_amx_is_still_right_if_linux_refuses_it(pocl, number):
    """This also assembles the real instructions."""
    if "avx512" not in pocl.device.version:
        pytest.skip("needs AVX-512")

    def asking_for_nothing(source):
        assert '"S"(18L)' in source or "gemm_amx" not in source
        return source.replace('"S"(18L)', '"S"(999L)')

    device = replace(pocl.device, features=("amx",))
    check_layouts(pocl, device, typed_problem(number), "amx", number, asking_for_nothing)


@x86
@slow
@pytest.mark.parametrize("variant", ["vnni", "amx"])
def test_the_split_and_the_epilogue(pocl, variant):
    shape = problem(a_type="bfloat16", bias=True, activation="gelu")
    device = require_feature(pocl, feature_for(variant, shape))
    start = Candidate.of(variant, GEMM.variants[variant].starting_configs(device, shape)[0])
    case = GEMM.spot_check(shape, (70, 33, 600, 2), {}, beta=3, bias_along="n")
    for parts, last in ((1, f"gemm_{variant}"), (3, "gemm_join")):
        assert check(open_queue(pocl.handle), device, with_split(start, parts), case)[-1] == last


@x86
@pytest.mark.parametrize("variant", ["vnni", "amx"])
def test_subnormal_inputs_count(pocl, launched, variant):
    shape = problem(100, 100, 100, a_type="bfloat16")
    device = require_feature(pocl, feature_for(variant, shape))
    start = GEMM.variants[variant].starting_configs(device, shape)[0]
    store(device, shape, Candidate.of(variant, start))
    large, tiny = np.full((100, 100), 2.0**120), np.zeros((100, 100))
    tiny[3, 98], tiny[99, 1] = -(2.0**-133), 2.0**-127
    for a, b in ((large, tiny), (tiny, large)):
        got = blas.gemm(a.astype(ml_dtypes.bfloat16), b.astype(ml_dtypes.bfloat16))
        assert np.array_equal(got.astype(float), a @ b)
    assert {name for name, _ in launched} == {f"gemm_{variant}"}


@x86
def test_the_extremes_of_int8_are_exact(pocl, launched):
    has_amx = "amx" in require_feature(pocl, "avx512_vnni").features
    values = np.random.default_rng(0).choice([-128, -1, 0, 127], (2, 300, 300))
    a, b = values.astype(np.int8)
    assert np.array_equal(blas.gemm(a, b), values[0] @ values[1])
    assert [name for name, _ in launched] == ["gemm_amx" if has_amx else "gemm_vnni"]


@pytest.mark.parametrize(
    ("vendor", "found", "for_bfloat16", "for_int8"),
    [
        ("GenuineIntel", ("amx", "avx512_bf16", "avx512_vnni"), "amx", "amx"),
        ("GenuineIntel", ("avx512_bf16", "avx512_vnni"), "packed", "vnni"),
        ("AuthenticAMD", ("avx512_bf16", "avx512_vnni"), "vnni", "vnni"),
        ("AuthenticAMD", (), "packed", "packed"),
    ],
)
@pytest.mark.parametrize("cores", [2, 384])
def test_the_default_for_a_large_call(pocl, cores, vendor, found, for_bfloat16, for_int8):
    device = replace(pocl.device, name="a CPU", vendor=vendor, features=found, vector_bytes=64)
    device = replace(device, compute_units=cores, max_buffer_bytes=8 << 30)
    for a_type, variant in (("bfloat16", for_bfloat16), ("int8", for_int8)):
        answer = Database().lookup(device, "xgemm", m=4096, n=4096, k=4096, a_type=a_type)
        assert answer.variant == variant


@x86
@slow
@pytest.mark.parametrize("variant", ["vnni", "amx"])
@pytest.mark.parametrize(
    ("dtype", "value", "terms"), [(np.int8, -128, 140_000), (ml_dtypes.bfloat16, 0.7, 1_200_000)]
)
def test_a_long_sum_into_float_is_right_with_a_stored_winner(pocl, variant, dtype, value, terms):
    """The sum of int8 would overflow an int32."""
    shape = problem(3, 3, terms, a_type=dtype, c_type="float", trans_a="T")
    device = require_feature(pocl, feature_for(variant, shape))
    start = Candidate.of(variant, GEMM.variants[variant].starting_configs(device, shape)[0])
    store(device, shape, with_split(start, 1))
    x = np.full((3, terms), value, dtype)
    ran = blas.explain(blas.gemm, x, x, trans_b="T", c_type="float").variant
    assert (ran == variant) == (dtype != np.int8)
    got = blas.gemm(x, x, trans_b="T", c_type="float")
    assert np.allclose(got, terms * float(x[0, 0]) ** 2, rtol=1e-4, atol=0)


@x86
def test_the_probe_finds_what_linux_lists(pocl, recwarn, monkeypatch):
    if "avx512" not in pocl.device.version:
        pytest.skip("needs AVX-512")
    monkeypatch.setattr(features, "_PROBED", {})
    with open("/proc/cpuinfo") as stream:
        flags = stream.read().split()
    listed = {name for name, flag in CPUINFO_FLAGS.items() if flag in flags}
    if ctypes.CDLL(None).syscall(158, 0x1023, 18):  # Linux does not let this process use AMX
        listed.discard("amx")
    assert set(features.probed(pocl.handle).features) == listed and not recwarn


def test_the_probes_expected_result_with_emulated_amx(pocl, monkeypatch):
    feature = catalog.features()["amx"]
    source = re.sub(r"#if defined\(__x86.*", "#if 1", with_emulated_amx(feature.probe().source))
    source = re.sub(r'__asm__ volatile\("cpuid".*', "b = c = 0, d = 1 << 22 | 1 << 25;", source)
    source = re.sub(r'__asm__\("v.*', "", source)
    emulated = replace(feature, probe=lambda: Kernel("probe", source), extension=None)
    monkeypatch.setattr(catalog, "features", lambda: {"amx": emulated})
    monkeypatch.setattr(features, "_PROBED", {})
    assert features.probed(pocl.handle).features == ("amx",)
