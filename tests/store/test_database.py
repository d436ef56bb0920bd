"""Tests of database look-ups: exact, nearest and default answers, and the shipped files."""

import dataclasses
import sys

import pytest
from blas_support import GEMM, problem, start, store
from hypothesis import given
from hypothesis import strategies as st
from process_support import ROOT, run, wait_until

from clgemm_tuner import Database
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store import device_file
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.nearest import nearest_entries

GPU = Device("Some GPU", platform="Some Platform", local_bytes=48 << 10, driver="1.0")
SHIPPED = sorted((ROOT / "database").glob("*.json"))


def direct(group_m):
    return start(GPU, "direct", group_m=group_m)


def lookup(m, n, k, device=GPU, **flags):
    return Database().lookup(device, "xgemm", m=m, n=n, k=k, **flags)


def test_a_missing_folder_is_an_empty_database_and_stays_missing(folder):
    assert lookup(512, 512, 512).match == lookup(5, 5, 5, "Never Seen").match == "default"
    assert not folder.exists()


def test_lookup_tries_exact_then_nearest_then_default():
    store(GPU, problem(1024, 1024, 1024), direct(2))
    store(GPU, problem(256, 256, 256), direct(4))
    store(GPU, problem(10, 500, 67), direct(8))

    def answer(*sizes, **flags):
        found = lookup(*sizes, **flags)
        return found.match, found.entry and found.parameters["group_m"]

    assert answer(1024, 1024, 1024) == ("exact", 2)
    assert answer(1024, 1024, 1024, trans_a="T") == answer(2048, 2048, 2048) == ("nearest", 2)
    assert answer(300, 300, 300) == ("nearest", 4)
    assert answer(500, 10, 67, layout="row") == ("exact", 8)
    assert answer(8192, 8192, 8192) == answer(1024, 1024, 1024, precision=64) == ("default", None)


def test_a_name_finds_the_device_with_its_recorded_limits():
    store(GPU, problem(), start(GPU, "tiled"))
    assert lookup(64, 64, 64, " some  gpu").candidate == start(GPU, "tiled")


@pytest.mark.parametrize(
    ("candidate", "reason"),
    [
        (start(dataclasses.replace(GPU, local_bytes=1 << 20), "tiled", block_k=16), "local memory"),
        (Candidate.of("direct", direct(2).parameters | {"unroll": "1\n#error"}), "is not one of"),
        (Candidate.of("direct", direct(2).parameters | {"unroll": 8.0}), "is not one of"),
        (Candidate.of("direct", {"group_m": 2}), "differ from the variant's current ones"),
        (Candidate.of("gone", {}), "no variant"),
    ],
)
def test_an_entry_that_does_not_fit_is_skipped_with_the_reason(candidate, reason):
    store(GPU, problem(), candidate)
    store(GPU, problem(m=100), direct(4))
    answer = lookup(64, 64, 64)
    assert (answer.match, answer.candidate) == ("nearest", direct(4))
    assert reason in answer.skipped[0][1]


@given(
    sizes=st.tuples(*[st.integers(1, 20_000)] * 3),
    limit=st.sampled_from([1, 12, 16, 64, 1024]),
    local_bytes=st.sampled_from([0, 1024, 48 << 10]),
    kind=st.sampled_from(["cpu", "gpu", "accelerator"]),
    precision=st.sampled_from([32, 64]),
)
def test_every_device_has_a_default_that_fits(sizes, limit, local_bytes, kind, precision):
    device = Device("small", kind=kind, max_group_size=limit, local_bytes=local_bytes)
    answer, shape = (
        lookup(*sizes, device, precision=precision),
        problem(*sizes, precision=precision),
    )
    for launch in GEMM.plan(device, shape, answer.candidate).launches:
        assert launch.local_size[0] <= limit
        assert local_bytes or "__local" not in launch.kernel.source


def test_a_lookup_needs_neither_opencl_nor_pandas():
    script = """if True:
        import sys
        sys.modules.update(pyopencl=None, pandas=None, ml_dtypes=None)  # importing these now fails
        from clgemm_tuner import Database
        from clgemm_tuner.cli.main import main
        print(Database().lookup("NVIDIA H200", "xgemm", a_type="bf16").match)
        main(["query", "xgemm", "--device", "NVIDIA H200"]), main(["db", "list"])
    """
    finished = run(command=(sys.executable, "-c", script), CLGEMM_TUNER_SHIPPED="1")
    assert finished.stdout.startswith("exact\nxgemm 1024x1024x1024 NN") and not finished.stderr


def test_a_cached_answer_is_replaced_by_a_new_entry():
    database = Database()

    def group_m():
        return database.lookup(GPU.name, "xgemm", m=64, n=64, k=64).parameters.get("group_m")

    for stored in (2, 4):
        store(GPU, problem(), direct(stored))
        assert group_m() == group_m() == stored
    path = DatabaseFolder().path(GPU)  # as another process would
    path.write_text(path.read_text().replace('"group_m": 4', '"group_m": 16'))
    wait_until(lambda: group_m() == 16, seconds=30)


@given(
    stored=st.lists(st.tuples(*[st.integers(1, 40)] * 3, st.sampled_from("NT")), max_size=30),
    asked=st.tuples(*[st.integers(1, 40)] * 3),
)
def test_nearest_entries_are_sorted_by_distance(stored, asked):
    shapes = [problem(*sizes, trans_a=letter) for *sizes, letter in stored]
    file = DeviceFile.of(GPU, [Entry(shape, direct(2), 1, "", "") for shape in shapes])
    found = [
        GEMM.distance(problem(*asked), x.problem)
        for x in nearest_entries(GEMM, problem(*asked), [file])
    ]
    distances = (GEMM.distance(problem(*asked), shape) for shape in shapes)
    assert found == pytest.approx(sorted(one for one in distances if one is not None))


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_shipped_entries_answer_unless_hidden_or_overridden(path, monkeypatch):
    contents = device_file.read(path)

    def answers():
        problems = (entry.problem for entry in contents.entries)
        return [
            Database().lookup(contents.device, one.routine, **one.sizes, **one.options)
            for one in problems
        ]

    assert {one.match for one in answers()} == {"default"}
    monkeypatch.delenv("CLGEMM_TUNER_SHIPPED")
    found = [(one.match, one.candidate, one.entry.shipped) for one in answers()]
    assert found == [("exact", entry.candidate, True) for entry in contents.entries]
    DatabaseFolder(compiles=False).store(contents.device, *contents.entries)
    assert not any(one.entry.shipped for one in answers())
