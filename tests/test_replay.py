import gzip
import json

import pytest

from clgemm_tuner.cli.main import main
from clgemm_tuner.formats import files, recording, t4, trial_table
from clgemm_tuner.model.trial import Candidate, Status, Trial

ROWS = [["tile", "mode", "time_ms"]] + [
    [str(tile), mode, "" if tile == 3 else str(abs(tile - 7) + (1.5 if mode == "fast" else 4.25))]
    for tile in range(1, 21)
    for mode in ("slow", "fast")
]


def joined(rows=ROWS, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


@pytest.fixture
def replay(tmp_path, capsys):
    def run(contents, *flags, name="space.csv"):
        path = tmp_path / name
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        status = main(["replay", str(path), "--json", *flags])
        out, err = capsys.readouterr()
        return json.loads(out) if status == 0 else (status, err)

    return run


def test_a_full_replay_finds_the_optimum_and_counts_the_failures(replay):
    report = replay(joined())
    assert report["best"]["parameters"] == {"mode": "fast", "tile": 7}
    assert (report["fraction_of_optimum"], report["trials"]) == (1, {"ok": 38, "launch_error": 2})


@pytest.mark.parametrize("strategy", ["full", "random", "guided"])
def test_a_failure_costs_a_trial(replay, strategy):
    report = replay(joined(), "--strategy", strategy, "--trials", "39")
    assert sum(report["trials"].values()) == 39
    assert report["fraction_of_optimum"] == 1.5 / report["best"]["time_ms"]


@pytest.mark.parametrize(
    "contents",
    [
        joined(separator=";").replace(".", ","),
        joined(separator="\t"),
        joined(separator=", "),
        "\ufeff" + joined(end="\r\n"),
        joined(end="\r"),
        "Results: time_ms of each run\n\n" + joined(end="\n,,\n"),
        joined().replace("time_ms", "Time (ms)"),
        joined([row[::-1] for row in ROWS]),
        joined([ROWS[0], *ROWS[:0:-1]]),
        joined([[f'"{cell}"' for cell in row] for row in ROWS], end=",\n"),
        joined([[str(number or ""), *row] for number, row in enumerate(ROWS)]),
        joined().replace(",\n", ",NaN\n"),
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(replay, contents):
    assert replay(contents, "--trials", "13") == replay(joined(), "--trials", "13")


def test_a_compressed_file(replay):
    assert replay(gzip.compress(joined().encode()), name="x.CSV.GZ") == replay(joined())


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        ("", "no header with a column time_ms"),
        ("a,time_ms\n", "no rows"),
        ("a,time_ms\n1,\n", "has a time"),
        ("a,time_ms\n1,2\n\n2,fast\n", "line 4: time_ms is 'fast'"),
        ("a,time_ms\n1,0\n", "line 2: time_ms is '0'"),
        ("a,time_ms\n1,2,5\n", "line 2: 3 cells under 2 headings"),
        ("a,b,time_ms\n1,1,2\n2,,2\n", "line 3: b is empty"),
        ("a,a,time_ms\n1,1,2\n", "two columns named a"),
        ("variant,a,status,time_ms\nv,1,ok,2\nTotal,1,,2\n", "line 3: status is empty"),
        (joined().encode("utf-16"), "not UTF-8"),
        ('{"results": [{}]}', "not a T4 results file"),
    ],
)
def test_a_bad_file_gets_one_line_that_names_the_cause(replay, contents, words):
    status, message = replay(contents)
    assert (status, message.count("\n")) == (2, 1) and words in message


def test_a_file_past_the_limit_is_refused(replay, monkeypatch):
    monkeypatch.setattr(files, "MOST_BYTES", 1 << 20)
    assert "over the limit of 1 MiB" in replay(gzip.compress(bytes(2 << 20)), name="x.gz")[1]


TRIALS = [
    Trial(Candidate.of("first", {"a": 1, "flag": "=1+1"}), Status.OK, (2.0, 3.0, 9.0)),
    Trial(Candidate.of("first", {"a": 2, "flag": '-x,"y"'}), Status.TIMEOUT, log="slow,\nvery"),
    Trial(Candidate.of("second", {"b": -0.5}), Status.OK, (1.25,)),
    Trial(Candidate.of("second", {"b": 4}), Status.WRONG),
]


@pytest.mark.parametrize(
    "write",
    [trial_table.write, t4.write, lambda path, x: trial_table.trial_frame(x).to_csv(path)],
    ids=["csv", "t4", "data frame"],
)
def test_our_own_exports_replay(tmp_path, write):
    write(tmp_path / "trials", TRIALS)
    recorded = recording.read(tmp_path / "trials")
    again = [recorded.trial(trial.candidate) for trial in TRIALS]
    assert [(x.status, x.time_ms) for x in again] == [(x.status, x.time_ms) for x in TRIALS]


def test_no_cell_of_an_export_is_a_formula(tmp_path):
    trial_table.write(tmp_path / "trials.csv", TRIALS[:1])
    assert (tmp_path / "trials.csv").read_text().splitlines()[1] == "first,1,'=1+1,ok,3.0"


def test_t4_has_the_fields_that_its_schema_requires(tmp_path):
    t4.write(tmp_path / "t4.json", [Trial(TRIALS[0].candidate, x, (1.0,)) for x in Status])
    results = json.loads((tmp_path / "t4.json").read_text())["results"]
    assert all({"configuration", "times", "invalidity", "correctness"} <= set(x) for x in results)
    assert [(x["invalidity"], x["correctness"]) for x in results] == [
        ("correct", 1),
        *(
            (x, 0)
            for x in ("constraints", "compile", "runtime", "correctness", "timeout", "runtime")
        ),
    ]
