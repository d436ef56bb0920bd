"""Tests of `db list`, `db export`, `db merge` and `db remove`."""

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

from clgemm_tuner import Database
from clgemm_tuner.cli.main import main
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.device_file import entry_record
from clgemm_tuner.store.merge import Merge

ROTATING = "burst, rotating 512 MiB"
PROBLEMS = [problem(m, precision=precision) for m in (64, 512) for precision in (32, 64)]


def entry(shape, group_m=2, time_ms=1.0, driver="580.1", timing="burst", date="2026-01-01"):
    kernel = start(H200, "direct", group_m=group_m)
    return Entry(shape, kernel, time_ms, driver, date, timing=timing)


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
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".plans"}


def test_a_merge_gives_each_entry_once_and_only_reads_its_sources(db, source, folder):
    first, second = source("a", *map(entry, PROBLEMS[:3])), source("b", *map(entry, PROBLEMS[2:]))
    sources = contents(first.parent), contents(second.parent)
    printed = db("merge", first.parent, second).out
    assert (
        "3 added, 0 replaced" in printed and "1 added, 0 replaced, 0 kept, 1 unchanged" in printed
    )
    assert "added    xgemm 512x64x64 NN, precision 64" in printed
    merged = contents(folder)
    assert "Nothing changed" in db("merge", second.parent, first, folder).out
    assert sorted(DatabaseFolder().entries(H200), key=repr) == sorted(
        map(entry, PROBLEMS), key=repr
    )
    assert (contents(first.parent), contents(second.parent), contents(folder)) == (*sources, merged)


def test_a_merge_keeps_a_feature_that_was_probed_later(db, tmp_path):
    DatabaseFolder().store(replace(H200, features=H200.features[1:]), entry(PROBLEMS[0], 2, 1.0))
    DatabaseFolder(tmp_path / "later").store(H200, entry(PROBLEMS[1], 2, 1.0))
    db("merge", tmp_path / "later")
    assert [one.device for one in DatabaseFolder().files()] == [H200]


def test_the_later_driver_wins_and_then_the_faster(db, source):
    DatabaseFolder().store(H200, entry(PROBLEMS[0], 2, 1.0, "580.9"))
    for group_m, time_ms, driver, outcome in (
        (4, 2.0, "580.9", "kept"),
        (4, 0.5, "580.9", "replaced"),
        (8, 0.1, "575.57", "kept"),
        (16, 3.0, "580.10", "replaced"),
    ):
        (old,), new = DatabaseFolder().entries(H200), entry(PROBLEMS[0], group_m, time_ms, driver)
        printed = db("merge", source("a", new), "--json")
        assert json.loads(printed.out)[outcome] == 1 and f"  {outcome} " in printed.err
        assert DatabaseFolder().entries(H200) == [old if outcome == "kept" else new]


@pytest.mark.parametrize("time_ms", [0.5, 2.0])
@pytest.mark.parametrize(
    ("winner", "loser"),
    [
        ({"timing": "burst"}, {"timing": None, "date": "2026-02-02"}),
        ({"timing": ROTATING}, {"timing": "burst", "date": "2026-02-02"}),
        ({"timing": ROTATING}, {"timing": "burst, rotating 64 MiB"}),
        ({"timing": None, "date": "2026-02-02"}, {"timing": None}),
    ],
)
def test_times_compare_only_if_they_are_timed_alike(db, source, tmp_path, winner, loser, time_ms):
    kept, dropped = entry(PROBLEMS[0], 2, time_ms, **winner), entry(PROBLEMS[0], 4, 1.0, **loser)
    for name, (old, new) in {"a": (kept, dropped), "b": (dropped, kept)}.items():
        target = source(name, old).parent
        printed = db("merge", source(f"for {name}", new), "--database", target, "--json")
        assert DatabaseFolder(target).entries(H200) == [kept]
        assert "without comparing times" in printed.err and str(dropped.candidate) in printed.err
        (pair,) = json.loads(printed.out)["timed_differently"]
        assert (pair["kept"], pair["dropped"]) == (entry_record(kept), entry_record(dropped))


def test_a_merge_reports_only_a_dropped_kernel_that_may_be_the_faster(db, source):
    DatabaseFolder().store(H200, *(entry(shape) for shape in PROBLEMS[:3]))
    same_kernel, older_driver = (
        entry(PROBLEMS[0], timing=None),
        entry(PROBLEMS[1], 4, 1, "1.0", None),
    )
    printed = db("merge", source("a", same_kernel, older_driver, entry(PROBLEMS[2], 4, 2.0))).out
    assert "3 kept" in printed and "without comparing times" not in printed


def test_a_list_and_an_export_show_the_timing_where_it_is_known(db):
    DatabaseFolder().store(
        H200, entry(PROBLEMS[0], timing=ROTATING), entry(PROBLEMS[2], timing=None)
    )
    assert f"1  {ROTATING}  2026" in db("list").out and "1  unknown  " in db("list").out
    table = csv.DictReader(io.StringIO(db("export", "--format", "csv").out))
    assert [row["timing"] for row in table] == [ROTATING, ""]
    (file,) = json.loads(db("export").out)
    assert [one.get("timing", "absent") for one in file["entries"]] == [ROTATING, "absent"]


def test_a_merge_compares_with_a_file_that_was_copied_in(db, source, folder):
    folder.mkdir()
    source("a", entry(PROBLEMS[0], 2, 1.0)).rename(folder / "copied.json")
    assert "1 kept" in db("merge", source("b", entry(PROBLEMS[0], 4, 9.0))).out
    assert DatabaseFolder().entries(H200) == [entry(PROBLEMS[0], 2, 1.0)]


def test_the_order_of_merges_makes_no_difference(tmp_path):
    competing_entries = st.builds(
        entry,
        st.sampled_from(PROBLEMS[:2]),
        st.sampled_from([2, 4]),
        st.sampled_from([1.0, 2.0]),
        st.sampled_from(["9.0", "10.0", "10.0+debian"]),
        st.sampled_from([None, "burst", ROTATING]),
        st.sampled_from(["2026-01-01", "2026-01-02"]),
    )
    databases = (DatabaseFolder(tmp_path / str(number)) for number in itertools.count())

    @settings(max_examples=25)
    @given(st.lists(competing_entries, min_size=2, max_size=4))
    def same_either_way(entries):
        sources, results = [next(databases) for _ in entries], []
        for one, its in zip(sources, entries, strict=True):
            one.store(H200, its)
        for order in (sources, sources[::-1] * 2):
            merge = Merge(target := next(databases))
            for one in order:
                merge.merge_from(one.folder)
            results.append(target.entries(H200))
        assert results[0] == results[1] != []

    same_either_way()


def test_a_merge_names_what_it_refuses_and_merges_the_rest(db, source, tmp_path):
    DatabaseFolder().store(H200, entry(PROBLEMS[0]))
    lacking = Candidate("direct", entry(PROBLEMS[0]).candidate.items[:-1])
    partly = source(
        "a", replace(entry(PROBLEMS[0], time_ms=0.1), candidate=lacking), entry(PROBLEMS[1])
    )
    cut_off = source("b", entry(PROBLEMS[2]), device=GTX)
    cut_off.write_bytes(cut_off.read_bytes()[:-40])
    (tmp_path / "empty").mkdir()
    printed = db(
        "merge", cut_off.parent, partly, tmp_path / "empty", tmp_path / "gone", status=2
    ).err
    assert f"{cut_off} is damaged" in printed and f"cannot read {tmp_path / 'gone'}" in printed
    assert (
        f"{partly}: the entry for xgemm 64x64x64 NN, precision 32" in printed
        and "unroll" in printed
    )
    assert "empty holds no device file" in printed
    assert DatabaseFolder().entries(H200) == [entry(PROBLEMS[0]), entry(PROBLEMS[1])]


def test_an_export_merges_back_without_the_shipped_entries(db, tmp_path, monkeypatch):
    monkeypatch.delenv("CLGEMM_TUNER_SHIPPED")
    DatabaseFolder().store(H200, *map(entry, PROBLEMS))
    db("export", "--output", tmp_path / "all.json")
    db("merge", tmp_path / "all.json", "--database", tmp_path / "copy")
    assert contents(tmp_path / "copy") == contents(DatabaseFolder().folder)


def test_filters_apply_to_a_list_and_an_export(db):
    DatabaseFolder().store(H200, *map(entry, PROBLEMS))
    DatabaseFolder().store(GTX, entry(PROBLEMS[0]))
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
    assert (
        "xgemm 512x64x64 NN, precision 64   1  burst   2026-01-01  580.1   direct" in db("list").out
    )
    assert f"its devices are: {GTX.name}; {H200.name}" in db("list", "--device", "x", status=2).err


def test_a_device_name_is_escaped_in_csv_and_json(db):
    for name in NASTY_NAMES:
        DatabaseFolder().store(Device(name), entry(PROBLEMS[0]))
    table = csv.DictReader(io.StringIO(db("export", "--format", "csv").out))
    assert {row["device"] for row in table} == {"'" * (x[0] == "=") + x for x in NASTY_NAMES}
    assert {file["device"]["name"] for file in json.loads(db("export").out)} == set(NASTY_NAMES)


def test_an_export_follows_a_symlink_but_does_not_replace_a_folder(db, tmp_path):
    (tmp_path / "link.json").symlink_to(tmp_path / "target.json")
    db("export", "--output", tmp_path / "link.json")
    assert (tmp_path / "target.json").read_text() == "[]\n"
    assert "Is a directory" in db("export", "--format", "csv", "--output", ".", status=2).err


def test_a_header_for_an_attached_device_has_its_fallback_entries(db, cpu):
    for device in (replace(cpu.device, compute_units=999), H200):
        store(device, problem_of("xaxpy"), start(device, "chunked", routine="xaxpy"))
    platform, index = cpu.indices
    narrow = ("--platform", platform, "--device", index, "--routine", "xaxpy", "--precision", 32)
    header = db("export", "--format", "c", *narrow).out
    assert cpu.device.name in header and H200.name not in header


def test_a_damaged_file_stops_an_export_but_not_a_list(db, folder, tmp_path):
    DatabaseFolder().store(H200, entry(PROBLEMS[0]))
    assert "own files" in db("export", "--output", DatabaseFolder().path(H200), status=2).err
    (folder / "half.json").write_text('{"format_version": 1, "dev')
    listed = db("list", status=2)
    assert H200.name in listed.out and "half.json is damaged" in listed.err
    assert "half.json" in db("export", "--output", tmp_path / "a.csv", status=2).err
    assert not (tmp_path / "a.csv").exists()


def test_remove_takes_what_list_shows_and_a_merge_undoes_it(db, folder, tmp_path):
    DatabaseFolder().store(H200, *map(entry, PROBLEMS))
    DatabaseFolder().store(GTX, *map(entry, PROBLEMS))
    filters, before = ("--device", "h200", "--routine", "gemm", "--precision", 64), contents(folder)
    listed = db("list", "--json", *filters).out
    dry_run = db("remove", "--dry-run", "--json", *filters)
    assert dry_run.out == listed and "Would remove 2 entries" in dry_run.err
    assert contents(folder) == before

    host = Database()
    assert host.lookup(H200, "gemm", m=64, n=64, k=64, precision=64).match == "exact"
    printed = db("remove", "--json", *filters)
    assert printed.out == listed and "Removed 2 entries" in printed.err
    assert host.lookup(H200, "gemm", m=64, n=64, k=64, precision=64).match != "exact"
    assert {one.problem for one in DatabaseFolder().entries(H200)} == {PROBLEMS[0], PROBLEMS[2]}
    assert len(DatabaseFolder().entries(GTX)) == 4
    assert "Removed 0 entries" in db("remove", *filters).out

    (tmp_path / "undo.json").write_text(printed.out)
    db("merge", tmp_path / "undo.json")
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "say which entries"),
        (["--dry-run"], "say which entries"),
        (["--all", "--precision", "32"], "leave out either"),
        (["--device", ""], "device cannot be"),
        (["--device", "h300"], "has no device 'h300'"),
        (["--routine", ""], "there is no routine"),
    ],
)
def test_an_unclear_removal_is_refused(db, folder, flags, words):
    DatabaseFolder().store(H200, entry(PROBLEMS[0]))
    before = contents(folder)
    assert words in db("remove", *flags, status=2).err and contents(folder) == before


def test_remove_all_leaves_the_shipped_entries_and_the_journal(db, folder, monkeypatch):
    monkeypatch.delenv("CLGEMM_TUNER_SHIPPED")
    shipped = DatabaseFolder().entries(H200)
    assert "Removed 0 entries" in db("remove", "--all").out and not folder.exists()
    DatabaseFolder().store(H200, *map(entry, PROBLEMS))
    (folder / "journal.sqlite").write_text("trials")
    printed = db("remove", "--all").out
    assert "Removed 4 entries" in printed and "Shipped entries cannot be removed" in printed
    assert DatabaseFolder().entries(H200) == shipped != []
    assert (folder / "journal.sqlite").read_text() == "trials"


def test_remove_reaches_copied_files_without_writing_them(db, source, folder):
    single, double, other_single = map(entry, PROBLEMS[:3])
    folder.mkdir()
    source("a", single).rename(folder / "a.json")
    source("b", entry(PROBLEMS[0], 4), double).rename(folder / "b.json")
    source("c", other_single).rename(folder / "c.json")
    copies = {path.name: path.read_bytes() for path in folder.iterdir()}
    printed = db("remove", "--precision", 64).out
    assert "b.json was copied in" in printed and "c.json" not in printed
    assert DatabaseFolder().entries(H200) == [single, other_single]
    assert contents(folder).items() >= copies.items()

    DatabaseFolder().store(H200, entry(PROBLEMS[3]))  # a later write does not bring the entry back
    assert double not in DatabaseFolder().entries(H200)
    db("merge", folder / "b.json")
    assert double in DatabaseFolder().entries(H200)


def test_a_damaged_file_stops_a_removal(db, folder):
    DatabaseFolder().store(H200, entry(PROBLEMS[0]))
    (folder / "half.json").write_text('{"format_version": 1, "dev')
    before = contents(folder)
    assert "half.json is damaged" in db("remove", "--all", status=2).err
    assert contents(folder) == before


def test_a_removal_that_fails_for_one_device_reports_the_others(db):
    for device in (GTX, H200):
        DatabaseFolder().store(device, entry(PROBLEMS[0]))
    DatabaseFolder().path(GTX).with_suffix(".json.draft").mkdir()
    printed = db("remove", "--all", status=2)
    assert "Removed 1 entry" in printed.out and GTX.name not in printed.out
    assert "cannot write the database" in printed.err and DatabaseFolder().entries(GTX)
