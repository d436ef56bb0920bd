"""The `matrix` variant with each row of the table: emulated on PoCL, and on a GPU that has it."""

import random
from dataclasses import replace

import pytest
from blas_support import GEMM, drawn_for, problem, with_split
from clgemm_tuner.tuners.common.matrix_instructions import INSTRUCTIONS
from kernel_check import check
from matrix_emulation import emulated

from clgemm_tuner import catalog
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.runtime import features
from clgemm_tuner.runtime.devices import open_queue

MATRIX = GEMM.variants["matrix"]


def some_are_slow(names, quick):
    return [pytest.param(x, marks=() if x in quick else pytest.mark.slow) for x in names]


def with_row(device, name):
    return replace(device, features=(name,), max_group_size=256, local_bytes=64 << 10)


def passes_probe(attached, monkeypatch, name, edit):
    feature = catalog.features()[name]
    kernel = Kernel("probe", edit(feature.probe().source))
    changed = replace(feature, probe=lambda: kernel, extension=None)
    monkeypatch.setattr(catalog, "features", lambda: {name: changed})
    monkeypatch.setattr(features, "_PROBED", {})
    return features.probed(attached.handle).features == (name,)


@pytest.mark.parametrize("name", some_are_slow(INSTRUCTIONS, ["arc_b_half", "cdna2_double"]))
def test_a_probe_passes_with_the_vendors_layout(pocl, monkeypatch, name):
    assert passes_probe(pocl, monkeypatch, name, emulated)


def test_a_probe_fails_with_another_layout(pocl, monkeypatch):
    def as_on_rdna3(source):
        return emulated(source).replace("16 * (i / 8) + j", "16 * (i % 2) + j")

    with pytest.warns(UserWarning, match="rdna4_half builds"):
        assert not passes_probe(pocl, monkeypatch, "rdna4_half", as_on_rdna3)


@pytest.mark.parametrize("name", some_are_slow(INSTRUCTIONS, ["rdna3_half"]))
def test_a_row_is_right_when_emulated(pocl, name):
    """The tile is small, since PoCL is slow to compile the emulation's barriers."""
    device, row, draw = with_row(pocl.device, name), INSTRUCTIONS[name], random.Random(name)
    wide = {"int8": "float", "double": "double"}.get(row.type, "float")
    shape = problem(a_type=row.type, c_type=draw.choice([None, wide]))
    sub_m, sub_n = draw.choice([(16, 32), (32, 16)])
    config = {"instruction": name, "block_m": 2 * sub_m, "block_n": 2 * sub_n, "band": 4}
    config |= {"sub_m": sub_m, "sub_n": sub_n, "pad_bytes": draw.choice([0, 16, 64]), "split_k": 1}
    config["line_bytes"] = max(row.fragments.step_bytes, row.family.lanes * 2)
    assert not MATRIX.space(device, shape).violation(config)
    queue, candidate = open_queue(pocl.handle), Candidate.of("matrix", config)
    for sizes, letters, fields in (
        ((71, 67, 133, 1), "NT", {"beta": 3, "offset": 1, "gap": 2}),
        ((20, 70, 80, 2), "TN", {}),
        ((66, 64, 272, 1), "TN", {}),  # has whole tiles, and an aligned C
    ):
        options = dict(zip(("trans_a", "trans_b"), letters, strict=True))
        case = GEMM.spot_check(shape, sizes, options, **fields)
        assert check(queue, device, candidate, case, emulated)[-1] == "gemm_matrix"


@pytest.mark.slow
def test_the_split_and_the_epilogue_when_emulated(pocl):
    device = with_row(pocl.device, "rdna4_bfloat16")
    shape = problem(a_type="bfloat16", bias=True, activation="relu")
    config = MATRIX.starting_configs(device, shape)[-1]
    case = GEMM.spot_check(shape, (70, 33, 300, 2), {}, beta=3, bias_along="n")
    for parts, last in ((1, "gemm_matrix"), (3, "gemm_join")):
        candidate = with_split(Candidate.of("matrix", config), parts)
        assert check(open_queue(pocl.handle), device, candidate, case, emulated)[-1] == last


@pytest.mark.parametrize("name", INSTRUCTIONS)
def test_a_row_has_starting_configurations_but_is_never_a_default(cpu, name):
    plain = replace(cpu.device, kind="gpu", max_group_size=256, local_bytes=64 << 10)
    device, shape = with_row(plain, name), problem(a_type=INSTRUCTIONS[name].type)
    if name.startswith("ampere"):
        device = replace(device, features=(name, "local_163k"))
    starts = MATRIX.starting_configs(device, shape)
    assert starts and not any(map(MATRIX.space(device, shape).violation, starts))
    assert "matrix" not in {one.variant for _, one in GEMM.defaults(device, shape.sizeless)}
    reason = GEMM.why_unusable(plain, shape, Candidate.of("matrix", starts[0]), {})
    assert (
        reason == f"this device or driver lacks a matrix instruction for {INSTRUCTIONS[name].type}"
    )


@pytest.mark.gpu
@pytest.mark.parametrize("attached", ["gpu"], indirect=True)
@pytest.mark.parametrize("a_type", ["half", "bfloat16", "int8", "double"])
@pytest.mark.parametrize("seed", [None, 1])
def test_a_gpus_own_rows_pass_the_spot_checks(attached, queue, a_type, seed):
    device, shape = features.probed(attached.handle), problem(a_type=a_type)
    starts = MATRIX.starting_configs(device, shape) or pytest.skip("needs a matrix instruction")
    space = MATRIX.space(device, shape)
    first = Candidate.of("matrix", next(x for x in starts if not space.violation(x)))
    candidate = drawn_for(device, shape, "matrix", seed) if seed else first
    for case in GEMM.spot_checks(shape):
        if not GEMM.why_unusable(device, case.problem, candidate, case.values):
            assert "gemm_matrix" in check(queue, device, candidate, case)
