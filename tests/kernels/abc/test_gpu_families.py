"""Each family of GPU has its own defaults. Their kernels run on the test device."""

import itertools
import re
from dataclasses import replace

import pytest
from blas_support import GEMM, drawn_for, problem, problem_of, require_precision, with_split
from clgemm_tuner.tuners.common.gpu_families import FAMILIES, family_of
from kernel_check import check, exact_case
from made_up_devices import ADRENO_740, AVX2, COMPILED_FOR, GTX, H200, MALI, RADEON

from clgemm_tuner import Database, catalog
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.fallback import EntryLookup

XE, A770, B580, RDNA3, CDNA = (
    COMPILED_FOR[name] for name in ("iris-xe", "arc-a770", "arc-b580", "rdna3", "cdna2")
)
MEMBERS = (A770, B580, XE, RDNA3, CDNA, ADRENO_740, MALI)


def default(device, shape):
    routine = catalog.routine(shape.routine)
    return EntryLookup(routine, device, shape, routine.dense_values(shape)).default()


def without_intels_settings(source):
    return re.sub(r"__attribute__\(\(intel_reqd_sub_group_size\(\d+\)\)\)", "", source)


def test_a_family_follows_from_the_vendor_the_features_and_the_limits():
    assert tuple(map(family_of, MEMBERS)) == FAMILIES
    others = [H200, GTX, AVX2, replace(AVX2, vendor="ARM"), replace(XE, features=())]
    others += [replace(MALI, max_group_size=128), replace(RADEON, local_bytes=16 << 10)]
    assert {family_of(one) for one in others} == {None}


@pytest.mark.parametrize(
    ("device", "variant", "tile"),
    [
        *((one, "direct", (64, 64)) for one in (A770, B580, ADRENO_740)),
        (MALI, "direct", (64, 32)),
        *((one, "tiled", (64, 64)) for one in (XE, CDNA)),
        (RDNA3, "tiled", (128, 64)),
    ],
)
def test_a_large_untuned_call_runs_the_familys_tile(device, variant, tile):
    shape = problem(4096, 4096, 4096)
    chosen = default(device, shape)
    assert chosen.variant == variant and chosen.parameters["split_k"] == 1
    assert GEMM.variants[variant].tile_shape(device, shape, chosen.parameters).blocks == tile
    (launch,) = GEMM.plan(device, shape, chosen).for_call(GEMM.dense_values(shape)).launches
    assert ("__local number" in launch.kernel.source) == (variant == "tiled")
    assert default(device, problem(4096, 4096, 4096, trans_a="T")).variant == "tiled"


def test_intels_vector_engines_do_not_count_as_idle_cores():
    shape = problem(1024, 1024, 1024)
    plan = GEMM.plan(A770, shape, with_split(default(A770, shape), 0))
    assert len(plan.for_call(GEMM.dense_values(shape)).launches) == 1


@pytest.mark.parametrize("device", [XE, B580], ids=["128 registers", "256 registers"])
def test_every_routine_keeps_a_default_that_is_for_gpus(device):
    for routine in catalog.routines().values():
        for shape in routine.usual_problems():
            if routine.extension(shape) in (None, *device.extensions):
                chosen = default(device, shape)
                assert chosen.variant not in ("strips", "lines", "panels")
                assert {"sub_group", "registers"} <= chosen.parameters.keys()


@pytest.mark.parametrize(("name", "variant"), [("xgemm", "direct"), ("xgemv", "rows")])
def test_an_entry_without_the_new_parameters_runs_as_it_was_tuned(name, variant):
    routine, shape, before = catalog.routine(name), problem_of(name), replace(A770, features=())
    old = drawn_for(before, shape, variant, seed=1)
    assert "sub_group" not in old.parameters
    DatabaseFolder(compiles=False).store(before, Entry(shape, old, 1.0, "1", "2026-01-01"))
    answer = Database().lookup(A770, name, **shape.sizes, **shape.options)
    assert (answer.match, answer.candidate) == ("exact", old)
    for candidate in (old, with_split(old, 0))[: 1 + (name == "xgemm")]:
        assert routine.plan(A770, shape, candidate) == routine.plan(before, shape, candidate)


@pytest.mark.parametrize("device", [A770, MALI], ids=["Arc", "Mali"])
def test_a_search_can_list_the_familys_starts(device):
    shape = problem(256, 256, 1 << 16, precision=3232)
    for variant in map(GEMM.variants.get, ("direct", "tiny")):
        listing = GEMM.space(variant, device, shape).listing()
        assert listing.index(GEMM.starting_configs(variant, device, shape)[-1]) is not None
    assert "registers" not in GEMM.space(GEMM.variants["matrix"], device, shape).parameters


@pytest.mark.slow
def test_the_largest_space_can_be_listed_with_intels_parameters():
    tiled, shape = GEMM.variants["tiled"], problem(256, 256, 1 << 16, precision=3232)
    listing = GEMM.space(tiled, A770, shape).listing()
    assert listing.index(GEMM.starting_configs(tiled, A770, shape)[0]) is not None


def check_direct_in_vectors(queue, candidate, precision, trans_a, trans_b, **epilogue):
    """The tiles at both edges are not whole. An extent that no vector spans is odd."""
    m, n = 76, 37 if trans_b == "N" else 44
    k = 67 if (trans_a, trans_b) == ("N", "T") else 68
    options = {"trans_a": trans_a, "trans_b": trans_b, **epilogue}
    fields = {"beta": 3, "offset": 4, "gap": 8, "conjugated": "a" if trans_a == "N" else "b"}
    case = exact_case("xgemm", precision, (m, n, k, 2), options, **fields)
    plan = GEMM.plan(MALI, case.problem, candidate).for_call(case.values)
    assert "turns" in plan.launches[0].kernel.source  # it is the form with vectors
    check(queue, MALI, candidate, case)


@pytest.mark.parametrize(("trans_a", "trans_b"), [("N", "N"), ("T", "T")])
def test_direct_reads_vectors(queue, trans_a, trans_b):
    check_direct_in_vectors(queue, default(MALI, problem(4096, 4096, 4096)), 32, trans_a, trans_b)


@pytest.mark.slow
@pytest.mark.parametrize("precision", [16, 32, 64, 3232])
def test_direct_reads_vectors_in_any_configuration(attached, queue, precision):
    require_precision(attached.device, precision)
    shape = problem(precision=precision)
    for seed, letters in enumerate(itertools.product("NT", repeat=2)):
        drawn = (drawn_for(MALI, shape, "direct", 100 * seed + x) for x in itertools.count())
        candidate = next(one for one in drawn if one.parameters["width"] > 1)
        candidate = with_split(candidate, 3 if seed == precision % 3 else 1)
        epilogue = {"bias": "float", "activation": "relu"} if precision == 32 else {}
        check_direct_in_vectors(queue, candidate, precision, *letters, **epilogue)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("device", "precision"), [(XE, 32), (XE, 3232), (B580, 6464), (RDNA3, 16), (MALI, 64)]
)
def test_a_familys_defaults_are_right(attached, queue, device, precision):
    require_precision(attached.device, precision)
    defaults = GEMM.defaults(device, problem(precision=precision).sizeless)
    last_of_each = {one.variant: with_split(one, 1) for _, one in defaults}
    for candidate in last_of_each.values():
        case = exact_case("xgemm", precision, (23, 19, 37, 2), beta=3, offset=1)
        check(queue, device, candidate, case, without_intels_settings)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "flags"), [("xtrsv", {}), ("helmholtz", {"vector": 1, "lx": 4})])
def test_the_starts_that_only_intels_gpus_have_are_right(queue, name, flags):
    shape = problem_of(name, precision=32, **flags)
    candidate = default(XE, shape)
    assert not candidate.parameters.items() >= default(GTX, shape).parameters.items()
    cases = catalog.routine(name).spot_checks(shape)
    case = max((x for x in cases if sum(x.buffer_bytes) < 1 << 20), key=lambda x: x.buffer_bytes)
    check(queue, XE, candidate, case, without_intels_settings)
