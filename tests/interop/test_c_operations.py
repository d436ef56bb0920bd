"""Tests that C chooses and launches as Python does for every operation, composed ones included."""

import contextlib
import functools
import os
import random
import re
import subprocess
from dataclasses import replace

import pytest
from blas_support import drawn_for, problem_of, start, store
from c_support import (
    STRICT,
    Oracle,
    compile_with,
    drivers_for_c,
    in_words,
    require_opencl_headers,
    write_library_and_database,
)
from made_up_devices import AVX2, H200
from process_support import ROOT

from clgemm_tuner import Database, catalog
from clgemm_tuner.cli.main import main
from clgemm_tuner.interop.c_export import header
from clgemm_tuner.model.composition import expanded
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.runtime.features import probed
from clgemm_tuner.store.compiled.forms import (
    call_fields,
    forms_for,
    names_in,
    with_called_routines,
)
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.fallback import EntryLookup
from clgemm_tuner.store.planner import DatabasePlanner
from clgemm_tuner.store.selection import Selection
from clgemm_tuner.store.sources import sources_for

DEVICES = (H200, AVX2, replace(H200, name="NVIDIA GH200", compute_units=120), Device("Acme"))
CALLS_OF_AN_OPERATION = 12
LAYOUT_FIELDS = set(call_fields().layout)


def file_of(device, forms, draw):
    """Return a file with winners of every routine, at the sizes of some of its spot checks."""
    entries = []
    for name in sorted({form.problem.routine for form in forms}):
        routine = catalog.routine(name)
        for form in draw.choices([x for x in forms if x.problem.routine == name], k=3):
            stored = routine.stored_and_implied(form.problem)[0]
            sizes = draw.choice(checks_of(routine, form.problem)).problem.sizes
            shape = stored.with_sizes({x: max(size, 1) for x, size in sizes.items()})
            variants = [x for x in routine.variants.values() if x.suits(device, shape)]
            variant = draw.choice([x for x in variants if x.applies_to(device, shape) is not False])
            if name == "xgemm":  # its spaces are slow to list
                winner = Candidate.of(variant.name, variant.starting_configs(device, shape)[-1])
            else:
                winner = drawn_for(device, shape, variant.name, draw.random())
            entries.append(Entry(shape, winner, 1e-3, device.driver, "2026-01-01"))
    return DeviceFile.of(device, entries)


@functools.cache
def checks_of(routine, problem):
    """Return the spot checks of the problem's operation."""
    usual = next(x for x in routine.usual_problems())
    stored, implied = routine.stored_and_implied(problem)
    checks = routine.spot_checks(stored.with_sizes(usual.sizes))
    checks = [x for x in checks if type(x) is routine.case_type and not getattr(x, "back", False)]
    wanted = routine.implied_options | implied
    return [
        x
        for x in checks
        if routine.implied_options | routine.stored_and_implied(x.problem)[1] == wanted
    ]


def drawn_case(routine, form, draw):
    """Return a spot check, changed to the form and to what a caller in C can describe."""
    check = draw.choice(checks_of(routine, form.problem))
    least = {size.name: size.minimum for size in routine.sizes}
    sizes = {x: max(size, least[x]) for x, size in check.problem.size_items}
    if draw.random() < 0.3:
        sizes |= {x: sizes[x] + draw.choice([1, 700, 9000]) for x in ("m", "n") if x in sizes}
    specs = routine.interface(form.problem.options).operands
    conjugated = "".join(
        name
        for name, spec in specs.items()
        if spec.trans == "C" or (len(spec.shape) == 1 and spec.conjugable and draw.random() < 0.5)
    )
    if routine.name == "xsyr2k" and conjugated:  # its one transpose is for both A and B
        conjugated = "ab"
    is_packed = any(spec.storage.form == "packed" for spec in specs.values())
    layout = {"inc": 1, "conjugated": conjugated} | ({"step": 1} if is_packed else {})
    scalars = {"alpha": draw.choice([2, 2, 2, 0]), "beta": -3}
    return replace(check, problem=form.problem.with_sizes(sizes), **layout, **scalars)


def fields_of(routine, form, case):
    """Return the fields of `clgt_call` that describe the case."""
    fields = dict(case.values)
    for name, view in case.views.items():
        spec = case.interface.operands[name]
        view = view.transposed if spec.passed_as_op and spec.is_transposed else view
        if len(view.shape) > 1 and not spec.broadcast:
            fields |= {f"{name}_ld": view.strides[-1], f"{name}_stride": view.strides[0]}
    terms = routine.call_terms(form.problem).values.values()
    named = {name for term in terms for name in names_in(term)} & LAYOUT_FIELDS
    fields = {name: fields[name] for name in named if name in fields}
    return (
        fields
        | case.problem.sizes
        | dict(form.options_given)
        | {"alpha": case.alpha, "beta": case.beta}
    )


def pythons_answer(routine, device, files, case):
    values, interface, sources = case.values, case.interface, sources_for(device, files)
    if case.alpha == 0 and interface.zeroed_without_alpha:
        values[interface.zeroed_without_alpha] = 0
    sizes = {name: max(size, 1) for name, size in case.problem.size_items}
    stored, implied = routine.stored_and_implied(case.problem.with_sizes(sizes))
    answer = EntryLookup(routine, device, stored, values, form=implied).answer(sources)
    if case.alpha == 0 and interface.skipped_without_alpha:
        return answer, Plan(())
    plan = routine.plan(device, case.problem.sizeless, answer.candidate)
    return answer, expanded(plan, values, DatabasePlanner(device, sources)).for_call(values)


@pytest.mark.slow
@pytest.mark.parametrize(("precision", "export"), [(3232, "library"), (64, "header")])
def test_every_operation_is_launched_as_in_python(tmp_path, precision, export):
    draw, selection = (
        random.Random(precision),
        with_called_routines(Selection(precisions=[precision])),
    )
    forms = [x for x in forms_for((), selection) if x.problem.routine != "helmholtz"]
    files = [file_of(device, forms, draw) for device in DEVICES[:2]]
    if export == "header":
        (tmp_path / "clgemm_tuner.h").write_text(header(files, selection))
    else:
        files = write_library_and_database(tmp_path, files, selection)
    matches, most_launches = set(), 0
    with contextlib.closing(Oracle(tmp_path)) as oracle:
        for name in dict.fromkeys(form.operation for form in forms):
            routine, own = catalog.routine(name), [x for x in forms if x.operation == name]
            for form in draw.choices(own, k=CALLS_OF_AN_OPERATION):
                device, case = draw.choice(DEVICES), drawn_case(routine, form, draw)
                answer, plan = pythons_answer(routine, device, files, case)
                said = oracle.lookup(device, name, **fields_of(routine, form, case))
                assert said == in_words(answer, plan), f"{case.description} on {device.name}"
                matches.add(answer.match)
                most_launches = max(most_launches, len(plan.launches))
        check_refusals(oracle, precision)
    call_h = tmp_path / ("clgemm_tuner.h" if export == "header" else "generated/call.h")
    assert most_launches > 2 * int(re.search(r"CLGT_MOST_LAUNCHES (\d+)", call_h.read_text())[1])
    assert matches >= {"exact", "nearest", "architecture", "default"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        {"a_type": "complex_double", "compute_type": "split", "bias": True},
        {"a_type": "e5m2", "b_type": "e4m3", "scale_a": "scalar", "scale_b": "vector"},
    ],
)
def test_split_and_fp8_products_are_launched_as_in_python(tmp_path, flags):
    gemm, shape = catalog.routine("xgemm"), problem_of("xgemm", **flags)
    files = [DeviceFile.of(H200, [Entry(shape, start(H200, "direct"), 1, "", "2026-01-01")])]
    (tmp_path / "clgemm_tuner.h").write_text(
        header(files, selection := Selection(routines=["xgemm"], precisions=[flags["a_type"]]))
    )
    with contextlib.closing(Oracle(tmp_path)) as oracle:
        for form in list(forms_for([shape], selection))[::4]:
            sizes = {"m": 9000, "n": 3000, "k": 20_000, "batch": 2}
            (case, *_) = gemm.cases(form.problem.with_sizes(sizes), alpha=2, beta=-3)
            answer, plan = pythons_answer(gemm, H200, files, case)
            assert answer.variant in ("ozaki", "wgmma")
            said = oracle.lookup(H200, "xgemm", **fields_of(gemm, form, case))
            assert said == in_words(answer, plan)


def check_refusals(oracle, precision):
    for name, fields, words in (
        ("xherk", {"n": 8, "k": 8, "alpha_imaginary": 1}, "cannot hold alpha"),
        ("xtrsm", {"m": 8, "n": 8, "uplo": "X"}, "the header lacks"),
        ("xtrsm", {"m": 8, "n": 8, "side": "R", "a_ld": 7}, "out of range"),
        ("xtrsm", {"m": 1 << 30, "n": 1}, "out of range"),
        ("xsymm", {"m": 8, "n": 8, "k": 8}, "out of range"),
        ("xnrm2", {"n": 8, "result_offset": -1}, "out of range"),
        ("xnothing", {"n": 8}, "the header lacks"),
    ):
        (said,) = oracle.lookup(H200, name, precision=precision, **fields)
        assert words in said


def test_every_operation_has_forms_in_the_header():
    assert {form.operation for form in forms_for((), Selection())} == catalog.operations().keys()


@pytest.mark.slow
def test_an_export_of_trsm_brings_gemm_and_solves_from_c(attached, tmp_path):
    require_opencl_headers(tmp_path)
    device, sizes = probed(attached.handle), {"m": 700, "n": 24}
    solve = problem_of("xtrsm", **sizes)
    default = Database().lookup(device, "xtrsm", **sizes).candidate
    store(
        device, solve, winner := Candidate.of(default.variant, default.parameters | {"block": 16})
    )
    store(device, problem_of("xgemm", m=16, n=24, k=16), start(device, "direct"))
    export = ["db", "export", "--routine", "trsm", "--precision", "32"]
    assert main([*export, "--output", str(tmp_path / "clgemm_tuner.h")]) == 0
    with contextlib.closing(Oracle(tmp_path)) as oracle:
        assert oracle.lookup(device, "xgemm", m=16, n=24, k=16)[0] == "exact"
    program, source = tmp_path / "trsm", ROOT / "examples" / "trsm_in_c.c"
    compile_with(
        "cc", "-std=c99", *STRICT, f"-I{tmp_path}", source, "-lOpenCL", "-lm", "-o", program
    )
    command = [program, *map(str, sizes.values()), device.name]
    environment = os.environ | drivers_for_c(tmp_path / "vendors")
    ran = subprocess.run(command, capture_output=True, text=True, env=environment)
    _, kernel, parts, verdict = ran.stdout.splitlines()
    assert kernel == f"exact: {winner}" and int(parts.split()[0]) > 1
    assert verdict == "0 of 16800 elements are wrong", ran.stderr
