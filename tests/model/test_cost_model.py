"""The cost model's predictions, its choices, and its calibration."""

import json
import random
from dataclasses import replace

import jsonschema
import pytest
from blas_support import GEMM, problem, start, store, typed_problem
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up_devices import AVX2, AVX512, H200, RADEON, SMALLER_HOPPER
from process_support import ROOT

from clgemm_tuner import Database, catalog
from clgemm_tuner.cli.main import main
from clgemm_tuner.model.cost import Calibration, Factors
from clgemm_tuner.model.expression import compiled, evaluator
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.fallback import EntryLookup
from clgemm_tuner.store.selection import Selection
from clgemm_tuner.store.sources import Sources
from clgemm_tuner.tuning.calibration import calibrations

SIZE = st.sampled_from([1, 2, 77, 4096]) | st.integers(1, 100_000)


def lookup(device, shape, **values):
    return EntryLookup(GEMM, device, shape, GEMM.dense_values(shape) | values)


def calibration(rows, trials=100):
    return Calibration("xgemm", "float", "1", "2026-01-01", trials, "burst", tuple(rows))


def calibrated(device, *fitted):
    return Sources([DeviceFile(device, [], calibrations=fitted)])


def slowed(variant, trials=100):
    return calibration([Factors({"steps": 30, "mean_steps": 30}, variant)], trials)


@settings(max_examples=150)
@given(
    device=st.sampled_from([H200, RADEON, AVX2]),
    number=st.sampled_from([1, 2, 5, 6]),
    sizes=st.tuples(SIZE, SIZE, SIZE),
    empty=st.sampled_from([None, None, None, "m", "n", "k", "batch"]),
)
def test_every_call_has_predictions_that_fit_it(device, number, sizes, empty):
    shape = typed_problem(number).with_sizes(dict(zip("mnk", sizes, strict=True)))
    question = lookup(device, shape, **({empty: 0} if empty else {}))
    ranked = question.predictions(Sources())
    times = [one.time_ms for one in ranked]
    assert times[0] > 0 and times == pytest.approx(sorted(times), rel=1e-5)
    assert not any(question.why_unusable(device, one.candidate) for one in ranked[:5])


@settings(max_examples=20)
@given(sizes=st.tuples(SIZE, SIZE, SIZE))
def test_compiled_expressions_have_their_values(sizes):
    shape, candidate = problem(*sizes, precision=16), start(H200, "mma", 16, split_k=-1)
    amounts = [term.amount for term in GEMM.cost(H200, shape.sizeless, candidate).terms]
    (function, places), values = compiled(amounts), GEMM.dense_values(shape)
    assert [function(values)[place] for place in places] == list(map(evaluator(values), amounts))


@pytest.mark.parametrize("is_calibrated", [False, True])
@pytest.mark.parametrize(
    ("sizes", "flags", "variant"),
    [
        ((4096, 1, 4096), {"precision": 16, "trans_a": "T"}, "thin"),
        ((3, 5120, 5120), {"precision": "bfloat16"}, "thin"),
        ((6000, 2, 4096), {"a_type": "int8"}, "thin"),
        ((11008, 2500, 4096), {"precision": 16, "trans_a": "T"}, "wgmma"),
        ((9, 9, 9), {"precision": 64, "batch": 50_000}, "tiny"),
        ((2900, 2900, 2900), {"precision": 64}, "mma"),
    ],
)
def test_the_choice_on_a_large_gpu(monkeypatch, is_calibrated, sizes, flags, variant):
    monkeypatch.setenv("CLGEMM_TUNER_SHIPPED", str(int(is_calibrated)))
    sources = DatabaseFolder().sources(SMALLER_HOPPER)
    assert bool(sources.calibrations) == is_calibrated
    assert lookup(SMALLER_HOPPER, problem(*sizes, **flags)).answer(sources).variant == variant


def test_one_more_tile_than_a_wave_costs_a_wave_unless_it_is_streamed():
    def ms(tiles, split_k):
        candidate = start(H200, "wgmma", 16, split_k=split_k)
        m, n = candidate.parameters["block_m"] * tiles, candidate.parameters["block_n"]
        return lookup(H200, problem(m, n, 8192, precision=16)).predicted_ms(candidate, Sources())

    wave = H200.compute_units
    assert ms(wave + 1, 1) > 1.3 * ms(wave, 1) and ms(wave + 1, -1) < 0.9 * ms(wave + 1, 1)


def test_a_thousand_token_counts_need_few_kernels(monkeypatch):
    monkeypatch.setenv("CLGEMM_TUNER_SHIPPED", "1")
    sources, kernels = DatabaseFolder().sources(H200), set()
    for tokens in range(1, 1001):
        question = lookup(H200, problem(4096, tokens, 4096, precision=16, trans_a="T"))
        plan = catalog.shared_plan(
            H200, question.problem.sizeless, question.answer(sources).candidate
        )
        kernels |= {launch.kernel for launch in plan.launches_for(question.values)}
    assert 3 <= len(kernels) <= 20


def test_a_nearby_winner_runs_unless_its_tiles_fit_badly():
    winner = start(RADEON, "tiled", block_m=128, block_n=128, item_n=8, band=1)
    store(RADEON, problem(512, 512, 4096), winner)  # one tile for each compute unit
    near, thin = (Database().lookup(RADEON, "xgemm", m=500, n=n, k=4000) for n in (510, 66))
    assert (near.match, near.candidate) == ("nearest", winner)
    assert (thin.match, thin.entry) == ("default", None) and thin.candidate != winner


def test_a_winner_that_was_far_ahead_reaches_further():
    winner, there = (
        start(RADEON, "tiled", block_m=128, block_n=128, item_n=8, band=1),
        problem(512, 512, 4096),
    )
    DatabaseFolder().store_calibrations(RADEON, [calibration([])])
    expected_ms = lookup(RADEON, there).predictions(Sources())[0].time_ms
    matches = []
    for share in (1, 0.4):
        store(RADEON, there, winner, share * expected_ms, timing="burst")
        matches.append(Database().lookup(RADEON, "xgemm", m=512, n=300, k=4096).match)
    assert matches == ["default", "nearest"]


def test_a_gpus_kernel_that_has_won_on_a_cpu_is_not_second_guessed():
    store(AVX2, problem(512, 512, 512), start(AVX2, "tiled"))
    assert Database().lookup(AVX2, "xgemm", m=530, n=70, k=512).variant == "tiled"


def test_query_shows_the_best_predictions(capsys):
    store(RADEON, problem(), start(RADEON, "direct"))
    assert main(["query", "xgemm", "-m", "3000", "--device", RADEON.name, "--json"]) == 0
    printed = capsys.readouterr()
    best, *others = (answer := json.loads(printed.out))["predictions"]
    assert best["parameters"] == answer["parameters"] and printed.err.count("predict: ") == 4
    assert all(one["time_ms"] >= best["time_ms"] * 0.9999 for one in others)


@pytest.mark.parametrize(("device", "variant"), [(RADEON, "tiled"), (AVX512, "packed")])
def test_a_fit_learns_that_a_variant_is_slow(device, variant):
    draw, truth = random.Random(0), calibrated(device, slowed(variant))
    shapes = [problem(*(int(2 ** draw.uniform(5, 11)) for _ in "mnk")) for _ in range(40)]
    true_ms = {x: dict(lookup(device, x).predictions(truth)) for x in shapes}
    noisy = {
        x: {y: ms * draw.uniform(0.95, 1.05) for y, ms in true_ms[x].items()} for x in shapes[:15]
    }
    fitted = calibrated(device, *calibrations(GEMM, device, noisy, "burst", Sources()))

    def worst_share(sources):
        choices = {x: lookup(device, x).default(sources) for x in shapes[15:]}
        return min(min(true_ms[x].values()) / true_ms[x][y] for x, y in choices.items())

    assert worst_share(Sources()) < 0.5 and worst_share(fitted) > 0.85


def test_a_fit_keeps_what_its_prior_says_about_other_variants():
    times, prior = {}, calibrated(RADEON, slowed("tiled"))
    for shape in (problem(side, side, 900) for side in (30, 60, 100, 300, 900)):
        ranked = lookup(RADEON, shape).predictions(prior)
        times[shape] = {one: ms for one, ms in ranked if one.variant != "tiled"}
    (fitted,) = calibrations(GEMM, RADEON, times, "burst", prior)
    assert fitted.factors_of(start(RADEON, "tiled"))["steps"] == pytest.approx(30, rel=0.05)


def test_a_calibration_outlasts_writes_and_merges(tmp_path):
    def stored(database):
        (one,) = database.sources(RADEON).calibrations
        return one.rows[0].variant

    first, second, own = (
        DatabaseFolder(tmp_path / "a"),
        DatabaseFolder(tmp_path / "b"),
        DatabaseFolder(),
    )
    first.store_calibrations(RADEON, [slowed("tiled", trials=500)])
    second.store_calibrations(RADEON, [slowed("sliced", trials=50)])
    for source, kept in ((second, "sliced"), (first, "tiled"), (second, "tiled")):
        assert main(["db", "merge", str(source.folder)]) == 0
        assert stored(own) == kept
    store(RADEON, problem(), start(RADEON, "direct"))
    assert main(["db", "remove", "--all"]) == 0 and stored(own) == "tiled"
    assert Database().lookup(RADEON, "xgemm", m=4000, n=4000, k=4000).variant != "tiled"
    schema = json.loads((ROOT / "docs/device-file.schema.json").read_text())
    jsonschema.validate(json.loads(own.path(RADEON).read_text()), schema)


def test_a_header_for_one_device_has_the_calibration_of_its_architecture():
    other = replace(RADEON, compute_units=60, name="gfx1030 XT")
    files = [DeviceFile(RADEON, []), DeviceFile(other, [], calibrations=(slowed("tiled"),))]
    (kept,) = Selection(names=["gfx1030"]).filter_files(files, with_fallbacks=True)
    assert (kept.device, kept.calibrations) == (RADEON, files[1].calibrations)
