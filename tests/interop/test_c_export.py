"""Tests that the exported C header gives the same answers as Python."""

import contextlib
import itertools
import os
import random
import subprocess
from dataclasses import replace

import made_up_devices as made_up
import pytest
from blas_support import drawn_for, problem, problem_of, start, store, with_split
from c_support import (
    STRICT,
    Oracle,
    compile_with,
    compiler,
    drivers_for_c,
    in_words,
    random_calibration,
    require_opencl_headers,
    write_library_and_database,
)
from clgemm_tuner.tuners.common.gpu_families import FAMILIES
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up_devices import AVX2, AVX512, GTX, H200, NASTY_NAMES, RADEON, SMALLER_HOPPER
from process_support import ROOT

from clgemm_tuner import Database, catalog
from clgemm_tuner.cli.main import main
from clgemm_tuner.interop.c_export import header
from clgemm_tuner.model import ptx_retarget
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.runtime.features import probed
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.fallback import EntryLookup
from clgemm_tuner.store.selection import Selection
from clgemm_tuner.store.sources import assumed_device, sources_for, sources_for_name

PAIRS = (*made_up.SAME_DEVICE, *made_up.OTHER_DEVICES)
NAMED = [Device(name) for name in (*NASTY_NAMES, *(first for first, _ in PAIRS[2:]))]
# A device of each family, with the least limits that the family allows.
IN_FAMILIES = [
    replace(one.least_member, name=one.name, compute_units=8 * one.units_in_a_core + 5)
    for one in FAMILIES
]
RECORDED = [H200, SMALLER_HOPPER, GTX, RADEON, AVX2, AVX512, replace(AVX2, compute_units=64)]
RECORDED += [replace(IN_FAMILIES[0], name="Arc A380", compute_units=128)]
UNRECORDED = [
    replace(H200, name="NVIDIA GH200", compute_units=120, global_bytes=1 << 30, driver="600"),
    replace(GTX, name="NVIDIA GeForce GTX 1080", driver="600"),
    replace(GTX, name="Quadro P4000", compute_units=14),
    replace(GTX, name="Tesla K80", architecture="sm_37"),
    replace(RADEON, name="gfx1030:xnack-", compute_units=40),
    replace(RADEON, name="gfx1100", max_buffer_bytes=1 << 20),
    replace(AVX2, name="cpu-haswell-AMD EPYC"),
    replace(AVX2, name="cpu-znver3-AMD Ryzen", compute_units=400),
    replace(AVX2, name="cpu-cortex-a72", vendor="ARM", vector_bytes=16),
    Device("Acme X1", "Acme", compute_units=3),
    Device("Acme X0", "Acme", max_group_size=1, max_group_shape=(1, 1, 1), local_bytes=1024),
    made_up.ADRENO_740,
    *IN_FAMILIES,
]
NAMES = [
    *(name for pair in PAIRS for name in pair),
    *(*NASTY_NAMES, "H200", "Adreno 730", "QUALCOMM Adreno(TM)", "GeForce RTX 9999", "AMD EPYC 9"),
]
SIZES = (1, 3, 16, 64, 100, 128, 256, 1000, 1024, 4096)
# The first has every GEMM variant, and the second conjugates.
HALF_GEMM = Selection(routines=["xgemm"], precisions=[16])
OTHERS = Selection(
    routines=["xaxpy", "xdot", "xgemv", "xger", "pad", "transpose"], precisions=[3232]
)


def random_file(device, selection, count, shipped=False):
    """Return a file of random winners, some of which do not fit other devices or calls."""
    draw, entries, kernels = random.Random(f"{device}{shipped}"), [], {}
    for _ in range(count):
        routine = catalog.routine(draw.choice(selection.routines))
        flags = {name: draw.choice(SIZES[2:]) for name in "mnk"}
        flags |= {f"trans_{x}": draw.choice("NNTC") for x in "ab"}
        shape = problem_of(routine.name, precision=selection.precisions[0], **flags)
        for_it = [one for one in routine.variants.values() if one.suits(device, shape)]
        variant = draw.choice([x for x in for_it if x.applies_to(device, shape) is not False])
        if (key := (routine, variant, draw.randrange(2))) not in kernels:
            starts = variant.starting_configs(device, shape)
            is_drawn = key[2] and variant.name not in ("tiled", "sliced")  # slow to list
            kernels[key] = (
                drawn_for(device, shape, variant.name, count)
                if is_drawn
                else Candidate.of(variant.name, draw.choice(starts))
            )
        entries.append(Entry(shape, kernels[key], 1.0, device.driver, "2026-01-01"))
    first = entries[0].candidate
    spoilt = Candidate.of(first.variant, {x: f"{y}" for x, y in first.items})
    entries.insert(0, replace(entries[0], candidate=spoilt))
    shape = entries[-1].problem  # as a later release might store it
    unknown = Problem.of(shape.routine, shape.sizes, shape.options | {"activation": "swish"})
    entries[-1] = replace(entries[-1], problem=unknown) if count > 1 else entries[-1]
    entries = [replace(x, timing="burst", time_ms=draw.choice([1, 0.01])) for x in entries]
    has_calibration = count > 1 and draw.random() < 0.6
    precision = selection.precisions[0] if "xgemm" in selection.routines else 16
    calibrations = (random_calibration(device, draw, precision),) if has_calibration else ()
    return replace(DeviceFile.of(device, entries), shipped=shipped, calibrations=calibrations)


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """Return, for each routine, the device files and a C program built with their header."""
    compiler("cc")
    made = {}
    for selection in (HALF_GEMM, OTHERS):
        folder, count = tmp_path_factory.mktemp("header"), 25 * min(len(selection.routines), 3)
        files = [random_file(device, selection, count) for device in RECORDED]
        files += [random_file(device, selection, 1) for device in (*NAMED, made_up.ADRENO_730)]
        files += [random_file(device, selection, count, shipped=True) for device in (H200, AVX2)]
        (folder / "clgemm_tuner.h").write_text(header(files, selection))
        oracle = Oracle(folder)
        made |= dict.fromkeys(selection.routines, (files, oracle, selection.precisions[0], folder))
    yield made
    for oracle in {one[1] for one in made.values()}:
        oracle.close()


def placed(routine, shape, offset, gap):
    """Return Python's values and C's fields for a call with these offsets and gaps."""
    conjugated = "".join(name[-1] for name, letter in shape.options.items() if letter == "C")
    case = routine.case_type(
        shape, 2, -3, offset=offset, gap=gap, step=1 + gap, conjugated=conjugated
    )
    fields = {"alpha": 2, "beta": -3}
    for name, dimensions in case.shapes.items() if offset or gap else ():
        if len(dimensions) == 1:
            fields |= {f"{name}_offset": offset, f"{name}_inc": 1 + gap}
        elif dimensions:
            ld = dimensions[-2] + gap
            fields |= {f"{name}_offset": offset, f"{name}_ld": ld}
            fields[f"{name}_stride"] = ld * dimensions[-1] + gap
        else:
            fields[f"{name}_offset"] = offset
    return case.values, fields


# This is a single test, so that only one process has to make the headers.
@pytest.mark.slow
def test_c_gives_pythons_answer(exports):
    matches = set()

    @settings(max_examples=700)
    @given(
        asked=st.sampled_from([*RECORDED, *UNRECORDED]) | st.sampled_from(NAMES),
        name=st.just("xgemm") | st.sampled_from(OTHERS.routines),
        sizes=st.tuples(*[st.sampled_from(SIZES) | st.integers(1, 20_000)] * 3),
        batch=st.sampled_from([1, 1, 1, 3]),
        letters=st.tuples(*[st.sampled_from("NTC")] * 2),
        layout=st.sampled_from([(0, 0), (0, 0), (3, 0), (16, 8), (0, 1)]),
        alpha=st.sampled_from([2, 2, 2, 0]),
    )
    def same_answer(asked, name, sizes, batch, letters, layout, alpha):
        routine, (files, oracle, precision, _) = catalog.routine(name), exports[name]
        flags = dict(zip(("m", "n", "k", "trans_a", "trans_b"), (*sizes, *letters), strict=True))
        flags |= {"batch": batch, "precision": precision}
        flags = {one.name: flags[one.name] for one in routine.problem_flags if one.name in flags}
        shape = problem_of(name, **flags)
        values, fields = placed(routine, shape, *layout)
        if not alpha and name != "xdot":  # then no input is read
            size = {"xgemm": "k", "xgemv": "terms"}.get(name, "inside_m")
            values, fields = values | {"alpha": 0, size: 0}, fields | {"alpha": 0}
        if isinstance(asked, str):
            device, sources = sources_for_name(asked, files)
        else:
            device, sources = asked, sources_for(asked, files)
        answer = EntryLookup(routine, device, shape, values).answer(sources)
        if answer.entry and not sources.knows_limits:
            device = assumed_device(device, answer.entry.device)
        plan = routine.plan(device, shape, answer.candidate).for_call(values)
        if not alpha and name in ("xaxpy", "xger"):
            plan = Plan(())
        assert oracle.lookup(asked, name, **flags, **fields) == in_words(answer, plan)
        matches.add(answer.match)

    same_answer()
    assert matches == {"exact", "nearest", "architecture", "vendor", "default"}
    check_real_members_of_families(exports["xgemm"][1], exports["xgemm"][0])
    check_odd_limits(exports["xgemm"][1])
    check_refusals(exports["xgemm"][1], exports["xgemv"][1])
    check_the_step_after_the_build(exports["xgemm"][1])
    source = exports["xgemm"][3] / "user.cpp"
    source.write_text('#include "clgemm_tuner.h"\n#include "clgemm_tuner.h"\n')
    compile_with("c++", "-std=c++11", *STRICT, "-fsyntax-only", source)


@pytest.mark.slow
def test_the_library_weighs_compiled_plans_against_built_in_ones_as_python_does(tmp_path):
    gemm, selection = catalog.routine("xgemm"), Selection(routines=["xgemm"], precisions=[64])
    tuned = [RADEON, AVX2, replace(AVX2, compute_units=64)]
    files = [random_file(device, selection, 25) for device in tuned]
    files += [random_file(device, selection, 25, shipped=True) for device in (RADEON, AVX2, AVX512)]
    files, matches = write_library_and_database(tmp_path, files, selection), set()

    @settings(max_examples=400)
    @given(
        device=st.sampled_from([*tuned, AVX512, *UNRECORDED[4:8]]),
        sizes=st.tuples(*[st.sampled_from(SIZES)] * 3),
        letters=st.tuples(*[st.sampled_from("NT")] * 2),
        layout=st.sampled_from([(0, 0), (3, 1)]),
    )
    def same_answer(device, sizes, letters, layout):
        flags = dict(zip(("m", "n", "k", "trans_a", "trans_b"), (*sizes, *letters), strict=True))
        shape = problem_of("xgemm", **flags, precision=64)
        values, fields = placed(gemm, shape, *layout)
        answer = EntryLookup(gemm, device, shape, values).answer(sources_for(device, files))
        plan = gemm.plan(device, shape, answer.candidate).for_call(values)
        said = oracle.lookup(device, "xgemm", precision=64, **flags, **fields)
        assert said == in_words(answer, plan)
        matches.add((answer.match, answer.entry and answer.entry.shipped))

    with contextlib.closing(Oracle(tmp_path)) as oracle:
        same_answer()
    assert matches >= {*itertools.product(("nearest", "architecture"), (True, False))}


def test_c_gives_pythons_helmholtz_operator(tmp_path):
    routine, form = catalog.routine("helmholtz"), {"lx": 10, "vector": 1, "compressed": 1}
    tuned = problem_of("helmholtz", precision=64, elements=1000, **form)
    winner = Candidate.of("mma", routine.variants["mma"].starting_configs(H200, tuned)[1])
    files = [DeviceFile.of(H200, [Entry(tuned, winner, 1.0, H200.driver, "2026-01-01")])]
    (tmp_path / "clgemm_tuner.h").write_text(header(files, Selection(routines=["helmholtz"])))
    with contextlib.closing(Oracle(tmp_path)) as oracle:
        for device, flags, offset in itertools.product(
            (H200, UNRECORDED[0], RADEON, AVX2), (form, {}), (0, 3)
        ):
            flags = flags | {"precision": 64, "elements": 1000 + offset}
            shape, fields = problem_of("helmholtz", **flags), {"h1_offset": offset, "g_copies": 5}
            values = routine.dense_values(shape) | fields
            question = EntryLookup(routine, device, shape, values)
            answer = question.answer(sources_for(device, files))
            plan = routine.plan(device, shape, answer.candidate).for_call(values)
            assert oracle.lookup(device, "helmholtz", **flags, **fields) == in_words(answer, plan)
        (refusal,) = oracle.lookup(H200, "helmholtz", precision=64, elements=9, **form)
        assert refusal == oracle.lookup(H200, "helmholtz", elements=0)[0]  # with no copies


def check_real_members_of_families(oracle, files):
    """Their limits exceed those of their classes, which must not change GEMM's default."""
    gemm = catalog.routine("xgemm")
    sizes = ((4096, 4096, 4096), (1024, 1024, 1024), (999, 7, 5000), (80, 80, 30_000), (9, 9, 9))
    for device, (m, n, k) in itertools.product(made_up.COMPILED_FOR.values(), sizes):
        flags = {"m": m, "n": n, "k": k, "batch": 2, "precision": 16}
        shape = problem(**flags)
        values, fields = placed(gemm, shape, 0, 0)
        answer = EntryLookup(gemm, device, shape, values).answer(sources_for(device, files))
        if answer.match == "default" and not answer.skipped:
            plan = gemm.plan(device, shape, answer.candidate).for_call(values)
            assert oracle.lookup(device, "xgemm", **flags, **fields) == in_words(answer, plan)


def check_odd_limits(oracle):
    """Check that a device between the header's classes gets a kernel that fits it."""
    gemm = catalog.routine("xgemm")

    @given(
        like=st.sampled_from(RECORDED),
        items=st.sampled_from([1, 12, 64, 300, 1024]),
        local_bytes=st.sampled_from([1 << 10, 16 << 10, 40 << 10, 64 << 10]),
        features=st.integers(0, 7),
        size=st.sampled_from(SIZES),
    )
    def fits(like, items, local_bytes, features, size):
        device = replace(like, max_group_size=items, local_bytes=local_bytes)
        device = replace(device, features=like.features[:features])
        _, kernel, *_ = oracle.lookup(device, "xgemm", precision=16, m=size, n=size, k=size)
        variant, *pairs = (word.split("=") for word in kernel.split())
        config = {name: int(value) if value.isdigit() else value for name, value in pairs}
        shape = problem(size, size, size, precision=16)
        assert not gemm.why_unusable(
            device, shape, Candidate.of(*variant, config), gemm.dense_values(shape)
        )

    fits()


def check_refusals(gemm, gemv):
    call = {"precision": 16, "m": 8, "n": 8, "k": 8}
    for device, change, words in (
        (H200, {"precision": 32}, "the header lacks"),
        (H200, {"activation": "relu"}, "the header lacks"),
        (H200, {"k": 0}, "out of range"),
        (H200, dict.fromkeys("mnk", 1 << 30), "out of range"),
        (H200, {"a_ld": 7}, "out of range"),
        (H200, {"c_ld": 1 << 62}, "out of range"),
        (H200, {"c_offset": -7}, "out of range"),
        (H200, {"batch": 2, "c_stride": 0}, "out of range"),
        (H200, {"alpha_imaginary": 1}, "cannot hold alpha"),
        (replace(H200, compute_units=0), {}, "not filled in"),
    ):
        (said,) = gemm.lookup(device, "xgemm", **call | change)
        assert words in said
    assert gemm.lookup(H200, "XGEMM", **call, trans_a="t", batch=2, a_stride=0)[1:]
    call = {"precision": 3232, "m": 8, "n": 8}
    for change in ({"batch": 2}, {"x_conjugate": 1}, {"y_inc": 0}, {"x_inc": -1, "x_offset": 6}):
        assert "out of range" in gemv.lookup(H200, "xgemv", **call | change)[0]
    assert gemv.lookup(H200, "xgemv", **call, x_inc=-1, x_offset=7)[1:]


def check_the_step_after_the_build(oracle):
    pieces = (
        *(".version 8.5\n", ".version 8.7\n", ".version 10.0\n", ".version x\n", "mov.u32 %r1;\n"),
        *(".target sm_90, texmode\n", ".target sm_90\n", ".target sm_90a\n", ".target sm_80\n"),
        *(".reqntid 384, 1, 1\n", f"\t{ptx_retarget.MARKER}wgmma.fence;\n", "// sm_90a\n"),
    )

    @given(st.lists(st.sampled_from(pieces)))
    def same_binary(lines):
        binary = "".join(lines).encode() + b"\0"
        assert oracle.retarget(binary) == ptx_retarget.retarget(binary)

    same_binary()


def test_the_example_runs_the_devices_winner(attached, tmp_path, capsys):
    require_opencl_headers(tmp_path)
    device = probed(attached.handle)
    variant = "packed" if device.is_cpu else "wgmma" if "wgmma" in device.features else "tiled"
    winner = with_split(start(device, variant, precision=16), 2)
    store(device, problem(264, 136, 520, precision=16), winner)
    export = ["db", "export", "--routine", "xgemm", "--precision", "16"]
    assert main([*export, "--output", str(tmp_path / "clgemm_tuner.h")]) == 0
    assert "Wrote 1 entry of 1 device" in capsys.readouterr().out
    program, source = tmp_path / "gemm", ROOT / "examples" / "gemm_in_c.c"
    compile_with(
        "cc", "-std=c99", *STRICT, f"-I{tmp_path}", source, "-lOpenCL", "-lm", "-o", program
    )
    environment = os.environ | drivers_for_c(tmp_path / "vendors")
    for sizes, matches in (
        ((264, 136, 520), {"exact"}),
        ((263, 131, 517), {"nearest", "default"}),
        ((5, 3, 7), {"default"}),
    ):
        command = [program, "16", *map(str, sizes), device.name]
        ran = subprocess.run(command, capture_output=True, text=True, env=environment)
        answer = Database().lookup(
            device, "xgemm", precision=16, **dict(zip("mnk", sizes, strict=True))
        )
        assert answer.match in matches
        assert ran.stdout.splitlines()[1:] == [
            f"{answer.match}: {answer.candidate}",
            f"0 of {sizes[0] * sizes[1]} checked elements are wrong",
        ], ran.stderr
