"""Holds today's code to what each release offered, and to the files that it wrote."""

import contextlib
import csv
import json
import shutil
import sqlite3
from pathlib import Path

import pytest
from public_surface import flags_by_command, parameters_of, public_names

import clgemm_tuner
from clgemm_tuner import Database, catalog
from clgemm_tuner.cli.main import main
from clgemm_tuner.interop.workloads.workload_file import read_workload
from clgemm_tuner.model.flag import read_flags
from clgemm_tuner.model.survey import PROBING
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.runtime.devices import AttachedDevice
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.file_names import file_name
from clgemm_tuner.store.history import histories
from clgemm_tuner.store.journal import Effort, Journal, Setting
from clgemm_tuner.tuning.target import setting_of

RELEASES = sorted(Path(__file__).with_name("releases").iterdir())
# The version of the platform on which the journals were written. It is in their keys.
PLATFORM_VERSION = (
    "OpenCL 3.0 PoCL 3.1+debian  Linux, None+Asserts, RELOC, SPIR, LLVM 15.0.6, SLEEF, DISTRO, "
    "POCL_DEBUG"
)


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def files(release, folder):
    """Its device files, as plain JSON. The default database is a copy of its own."""
    shutil.copytree(release / "database", folder)
    return [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]


def rows(release, table):
    address = f"{(release / 'database' / 'journal.sqlite').as_uri()}?mode=ro"
    with contextlib.closing(sqlite3.connect(address, uri=True)) as sql:
        sql.row_factory = sqlite3.Row
        query = f"SELECT * FROM {table} JOIN settings USING (setting) ORDER BY {table}.rowid"
        found = sql.execute(query).fetchall()
    assert found
    return found


def candidate(row):
    return Candidate.of(row["variant"], json.loads(row["parameters"]))


def test_this_version_is_among_them():
    assert clgemm_tuner.__version__ in [path.name for path in RELEASES]


def test_every_call_still_binds_as_it_did(release):
    today = public_names()
    for name, old in json.loads((release / "surface.json").read_text())["names"].items():
        new = parameters_of(today[name])
        by_position = [one for one in old if one.startswith("positional")]
        now_optional = {one.partition("=")[0] for one in new}
        assert new[: len(by_position)] == by_position and set(old) <= {*new, *now_optional}, name
        assert all("=" in one or "*" in one for one in set(new) - set(old)), name


def test_every_flag_is_still_there(release):
    today = flags_by_command()
    for command, old in json.loads((release / "surface.json").read_text())["flags"].items():
        assert set(old.split()) <= set(today[command].split()), command


def test_every_entry_answers(files):
    for file in files:
        for entry in file["entries"]:
            problem = entry["sizes"] | entry["options"]
            answer = Database().lookup(file["device"]["name"], entry["routine"], **problem)
            assert (answer.match, answer.variant) == ("exact", entry["variant"]), entry
            assert answer.parameters.items() >= entry["parameters"].items()


def test_nothing_is_lost_in_rewriting_a_device_file(files, folder, tmp_path):
    assert main(["db", "merge", str(folder), "--database", str(tmp_path / "merged")]) == 0
    written = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("merged/*.json"))]
    for old, new in zip(files, written, strict=True):
        assert old["device"].items() <= new["device"].items()
        assert all(entry in new["entries"] for entry in old["entries"])
        assert old.get("cost_calibrations") == new.get("cost_calibrations")


def test_the_journal_gives_back_every_trial_and_path(release, files, folder):
    device = DatabaseFolder().contents()[0][0].device

    def opened(row):
        return contextlib.closing(Journal(folder, Setting(row["setting"], device, row["problem"])))

    for row in rows(release, "trials"):
        with opened(row) as journal:
            trial = journal.find(candidate(row), row["plan"], Effort(row["runs"], row["timeout_s"]))
        assert (trial.status, trial.log) == (row["status"], row["log"])
        assert list(trial.samples_ms) == json.loads(row["samples_ms"])
    for row in rows(release, "paths"):
        with opened(row) as journal:
            assert candidate(row) in journal.path_of(row["search"])


def test_device_files_keep_their_names(files, folder):
    names = {file_name(file.device) for file in DatabaseFolder().contents()[0]}
    assert names == {path.name for path in folder.glob("*.json")}


def test_each_problem_keeps_its_key_in_the_journal(release, files):
    """The keys cover the device, the problem and its test cases."""
    device = DatabaseFolder().contents()[0][0].device
    attached = AttachedDevice(0, 0, device, None, PLATFORM_VERSION, ("", ""), "cpu", False)
    assert setting_of(attached, PROBING).key == rows(release, "surveys")[0]["setting"]
    for row in rows(release, "paths"):  # written by the tuning commands, with the default scalars
        flags = json.loads(row["problem"])
        routine = catalog.routine(flags.pop("routine"))
        problem = routine.read_problem(flags)
        cases = routine.cases(problem, **read_flags(routine.scalar_flags, {}))
        assert setting_of(attached, problem, cases).key == row["setting"], row["problem"]


def test_the_journal_gives_a_report_its_probes_and_faults(release, files, folder, tmp_path):
    (history,), (row,) = histories(folder), rows(release, "surveys")
    survey = json.loads(row["survey"])
    assert history.survey.copy_gbps == survey["copy_gbps"] > 0
    assert len(history.survey.failures) == len(survey["failures"])
    trials = [*history.trials.values(), *history.kernel_trials.values()]
    assert sum(map(len, trials)) == len(rows(release, "trials"))
    assert main(["report", "--output", str(tmp_path / "page.html")]) == 0
    page = (tmp_path / "page.html").read_text()
    assert all(failure["log"] in page for failure in survey["failures"])
    assert history.survey.device.name in page


def test_some_release_has_a_failed_probe_for_the_report():
    surveys = [row["survey"] for release in RELEASES for row in rows(release, "surveys")]
    logs = [failure["log"] for one in surveys for failure in json.loads(one)["failures"]]
    assert any("INVALID_WORK_GROUP_SIZE" in log for log in logs)


def samples(pattern):
    found = [path for release in RELEASES for path in release.glob(pattern)]
    assert found
    return pytest.mark.parametrize("sample", found, ids=lambda path: path.parent.name)


@samples("calls.csv")
def test_a_recording_is_read_whole(sample):
    shapes = read_workload(sample).shapes
    assert len(shapes) == len(sample.read_text().splitlines()) - 1


@samples("trials.csv")
@pytest.mark.parametrize("suffix", [".csv", ".json"])
def test_written_trials_can_be_replayed(sample, suffix, capsys):
    assert main(["replay", str(sample.with_suffix(suffix)), "--json"]) == 0
    best = min(float(row["time_ms"]) for row in csv.DictReader(sample.read_text().splitlines()))
    assert json.loads(capsys.readouterr().out)["best"]["time_ms"] == pytest.approx(best)


@samples("workload")
def test_a_bench_folder_gives_the_same_logic_files(sample, tmp_path):
    shutil.copytree(sample / "0_Bench", tmp_path / "0_Bench")
    (shapes := tmp_path / "shapes.csv").write_text("m,n,k\n16,16,16\n")
    assert main(["workload", str(shapes), "--step", "logic", "--output", str(tmp_path)]) == 0
    for old in sample.glob("1_LogicYaml/*"):
        assert (tmp_path / old.relative_to(sample)).read_text() == old.read_text()
