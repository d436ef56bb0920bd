"""Tests of `replay`, and of reading and writing trials as CSV and T4."""

import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clgemm_tuner.cli.main import main
from clgemm_tuner.interop import files
from clgemm_tuner.interop.trials import recording, t4, trial_table
from clgemm_tuner.interop.values import real_numbers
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
        "Convolution, time in ms\n" + joined(),
        joined() + "Total,,310.5\n",
        joined() + "\nMean,,7.9\nBest,fast,1.5\nStd dev,,2\n",
        joined() + "Best: 1.5 ms\n",
        joined([ROWS[0], ["min", "", "1.5"], *ROWS[1:]]),
        joined([[mode, tile, time] for tile, mode, time in [*ROWS, ["7", "best", "1.5"]]]),
        joined([[*row, str(at or "GFLOPS")] for at, row in enumerate(ROWS)]),
    ],
)
def test_a_messy_file_reads_the_same_as_a_clean_one(replay, contents):
    assert replay(contents, "--trials", "13") == replay(joined(), "--trials", "13")


def test_a_compressed_file_is_read(replay):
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
        ("variant,a,status,time_ms\nv,1,ok,2\nw,1,,2\n", "line 3: status is empty"),
        ("a,time\n1,2\n", "time has no unit"),
        ("a,time_ms\n1,2 days\n", "unknown unit 'days'"),
        ("a\ttime_ns\n1\t820\n2\t1,500\n", "line 3: time_ns is '1,500', which is ambiguous"),
        ("a,b,time_ms\n1,1,2\n\nGPU,price\n3,4\n", "line 4: another table starts here"),
        ("a,time_ms\n1,2\nSecond run\na,time_us\n1,9\n", "line 3: another table starts here"),
        (joined().encode("utf-16"), "not UTF-8"),
        ('{"results": [{}]}', "not a T4 results file"),
        ('{"results": []}', "has a time"),
    ],
)
def test_a_bad_file_gets_one_line_that_names_the_cause(replay, contents, words):
    status, message = replay(contents)
    assert (status, message.count("\n")) == (2, 1) and words in message


def test_a_file_past_the_limit_is_refused(replay, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1 << 20)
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
def test_exported_trials_can_be_replayed(tmp_path, write):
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


@pytest.mark.parametrize(
    "contents",
    [
        "a,time_us\n1,1500\n2,2000",
        "a,Time (\N{MICRO SIGN}s)\n1,1500\n2,2000",
        "a,kernel time [ns]\n1,1.5e6\n2,2000000",
        "a,runtime_s\n1,0.0015\n2,0.002",
        "a,time_ms\n1,1500 us\n2,2",
        "a,time,unit\n1,1500,us\n2,2,ms",
        "a,time\n,[us]\n1,1500\n2,2000",
        "a,compile_time_s,time_us\n1,9,1500\n2,8,2000",
        "a;time_ns\n1;1.500.000\n2;2 000 000,0",
        "a\ttime_us\n1\t1,500\n2\t2,000.0",
    ],
)
def test_a_table_in_another_unit_is_converted(replay, contents):
    assert replay(contents) == replay("a,time_ms\n1,1.5\n2,2")


@settings(max_examples=50)
@given(
    st.lists(st.integers(1, 10**11), min_size=1, max_size=5), st.sampled_from([",.", ".,", " ,"])
)
def test_grouped_times_keep_their_values(hundredths, marks):
    spelling = str.maketrans(",.", marks)
    wanted = {f"{x / 100:,.2f}".translate(spelling): x / 100 for x in hundredths}
    assert real_numbers(wanted, comma_may_be_decimal=True) == wanted


@settings(max_examples=50)
@given(st.lists(st.floats(1e-4, 1e5), min_size=1, max_size=5), st.booleans(), st.data())
def test_times_as_programs_print_them_keep_their_values(times, comma_may_be_decimal, data):
    form = data.draw(st.sampled_from(["", ".3e", ".3E", ".3f", ".4g", "g"]))
    wanted = {text: float(text) for text in (format(time, form) for time in times)}
    assert real_numbers(wanted, comma_may_be_decimal) == wanted


def test_grouped_parameters_are_numbers(replay):
    assert replay('a,time_ms\n512,2\n"1,024",1\n')["best"]["parameters"] == {"a": 1024}
    assert replay("a;time_ms\n1;2\n0,125;1\n")["best"]["parameters"] == {"a": 0.125}


def t4_text(file_unit, runtimes, value, own_unit, **fields):
    result = {
        "configuration": {"a": "16"},
        "times": {"runtimes": runtimes},
        "invalidity": "correct",
        "correctness": 1,
        "measurements": [{"name": "time", "value": value, "unit": own_unit}],
    }
    metadata = {"metadata": {"timeunit": file_unit}} if file_unit else {}
    return json.dumps({**metadata, "results": [result | fields]})


@pytest.mark.parametrize(
    "stated",
    [
        ("microseconds", [1500], 1500, ""),
        ("Nanoseconds", [1.5e6], 1.5e6, "ns"),
        ("seconds", [0.0015], 1.5, "ms"),
        ("seconds", [0.0015], 0.0015, "ms"),
        ("miliseconds", [1.5], 1.5, "ms"),
        ("milliseconds", [1.5], 1500, "us"),
        (None, [1500], 1500, "us"),
        (None, [], 0.0015, "s"),
    ],
)
def test_t4_in_another_unit_is_converted(replay, stated):
    best = replay(t4_text(*stated))["best"]
    assert (best["time_ms"], best["parameters"]) == (1.5, {"a": 16})


def test_t4_is_not_read_with_an_unknown_unit_or_a_wrong_result(replay):
    assert "unit 'cycles' is not known" in replay(t4_text("cycles", [1], 1, ""))[1]
    assert "has a time" in replay(t4_text(None, [1], 1, "", correctness=0))[1]
    assert "not a T4 results file" in replay(t4_text(None, [10**400], 1, ""))[1]


def test_a_parameter_may_be_named_like_a_summary(replay):
    rows = [[op, str(x), str(x + len(op))] for op in ("Sum", "max", "product") for x in (1, 2)]
    assert replay(joined([["op", "tile", "time_ms"], *rows]))["space_size"] == 6
    assert replay("op,time_ms\nproduct,4\nsum,1\nmax,2\n")["space_size"] == 3
    assert replay("op,time_ms\nProduct,4\nSum,1\nMax,2\n")["space_size"] == 3
    assert replay("unroll,b,time_ms\n1,1,4\n1,2,3\nmax,1,2\nmax,2,1\n")["space_size"] == 4


def test_a_failed_row_does_not_win_by_its_time(replay):
    report = replay("a,status,time_ms\n1,FAILED,0.1\n2,compile,0.2\n3,passed,5\n")
    assert report["optimum_ms"] == 5


def test_skipped_rows_and_columns_are_named(tmp_path, capsys):
    (path := tmp_path / "times.csv").write_text("a,gflops,time_ms\n1,9,2\n2,6,3\nMean,7.5,2.5\n")
    assert main(["replay", str(path)]) == 0
    assert capsys.readouterr().err.splitlines() == [
        f"warning: {path}: summary rows were skipped: line 4",
        f"warning: {path}: this column was ignored: 'gflops'",
    ]
