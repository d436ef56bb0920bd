"""`workload`, as a user runs it."""

import dataclasses
import json
import re
import signal
import sys
import time
from types import SimpleNamespace

import psutil
import pytest
import yaml
from blas_support import problem, start, store
from process_support import ROOT, begin, finish, living, report, run, wait_until

from clgemm_tuner import Database
from clgemm_tuner.cli.main import main
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.tuning.spot_checks import SpotChecks
from clgemm_tuner.tuning.workers.worker import Worker
from clgemm_tuner.tuning.workload import WorkloadResult

TEMPLATE = """
Bench:
  ProblemType: {{ComputeDataType: s, TransposeA: 0, TransposeB: 0}}
  TestConfig: {{ColdIter: 3, Iter: 7, RotatingBuffer: 2, {selection}}}
  TuningParameters: {{SplitK: {splits}}}
  ProblemSizes: {sizes}
CreateLogic: {{}}
"""


@pytest.fixture
def template(tmp_path):
    def write(sizes, count=2, splits=(0,), selection=None):
        selection = selection or f"AlgoMethod: heuristic, RequestedSolutions: {count}"
        path = tmp_path / "template.yaml"
        path.write_text(TEMPLATE.format(sizes=sizes, splits=list(splits), selection=selection))
        return path

    return write


@pytest.fixture
def table(tmp_path):
    def write(*rows):
        (path := tmp_path / "shapes.csv").write_text("\n".join(rows))
        return path

    return write


def in_process(capsys, *arguments):
    status = main(["workload", *map(str, arguments), "--json"])
    return status, json.loads(capsys.readouterr().out)


@pytest.mark.slow
def test_a_template_from_end_to_end(attached, template, tmp_path):
    path = template([[64, 48, 80], [64, 48, 80], [700, 600, 2, 96]])
    output = tmp_path / "out"
    finished = run("workload", path, "--output", output, "--step", "bench")
    assert finished.returncode == 0, finished.stderr
    assert "before ms  after ms" in finished.stdout and "\ntotal " in finished.stdout
    names = {"result_NN_SSS_64x48x80.txt", "result_NN_SSS_700x600x2x96.txt"}
    assert {one.name for one in output.glob("*/*")} == names

    assert run("workload", path, "--output", output, "--step", "logic").returncode == 0
    (logic,) = output.glob("1_LogicYaml/*.yaml")
    winners = yaml.safe_load(logic.read_text())["winners"]
    assert len(winners) == 2
    for winner in winners:
        answer = Database().lookup(attached.handle, "xgemm", **winner["sizes"])
        assert (answer.match, answer.parameters) == ("exact", winner["parameters"])

    again = report("workload", path)
    assert all(one["reused"] and one["before"]["match"] == "exact" for one in again["shapes"])
    assert again["total"]["after_ms"] == sum(one["best"]["time_ms"] for one in again["shapes"])


def test_the_files_iterations_and_splits_are_what_runs(cpu, template, monkeypatch, capsys):
    bursts, kernels, call = [], set(), Worker.call

    def spy(self, method, *arguments, **limits):
        bursts.extend(arguments[1:2] if method == "sample" else ())
        if method == "build":
            kernels.update(one.kernel.name for one in arguments[1].launches)
        return call(self, method, *arguments, **limits)

    monkeypatch.setattr(Worker, "call", spy)
    status, result = in_process(capsys, template([[64, 48, 800]], count=1, splits=(2, 4)))
    (shape,) = result["shapes"]
    assert (status, shape["trials"]) == (0, {"ok": 2})
    assert shape["best"]["parameters"]["split_k"] in (2, 4) and "gemm_join" in kernels
    assert [dataclasses.astuple(one) for one in bursts[:2]] == [(3, 7, 2)] * 2


def test_an_index_runs_that_solution_but_undoes_no_tuning(cpu, template, capsys):
    listed = report("profile", "--list_algo")["algorithms"]
    index = next(at for at, one in enumerate(listed) if one["variant"] == "direct")
    path = template([[300, 300, 300]], selection=f"AlgoMethod: index, SolutionIndex: {index}")
    assert in_process(capsys, path)[1]["shapes"][0]["best"]["variant"] == "direct"
    store(cpu.device, problem(300, 300, 300), start(cpu.device, "packed"))
    assert in_process(capsys, path)[1]["shapes"][0]["best"]["variant"] == "packed"


def test_shapes_that_cannot_run_are_listed_and_the_rest_are_tuned(cpu, table):
    path = table(
        "routine,m,n,k,dtype", "xgemm,9,9,9,f4_r", "xgemm,999999,999999,9,", "xaxpy,,5000,,"
    )
    finished = run("workload", path)
    assert finished.returncode == 1 and "2 of the shapes cannot be run" in finished.stderr
    assert "line 2: " in finished.stdout and "f4" in finished.stdout
    assert "line 3: xgemm 999999x999999x9" in finished.stdout and "memory" in finished.stdout
    assert Database().lookup(cpu.handle, "xaxpy", n=5000).match == "exact"


@pytest.mark.parametrize(
    ("rows", "flags", "words"),
    [
        (("m,n,k", "8,8,8", "8,x,8"), (), "line 3"),
        (("m,n,k", "8,8,8"), ("--step", "logic"), "give its --output"),
        (("m,n,k", "8,8,8"), ("--output", "shapes.csv/below"), "give another --output"),
        (("m,n,k", "8,8,8"), ("--budget", "0"), "above 0"),
    ],
)
def test_a_wrong_call_tunes_nothing(table, folder, monkeypatch, capsys, rows, flags, words):
    monkeypatch.chdir((path := table(*rows)).parent)
    assert main(["workload", str(path), *flags]) == 2
    assert words in capsys.readouterr().err and not folder.exists()


@pytest.mark.parametrize("wrong_k", [96, 531], ids=["as the reference too", "in a spot check"])
def test_a_wrong_default_is_not_stored(cpu, template, spoil, capsys, wrong_k):
    default = Database().lookup(cpu.handle, "xgemm", m=1100, n=1000, k=96).parameters
    spoil(lambda config: config == default, wrong_k)
    status, result = in_process(capsys, template([[1100, 1000, 96]]))
    assert status == 0 and result["shapes"][0]["best"]["parameters"] != default


def test_a_kernel_that_is_wrong_on_one_shape_loses_its_other_entries(cpu, template, spoil, capsys):
    default = Database().lookup(cpu.handle, "xgemm", m=300, n=300, k=96).candidate
    store(cpu.device, problem(2000, 2000, 2000), default)
    spoil(lambda config: config == default.parameters, wrong_k=96)
    status, result = in_process(capsys, template([[400, 400, 400], [300, 300, 96]]))
    assert status == 0 and len(result["shapes"]) == 2 and result["withdrawn"]
    stored = DatabaseFolder().own_entries(cpu.device)
    assert len(stored) == 2 and default not in [one.candidate for one in stored]


def test_a_shape_that_has_lost_its_entry_is_untuned_and_not_kept():
    lost, kept = (
        SimpleNamespace(was_tuned=True, winner=None, target=SimpleNamespace(problem=problem(m)))
        for m in (8, 9)
    )
    result = WorkloadResult([lost, kept], withdrawn=[lost.target])
    assert (result.untuned, result.kept) == ([lost], [kept])


def test_spot_checks_that_could_not_be_made_have_not_passed():
    def spot_requests(candidate):
        raise UsageError("the plugin has no plan for this transpose")

    checks, target = SpotChecks(None, 60), SimpleNamespace(problem=problem())
    target.spot_requests = spot_requests
    with pytest.raises(UsageError):
        checks.start(target, "candidate")
    assert not checks.has_passed(target, "candidate")


@pytest.mark.slow
def test_a_killed_run_resumes_and_ctrl_c_keeps_what_is_done(cpu, template):
    path = template([[64 + index, 48, 80] for index in range(150)])

    def stopped_by(number, entries):
        process = begin("workload", path)
        wait_until(lambda: len(DatabaseFolder().entries(cpu.device)) > entries)
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        finished = finish(process)
        wait_until(lambda: not living(family), seconds=10)
        return finished, len(DatabaseFolder().entries(cpu.device))

    _, first = stopped_by(signal.SIGKILL, 0)
    finished, second = stopped_by(signal.SIGINT, first)
    assert finished.returncode == 130 and "Traceback" not in finished.stderr
    assert "Run the command again" in finished.stdout
    assert finished.stdout.count("\nxgemm ") == second - first


@pytest.mark.alone
@pytest.mark.slow
def test_a_budget_is_kept_and_its_rest_goes_to_the_most_expensive_shape(cpu, table):
    path = table("m,n,k,count", "64,48,80,1", "200,200,200,1000")
    began = time.monotonic()
    result = report("workload", path, "--budget", 24)
    assert time.monotonic() - began < 29
    cheap, dear = (sum(one["trials"].values()) for one in result["shapes"])
    assert dear > cheap > 2


@pytest.mark.parametrize("row", ["9000,9000,9000", "20000,20000,1"])
def test_a_shape_that_would_overrun_the_budget_is_left_for_later(cpu, table, row):
    store(cpu.device, problem(8000, 8000, 8000), start(cpu.device, "packed"))
    finished = run("workload", table("m,n,k", row), "--budget", 3)
    assert finished.returncode == 1 and "needs a budget of about" in finished.stdout
    result = report("workload", table("m,n,k", row, "8000,8000,8000"), "--budget", 3)
    assert [len(result[name]) for name in ("shapes", "kept", "untuned")] == [0, 1, 1]


@pytest.mark.alone
@pytest.mark.slow
def test_a_broken_variant_gives_way_even_when_time_is_short(cpu, table):
    command = ("workload", table("m,n,k", "64,48,300"), "--budget", 8, "--jobs", 1)
    (shape,) = report(*command, PYOPENCL_BUILD_OPTIONS="-Dmicro_kernel=]")["shapes"]
    assert (shape["before"]["variant"], shape["before"]["time_ms"]) == ("packed", None)
    assert shape["best"]["variant"] in ("direct", "skinny")


def test_when_every_build_fails_the_log_is_shown(cpu, template):
    finished = run("workload", template([[64, 48, 80]]), PYOPENCL_BUILD_OPTIONS="-Dalpha=]")
    assert finished.returncode == 1 and "2 build_error" in finished.stdout
    assert "expected" in finished.stderr and not DatabaseFolder().entries(cpu.device)


@pytest.mark.alone
@pytest.mark.slow
def test_the_example_records_tunes_and_runs_again(cpu):
    example = ROOT / "examples" / "record_and_tune.py"
    finished = run("--budget", 6, command=(sys.executable, example))
    assert finished.returncode == 0, finished.stderr
    assert "before tuning" in finished.stdout and "after tuning" in finished.stdout
    assert DatabaseFolder().entries(cpu.device)


@pytest.mark.alone
@pytest.mark.slow
def test_ten_thousand_shapes_keep_a_short_budget_and_learn_what_the_rest_need(cpu, table):
    rows = (f"{8 + index % 100},{8 + index // 100},40" for index in range(10_000))
    path, began = table("m,n,k", *rows), time.monotonic()
    finished = run("workload", path, "--budget", 10)
    assert time.monotonic() - began < 12
    seconds = re.search(r"all of those needs a budget of about ([\d,]+) s", finished.stdout)[1]
    assert int(seconds.replace(",", "")) > 100
