import csv
import dataclasses
import io

import numpy as np
import pytest
from blas_support import GEMM, problem, start, store
from process_support import report, run

from clgemm_tuner.cli.main import main
from clgemm_tuner.cli.profile_report import ProfileReport
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.trial import Status, Trial
from clgemm_tuner.runtime import features
from clgemm_tuner.tuning.profiler import Measurement
from clgemm_tuner.tuning.solutions import Algorithm


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def numbers(variant, *flags):
    listed = report("profile", "--list_algo", *flags)["algorithms"]
    return [one["algo"].split()[1] for one in listed if one["variant"] == variant]


def test_with_none_chosen_it_runs_what_the_runtime_would(attached):
    store(attached.device, problem(128, 64, 1024), start(attached.device, "direct"))
    finished = run("profile", "-m", 128, "-n", 64, "-k", 1024, "--type", "5,6", "-l", 10, "--tb")
    assert finished.returncode == 0, finished.stderr
    single, double = rows(finished.stdout)
    assert list(single.values())[:12] == [
        *(attached.device.name, "N", "T", "128", "64", "1024"),
        *("float", "float", "float", "float", "yes", "runtime (direct)"),
    ]
    flops = float(double["GFLOPS"]) * float(double["Time(ms)"]) * 1e6
    assert (double["A"], flops) == ("double", pytest.approx(2 * 128 * 64 * 1024, rel=1e-4))


def test_the_fastest_come_first_and_those_that_decline_have_no_row(cpu):
    chosen = ",".join([*numbers("direct", "--type", 1), numbers("packed", "--type", 1)[0]])
    flags = ("profile", "--type", 1, "--algo", chosen, "--tensor_algo", 0, "-m", 33)
    result = report(*flags, "-r", 2)
    first, second = result["algorithms"]
    assert first["time_ms"] <= second["time_ms"] and not first["aligned"]
    assert [one["algo"] for one in result["left_out"]] == ["tensor_algo 0"]
    assert {one["variant"] for one in report(*flags, "-w", 0, "-r")["algorithms"]} == {"direct"}


def test_lists_may_be_repeated_and_only_a_rank_cuts_the_rows(cpu):
    flags = ["profile", *(x for one in numbers("direct") for x in ("--algo", one)), "--algo", "0,1"]
    assert [len(report(*flags, *rank)["algorithms"]) for rank in ([], ["-r"])] == [4, 3]


@pytest.mark.gpu
@pytest.mark.parametrize("attached", ["gpu"], indirect=True)
def test_all_algorithms_of_the_pool_are_right(attached):
    flags = ("profile", "--type", "2,9", "-m", 256, "-n", 200, "-k", 512)
    pool = report(*flags, "--list_algo")["algorithms"]
    result = report(*flags, "--all_algo")
    assert len(result["algorithms"]) == sum(not one["declines"] for one in pool)


def test_the_pool_ends_with_the_device_s_winners_of_that_type(cpu):
    before, winner = report("profile", "--list_algo"), start(cpu.device, "direct", item_m=2)
    store(cpu.device, problem(4096, 4096, 4096, trans_a="T"), winner)
    store(cpu.device, problem(precision=64), start(cpu.device, "direct", item_m=2, item_n=1))
    *starts, last = report("profile", "--list_algo")["algorithms"]
    assert (starts, last["parameters"]) == (before["algorithms"], winner.parameters)


def test_a_wrong_algorithm_shows_nan_sorts_last_and_is_dumped(cpu, monkeypatch, capsys, tmp_path):
    wrong, right = numbers("direct")
    plan = GEMM.variants["direct"].plan_for

    def five_percent_off(device, shape, config):
        launch, *_ = plan(device, shape, config).launches
        if config["item_m"] > 1:
            source = launch.kernel.source.replace("sum, alpha, beta)", "sum * 1.05f, alpha, beta)")
            launch = dataclasses.replace(
                launch, kernel=dataclasses.replace(launch.kernel, source=source)
            )
        return Plan((launch,))

    monkeypatch.setattr(GEMM.variants["direct"], "plan_for", five_percent_off)
    monkeypatch.chdir(tmp_path)
    flags = ["profile", "--algo", f"{wrong},{right}", "-m", "8", "-k", "5"]
    assert main([*flags, "-g", "-r", "1"]) == 1
    good, bad = rows(capsys.readouterr().out)
    assert (good["Algo"], bad["Time(ms)"], bad["GFLOPS"]) == (
        f"algo {right} (direct)",
        "NaN",
        "NaN",
    )
    saved = np.load(tmp_path / f"profile-type-5-algo-{wrong}.npz")
    assert np.allclose(saved["a"] @ saved["b"], saved["c_expected"], atol=1e-5)
    assert np.allclose(saved["c"], 1.05 * saved["c_expected"], atol=1e-5)
    assert main([*flags, "-t", "0.1"]) == 0


def test_a_type_that_the_device_lacks_is_left_out(cpu, monkeypatch, capsys):
    monkeypatch.setitem(
        features._PROBED, cpu.handle, dataclasses.replace(cpu.device, extensions=())
    )
    assert main(["profile", "--type", "5,6"]) == 0
    printed = capsys.readouterr()
    assert [row["A"] for row in rows(printed.out)] == ["float"] and "cl_khr_fp64" in printed.err


@pytest.mark.parametrize(
    ("flags", "known"),
    [
        (["--type", "5,99"], "9 (complex_double to complex_double"),
        (["--type", ""], "0 (half to half"),
        (["--algo", "0,99"], "type 5 has 0-"),
        (["--algo", "fast"], " packed, "),
        (["--type", "2,5", "--tensor_algo", "99"], "0-18 wgmma"),
    ],
)
def test_an_unknown_type_or_algorithm_lists_the_known_ones(cpu, capsys, flags, known):
    assert main(["profile", *flags]) == 2
    assert known in capsys.readouterr().err


def test_a_device_s_name_stays_text(capsys):
    algorithm = Algorithm("algo", 0, start(Device(""), "direct"))
    measured = Measurement(Trial(algorithm.candidate, Status.OK, (1.0,)))
    table = ProfileReport(GEMM, Device('=1+1, "x"'), as_json=False)
    table.print_headings()
    table.rank(5, problem(), {algorithm: measured}, 3)
    assert rows(capsys.readouterr().out)[0]["Device"] == '\'=1+1, "x"'
