"""`db list`, `db export` and `db merge`."""

import csv
import io
import itertools
import json
from dataclasses import replace

import pytest
from blas_support import problem, problem_of, start, store
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up_devices import GTX, H200, NASTY_NAMES

from clgemm_tuner.cli.main import main
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.merge import Merge

FOUR = [problem(m, precision=precision) for m in (64, 512) for precision in (32, 64)]


def entry(shape, group_m=2, time_ms=1.0, driver="580.1"):
    return Entry(shape, start(H200, "direct", group_m=group_m), time_ms, driver, "2026-01-01")


@pytest.fixture
def db(capsys):
    def run(*words, status=0):
        assert main(["db", *map(str, words)]) == status
        return capsys.readouterr()

    return run


@pytest.fixture
def source(tmp_path):
    def make(name, *entries, device=H200):
        DatabaseFolder(tmp_path / name).store(device, *entries)
        return DatabaseFolder(tmp_path / name).path(device)

    return make


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_merge_gives_each_entry_once_and_only_reads_its_sources(db, source, folder):
    first, second = source("a", *map(entry, FOUR[:3])), source("b", *map(entry, FOUR[2:]))
    sources = contents(first.parent), contents(second.parent)
    told = db("merge", first.parent, second).out
    assert "3 added, 0 replaced" in told and "1 added, 0 replaced, 0 kept, 1 unchanged" in told
    assert "added    xgemm 512x64x64 NN, precision 64" in told
    merged = contents(folder)
    assert "Nothing changed" in db("merge", second.parent, first, folder).out
    assert sorted(DatabaseFolder().entries(H200), key=repr) == sorted(map(entry, FOUR), key=repr)
    assert (contents(first.parent), contents(second.parent), contents(folder)) == (*sources, merged)


def test_the_later_driver_wins_and_then_the_faster(db, source):
    DatabaseFolder().store(H200, entry(FOUR[0], 2, 1.0, "580.9"))
    for group_m, time_ms, driver, outcome in (
        (4, 2.0, "580.9", "kept"),
        (4, 0.5, "580.9", "replaced"),
        (8, 0.1, "575.57", "kept"),
        (16, 3.0, "580.10", "replaced"),
    ):
        (old,), new = DatabaseFolder().entries(H200), entry(FOUR[0], group_m, time_ms, driver)
        told = db("merge", source("a", new), "--json")
        assert json.loads(told.out)[outcome] == 1 and f"  {outcome} " in told.err
        assert DatabaseFolder().entries(H200) == [old if outcome == "kept" else new]


def test_a_merge_heeds_a_file_that_was_copied_in(db, source, folder):
    folder.mkdir()
    source("a", entry(FOUR[0], 2, 1.0)).rename(folder / "copied.json")
    assert "1 kept" in db("merge", source("b", entry(FOUR[0], 4, 9.0))).out
    assert DatabaseFolder().entries(H200) == [entry(FOUR[0], 2, 1.0)]


def test_the_order_of_merges_makes_no_difference(tmp_path):
    rivals = st.builds(
        entry,
        st.sampled_from(FOUR[:2]),
        st.sampled_from([2, 4]),
        st.sampled_from([1.0, 2.0]),
        st.sampled_from(["9.0", "10.0", "10.0+debian"]),
    )
    databases = (DatabaseFolder(tmp_path / str(number)) for number in itertools.count())

    @settings(max_examples=25)
    @given(st.lists(rivals, min_size=2, max_size=4))
    def same_either_way(entries):
        sources, results = [next(databases) for _ in entries], []
        for one, its in zip(sources, entries, strict=True):
            one.store(H200, its)
        for order in (sources, sources[::-1] * 2):
            merge = Merge(target := next(databases))
            for one in order:
                merge.take(one.folder)
            results.append(target.entries(H200))
        assert results[0] == results[1] != []

    same_either_way()


def test_what_is_refused_is_named_and_nothing_is_lost(db, source, tmp_path):
    DatabaseFolder().store(H200, entry(FOUR[0]))
    lacking = Candidate("direct", entry(FOUR[0]).candidate.items[:-1])
    partly = source("a", replace(entry(FOUR[0], time_ms=0.1), candidate=lacking), entry(FOUR[1]))
    cut_off = source("b", entry(FOUR[2]), device=GTX)
    cut_off.write_bytes(cut_off.read_bytes()[:-40])
    (tmp_path / "empty").mkdir()
    told = db("merge", cut_off.parent, partly, tmp_path / "empty", tmp_path / "gone", status=2).err
    assert f"{cut_off} is damaged" in told and f"cannot read {tmp_path / 'gone'}" in told
    assert f"{partly}: the entry for xgemm 64x64x64 NN, precision 32" in told and "unroll" in told
    assert "empty holds no device file" in told
    assert DatabaseFolder().entries(H200) == [entry(FOUR[0]), entry(FOUR[1])]


def test_an_export_merges_back_without_the_shipped_entries(db, tmp_path, monkeypatch):
    monkeypatch.delenv("CLGEMM_TUNER_SHIPPED")
    DatabaseFolder().store(H200, *map(entry, FOUR))
    db("export", "--output", tmp_path / "all.json")
    db("merge", tmp_path / "all.json", "--database", tmp_path / "copy")
    assert contents(tmp_path / "copy") == contents(DatabaseFolder().folder)


def test_flags_narrow_a_list_and_an_export(db):
    DatabaseFolder().store(H200, *map(entry, FOUR))
    DatabaseFolder().store(GTX, entry(FOUR[0]))
    store(GTX, problem_of("xaxpy"), start(GTX, "interleaved", routine="xaxpy"))

    def rows(*flags):
        table = csv.DictReader(io.StringIO(db("export", "--format", "csv", *flags).out))
        listed = json.loads(db("list", "--json", *flags).out)
        found = [(row["device"], row["routine"], row["precision"]) for row in table]
        assert len(found) == sum(len(file["entries"]) for file in listed)
        return found

    assert len(rows()) == len(rows("--device", "h200", "--device", "gtx")) == 6
    assert rows("--device", "NVIDIA GTX 1080", "--routine", "XAXPY,xdot") == [
        (GTX.name, "xaxpy", "32")
    ]
    assert rows("--precision", "64") == [(H200.name, "xgemm", "64")] * 2
    assert "xgemm 512x64x64 NN, precision 64   1  2026-01-01  580.1   direct" in db("list").out
    assert f"its devices are: {GTX.name}; {H200.name}" in db("list", "--device", "x", status=2).err


def test_a_name_stays_text_in_csv_and_json(db):
    for name in NASTY_NAMES:
        DatabaseFolder().store(Device(name), entry(FOUR[0]))
    table = csv.DictReader(io.StringIO(db("export", "--format", "csv").out))
    assert {row["device"] for row in table} == {"'" * (x[0] == "=") + x for x in NASTY_NAMES}
    assert {file["device"]["name"] for file in json.loads(db("export").out)} == set(NASTY_NAMES)


def test_an_export_goes_through_a_link_but_not_over_a_folder(db, tmp_path):
    (tmp_path / "link.json").symlink_to(tmp_path / "target.json")
    db("export", "--output", tmp_path / "link.json")
    assert (tmp_path / "target.json").read_text() == "[]\n"
    assert "Is a directory" in db("export", "--format", "csv", "--output", ".", status=2).err


def test_a_header_for_an_attached_device_has_its_lenders(db, cpu):
    for device in (replace(cpu.device, compute_units=999), H200):
        store(device, problem_of("xaxpy"), start(device, "chunked", routine="xaxpy"))
    platform, index = cpu.indices
    narrow = ("--platform", platform, "--device", index, "--routine", "xaxpy", "--precision", 32)
    header = db("export", "--format", "c", *narrow).out
    assert cpu.device.name in header and H200.name not in header


def test_a_damaged_file_stops_an_export_but_not_a_list(db, folder, tmp_path):
    DatabaseFolder().store(H200, entry(FOUR[0]))
    assert "own files" in db("export", "--output", DatabaseFolder().path(H200), status=2).err
    (folder / "half.json").write_text('{"format_version": 1, "dev')
    listed = db("list", status=2)
    assert H200.name in listed.out and "half.json is damaged" in listed.err
    assert "half.json" in db("export", "--output", tmp_path / "a.csv", status=2).err
    assert not (tmp_path / "a.csv").exists()
