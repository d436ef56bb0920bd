import dataclasses
import json
import sys

import pytest
from blas_support import GEMM, problem, start, store
from hypothesis import given
from hypothesis import strategies as st
from process_support import ROOT, begin, finish, run

from clgemm_tuner import Database, TunerError
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store import device_file

GPU = Device("Some GPU", platform="Some Platform", local_bytes=48 << 10, driver="1.0")
SHIPPED = sorted((ROOT / "database").glob("*.json"))


def direct(group_m):
    return start(GPU, "direct", group_m=group_m)


def lookup(m, n, k, device=GPU, **flags):
    return Database().lookup(device, "xgemm", m=m, n=n, k=k, **flags)


def test_a_missing_folder_is_an_empty_database_and_stays_missing(folder):
    assert lookup(512, 512, 512).match == lookup(5, 5, 5, "Never Seen").match == "default"
    assert not folder.exists()


def test_exact_then_nearest_then_default():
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


def test_a_driver_update_keeps_the_entries_and_another_platform_does_not():
    store(GPU, problem(), direct(2))
    assert lookup(64, 64, 64, dataclasses.replace(GPU, driver="2.0")).match == "exact"
    assert lookup(64, 64, 64, dataclasses.replace(GPU, platform="Other")).match == "default"


@pytest.mark.parametrize(
    ("candidate", "reason"),
    [
        (start(dataclasses.replace(GPU, local_bytes=1 << 20), "tiled", block_k=16), "local memory"),
        (Candidate.of("direct", direct(2).parameters | {"unroll": "1\n#error"}), "is not one of"),
        (Candidate.of("direct", {"group_m": 2}), "differ from today's"),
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


@pytest.mark.parametrize("name", ["../../etc/x", 'a"b\\c\n*/', "显卡", "x" * 500, "[a]*", ""])
def test_a_devices_name_stays_text(folder, name):
    store(Device(name), problem(), direct(2))
    assert Database().path(Device(name)).parent == folder
    assert lookup(64, 64, 64, name).match == "exact"


def edited(change):
    def edit(text):
        document = json.loads(text)
        change(document)
        return json.dumps(document)

    return edit


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda text: text[: len(text) // 2], "is damaged"),
        (lambda text: "[]", "is damaged"),
        (edited(lambda x: x["entries"][0].pop("variant")), "'variant' is missing"),
        (edited(lambda x: x["entries"][0]["sizes"].update(m=0)), "has the sizes"),
        (edited(lambda x: x["device"].update(max_group_shape=["a"])), "wrong type"),
        (edited(lambda x: x.update(format_version=2)), "upgrade"),
    ],
)
def test_a_bad_file_is_named_and_left_alone(edit, words):
    store(GPU, problem(), direct(2))
    path = Database().path(GPU)
    path.write_text(bad := edit(path.read_text()))
    for use in (lambda: lookup(64, 64, 64), lambda: store(GPU, problem(m=9), direct(2))):
        with pytest.raises(TunerError, match=words) as raised:
            use()
        assert path.name in str(raised.value)
    assert path.read_text() == bad


def test_a_write_that_fails_halfway_harms_nothing(folder, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    store(GPU, problem(), direct(2))
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(TunerError, match="No space left"):
        store(GPU, problem(), direct(4))
    assert lookup(64, 64, 64).candidate == direct(2)
    assert not list(folder.glob("*.draft"))


def test_writers_at_once_lose_nothing():
    script = """if True:
        import sys; sys.path.insert(0, sys.argv[2])
        from blas_support import *
        from clgemm_tuner.model.device import Device
        for n in range(1, 26):
            store(Device("shared"), problem(int(sys.argv[1]), n), start(Device("shared"), "direct"))
    """
    python = (sys.executable, "-c", script)
    writers = [begin(m, ROOT / "tests", command=python) for m in (1, 2, 3, 4)]
    assert [finish(writer).stderr for writer in writers] == [""] * 4
    assert len(Database().entries(Device("shared"))) == 100


def test_a_lookup_loads_neither_opencl_nor_pandas():
    script = """if True:
        import sys, clgemm_tuner
        match = clgemm_tuner.Database().lookup("x", "xgemm").match
        print(match, {"pyopencl", "pandas"} & {*sys.modules})
    """
    assert run(command=(sys.executable, "-c", script)).stdout == "default set()\n"


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_shipped_entries_answer_unless_hidden_or_overridden(path, monkeypatch):
    contents = device_file.read(path)
    assert path.name == device_file.file_name(contents.device) and contents.entries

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
    Database().store(contents.device, *contents.entries)
    assert not any(one.entry.shipped for one in answers())
