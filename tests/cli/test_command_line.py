"""Tests of the command line: tuning, `query`, `devices`, `--help` and the errors for bad flags."""

import dataclasses
import datetime
import json
import os
import re
import sys

import numpy as np
import pytest
from blas_support import GEMM, pattern, problem, start, store
from process_support import IMPORT_PATH, report, run
from public_surface import flags_by_command

from clgemm_tuner import Database, TunerError, blas, catalog, tune
from clgemm_tuner.cli.main import main
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.runtime.devices import choose_device
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.tuning.options import Options

SIZES = {"m": 150, "n": 130, "k": 170}
FLAGS = ("-m", 150, "-n", 130, "-k", 170)


@pytest.mark.slow
def test_tune_query_and_multiply(attached, folder):
    assert report("query", "xgemm", *FLAGS)["match"] == "default"
    tuned = report("xgemm", "-precision", 32, *FLAGS, "--fraction", 30_000)
    best = tuned["best"]
    assert (tuned["routine"], tuned["device"], tuned["reused"]) == (
        "xgemm",
        attached.device.name,
        0,
    )
    assert tuned["space_size"] > 50_000 and set(tuned["trials"]) == {"ok"}
    assert tuned["trials"]["ok"] > tuned["space_size"] / 30_000
    assert best["gflops"] == pytest.approx(2 * 150 * 130 * 170 / best["time_ms"] / 1e6)
    assert best["origin"] in ("search", "start") and best["time_ms"] <= tuned["before"]["time_ms"]

    (path,) = folder.glob("*.json")
    (entry,) = json.loads(path.read_text())["entries"]
    assert (entry["driver"], entry["parameters"]) == (attached.device.driver, best["parameters"])
    answer = report("query", "xgemm", *FLAGS)
    assert (answer["match"], answer["parameters"]) == ("exact", best["parameters"])
    assert report("query", "xgemm", *FLAGS, "--trans-a", "t")["match"] == "nearest"
    a, b = pattern(130, 150, 170)
    assert np.array_equal(blas.gemm(a, b), a @ b)


@pytest.mark.slow
def test_the_summary_of_a_pinned_run(attached):
    pins = ("--variant", "General", "--set", "UNROLL=4")
    finished = run("xgemv", "-m", 70, "-n", 50, "--precision", 64, *pins, "--trials", 2)
    assert finished.returncode == 0, finished.stderr
    for words in ("Tried 2 of", "2 ok", "Winner: ", " ms, ", "GFLOPS", "Before: ", "Stored in"):
        assert words in finished.stdout
    answer = Database().lookup(attached.handle, "xgemv", precision=64, m=70, n=50)
    assert (answer.match, answer.variant, answer.parameters["unroll"]) == ("exact", "general", 4)


def test_a_retune_with_slower_candidates_leaves_the_entry_untouched(cpu):
    store(cpu.device, problem(**SIZES), start(cpu.device, "packed"))
    before = DatabaseFolder().path(cpu.device).read_bytes()
    result = tune("xgemm", **SIZES, variant="direct", set={"item_m": 1, "item_n": 1}, trials=2)
    assert (result.best.variant, result.best.origin) == ("packed", "stored")
    assert set(result.trials.variant) == {"direct"}
    assert DatabaseFolder().path(cpu.device).read_bytes() == before


def test_a_kernel_that_is_right_only_for_the_tuned_call_is_never_stored(cpu, monkeypatch):
    variant = GEMM.variants["direct"]
    plan = variant.plan_for

    def ignoring_offsets(device, shape, config):
        launch, *_ = plan(device, shape, config).launches
        source = launch.kernel.source.replace("a + a_offset", "a")
        kernel = dataclasses.replace(launch.kernel, source=source)
        return type(plan(device, shape, config))((dataclasses.replace(launch, kernel=kernel),))

    monkeypatch.setattr(variant, "plan_for", ignoring_offsets)
    with pytest.raises(TunerError, match=r"no candidate worked \(1 wrong\)") as raised:
        tune("xgemm", m=8, n=8, k=8, variant="direct", trials=1)
    assert " offset=" in raised.value.log and not DatabaseFolder().entries(cpu.device)


@pytest.mark.slow
def test_when_every_build_fails_it_exits_1_and_a_fixed_compiler_tries_again(cpu):
    store(cpu.device, problem(), start(cpu.device, "direct"))
    before = DatabaseFolder().path(cpu.device).read_bytes()
    command = ("xgemm", *FLAGS, "--trials", 2)
    finished = run(*command, PYOPENCL_BUILD_OPTIONS="-Dalpha=]")
    assert finished.returncode == 1 and "Traceback" not in finished.stderr
    assert "error: no candidate worked (2 build_error)" in finished.stderr
    assert "expected" in finished.stderr
    assert DatabaseFolder().path(cpu.device).read_bytes() == before
    assert report(*command)["trials"] == {"ok": 2}


def test_query_says_why_it_skipped_an_entry(cpu, capsys):
    store(cpu.device, problem(**SIZES), Candidate.of("direct", {"group_m": 1}))
    assert main(["query", "xgemm", *map(str, FLAGS)]) == 0
    assert "skipped: your entry for xgemm 150x130x170 NN" in capsys.readouterr().out


def test_devices_shows_limits_and_the_state_of_the_compiler(attached):
    (default,) = (record for record in report("devices") if record["default"])
    assert (default["platform"], default["device"]) == attached.indices
    assert default["compiler_works"] and default["max_group_size"] == attached.device.max_group_size
    broken = run("devices", PYOPENCL_BUILD_OPTIONS="-Dx=]")
    assert broken.returncode == 1 and "the compiler FAILS" in broken.stdout


@pytest.mark.parametrize("command", [("xgemm",), ("devices",), ("query", "xgemm")])
def test_a_missing_driver_is_reported_with_how_to_install_one(
    tmp_path, monkeypatch, capsys, command
):
    monkeypatch.setattr("pyopencl.get_platforms", list)
    assert main(command) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "no OpenCL driver" in line and "pocl-opencl-icd" in line


@pytest.fixture
def refusal(cpu, capsys, monkeypatch):
    """Return a function that runs a command, and returns its one-line usage error."""

    def refused(*arguments):
        monkeypatch.setattr("clgemm_tuner.tuning.search_task.Scheduler", None)
        assert main(list(map(str, arguments))) == 2
        out, err = capsys.readouterr()
        assert (out, err.count("\n")) == ("", 1)
        return err

    return refused


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--device 99", "there is no device 99; choose"),
        ("--platform 99", "there is no platform 99"),
        ("--precision 33", "give one of 16, 32, 64, 3232, 6464"),
        ("-m 0", "m cannot be '0': give a whole number from 1"),
        ("-k -4", "k cannot be '-4'"),
        ("-n 1.5", "n cannot be '1.5'"),
        ("-m 3000000 -n 3000000", "does not fit in memory"),
        ("--fraction 0.005", "N means one configuration in N"),
        ("--fraction 0", "N means one configuration in N"),
        ("--fraction -1", "N means one configuration in N"),
        ("--strategy full --fraction 8", "leave out the fraction"),
        ("--alpha 0", "no kernel can be checked"),
        ("--alpha 1+2j", "cannot scale real numbers"),
        ("--precision 16 --alpha 1e4", "overflows"),
        ("--beta inf", "a finite number"),
        (
            "--variant fast",
            "the variants are skinny, packed, wgmma, mma, sliced, staged, tiled, direct",
        ),
        ("--set nr", "PARAM=VALUE"),
        ("--set nr=7", "give one of 4, 5, 6"),
        ("--set colour=red", "there is no parameter colour: "),
        ("--set nr=4 --set few=1", "no variant has all of nr, few"),
        ("--set nr=14 --set vectors_m=4", "no configuration meets"),
        ("--csv no/such/folder.csv", "a folder that exists"),
        ("--frac 8", "--help"),
    ],
)
def test_a_bad_flag_is_refused_in_one_line(refusal, folder, flags, words):
    assert words in refusal("xgemm", *flags.split())
    assert not list(folder.glob("*.json"))


def test_a_precision_that_the_device_lacks(refusal, monkeypatch):
    describe = Device.from_opencl
    monkeypatch.setattr(
        Device, "from_opencl", lambda x: dataclasses.replace(describe(x), extensions=())
    )
    assert "lacks cl_khr_fp64; use single precision" in refusal("xgemm", "--precision", 64)


def test_a_damaged_database(refusal, cpu, folder):
    folder.mkdir()
    (path := DatabaseFolder().path(cpu.device)).write_text("{")
    assert f"{path} is damaged" in refusal("xgemm") and f"{path} is damaged" in refusal(
        "query", "xgemm"
    )
    assert path.read_text() == "{"


def test_a_database_that_cannot_be_written(refusal, tmp_path):
    (tmp_path / "file").touch()
    assert "cannot write the database" in refusal("xgemm", "--database", tmp_path / "file" / "in")


@pytest.mark.parametrize("command", ["", "xgemm", "devices", "query", "query xgemm", "replay"])
def test_help(capsys, command):
    with pytest.raises(SystemExit) as raised:
        main([*command.split(), "--help"])
    assert raised.value.code == 0 and f"usage: clgemm-tuner {command}" in capsys.readouterr().out


@pytest.mark.slow
def test_a_broken_best_device_is_replaced_by_the_next(pocl, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        """if True:
        import pyopencl as cl
        build = cl.Program.build
        def only_on_basic(program, options, devices):
            broken = [] if devices[0].name.startswith(("basic", "cpu-minimal")) else ["-Dx=]"]
            return build(program, options + broken, devices)
        cl.Program.build = only_on_basic
        """
    )
    finished = run(
        *("xgemm", *FLAGS, "--variant", "direct", "--trials", 1, "--platform", pocl.platform_index),
        POCL_DEVICES="pthread basic",
        PYTHONPATH=f"{tmp_path}{os.pathsep}{IMPORT_PATH}",
    )
    assert finished.returncode == 0, finished.stderr
    assert "does not work, so going on with" in finished.stderr


@pytest.mark.parametrize(
    "line",
    [
        "db list > /dev/full",
        "db export >&-",
        "query xaxpy --device Acme > /dev/full",
        "--help > /dev/full",
    ],
)
def test_standard_output_that_cannot_be_written_is_one_line(line):
    if not os.path.exists("/dev/full"):
        pytest.skip("needs /dev/full")
    finished = run(command=("sh", "-c", f'"$0" -m clgemm_tuner {line}', sys.executable))
    (said,) = finished.stderr.splitlines()
    assert finished.returncode == 1 and said.startswith("error: cannot write to standard output: ")


def test_ctrl_c_in_a_command_that_cannot_resume_does_not_say_that_it_can(monkeypatch, capsys):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("clgemm_tuner.cli.devices.run", interrupt)
    assert main(["devices"]) == 130 and capsys.readouterr().err == "Interrupted.\n"


def test_the_help_leads_with_xgemm_and_lists_every_command_once(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    text = capsys.readouterr().out.partition("start here:")[2].partition("options:")[0]
    commands, routines, others = re.split(r"tune another routine.*|tune a kernel.*", text)
    listed = re.findall(r"^  ([a-z_0-9]+)  +\w", commands + others, re.MULTILINE)
    listed += re.findall(r"\w+", re.sub(r"(?m)^  \w+( \d)? ", "", routines))
    every = [name for name in flags_by_command() if re.fullmatch(r"\w+", name)]
    every += [name for routine in catalog.routines() for name in catalog.relatives(routine)]
    assert listed[0] == "xgemm" and sorted(listed) == sorted(every)


@pytest.mark.parametrize(
    ("given", "seconds"),
    [
        *[("90", 90), (0.5, 0.5), ("1e2", 100), (datetime.timedelta(minutes=2), 120)],
        *[("90s", 90), ("5m", 300), ("5 min", 300), ("1H", 3600), ("1.5h", 5400), (".5s", 0.5)],
        *[("1h30m", 5400), ("1h 2m 3s", 3723)],
    ],
)
def test_a_time_limit_may_have_units(given, seconds):
    options = Options.read({"budget": given, "timeout": given})
    assert options.budget == options.timeout == seconds


@pytest.mark.parametrize("given", ["", "m", "0m", "-5m", "5ms", "1h30", "30m1h", "1 2s", "inf"])
def test_an_unclear_time_limit_is_refused(given):
    with pytest.raises(TunerError, match="such as 90s, 5m or 1h30m"):
        Options.read({"budget": given})


@pytest.mark.slow
def test_device_types_durations_and_names_without_x_are_accepted(cpu, monkeypatch):
    monkeypatch.setenv("CLGEMM_TUNER_DEVICE", "99:99")  # the flag comes first
    search = ("--variant", "direct", "--trials", 1, "--budget", "5m", "--timeout", "2m")
    tuned = report("gemm", *FLAGS, "--device", "cpu", *search)
    assert tuned["routine"] == "xgemm"
    answer = report("query", "gemm", *FLAGS, "--device", "CPU")
    assert (answer["match"], answer["device"]) == ("exact", tuned["device"])
    assert Database().lookup("cpu", "gemm", **SIZES).match == "exact"
    (file,) = report("db", "list", "--device", "cpu", "--routine", "gemm")
    assert [entry["routine"] for entry in file["entries"]] == ["xgemm"]


def test_python_accepts_the_same_spellings(cpu, monkeypatch):
    result = tune("axpy", n=100, device="cpu", budget="5m", trials=1)
    assert result.device.is_cpu and Database().lookup("cpu", "xaxpy", n=100).match == "exact"
    monkeypatch.setenv("CLGEMM_TUNER_DEVICE", "cpu")
    assert choose_device().device.is_cpu
    for name in catalog.routines():
        assert catalog.routine(name.removeprefix("x")).name == name
    assert "clblast" in catalog.in_libraries("gemm")


def test_a_type_chooses_its_best_working_device(cpu, monkeypatch):
    def made_up(index, kind, compute_units):
        device = dataclasses.replace(cpu.device, kind=kind, compute_units=compute_units)
        return dataclasses.replace(cpu, platform_index=index, device_index=0, device=device)

    listed = [made_up(0, "cpu", 64), made_up(1, "gpu", 8), made_up(2, "gpu", 16)]
    monkeypatch.setattr("clgemm_tuner.runtime.devices.attached_devices", lambda: listed)

    def chosen(broken=None, **flags):
        options = Options.read(flags)
        fault = {broken: "its compiler fails"}.get
        return choose_device(options.platform, options.device_index, lambda x: fault(x.indices[0]))

    assert [chosen(device="cpu"), chosen(2, device="gpu"), chosen(device="gpu")] == listed
    assert chosen(device="gpu", platform=1) == listed[1]
    with pytest.raises(TunerError, match="there is no gpu device on platform 0; choose"):
        chosen(device="gpu", platform=0)


@pytest.mark.parametrize(
    "command",
    ["xgemm", "bringup", "check", "profile", "bench -m 8", "query gemm", "db list", "report"],
)
def test_every_command_reads_gpu_as_a_type(cpu, monkeypatch, capsys, tmp_path, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("clgemm_tuner.runtime.devices.attached_devices", lambda: [cpu])
    assert main([*command.split(), "--device", "gpu"]) == 2
    assert "there is no gpu device; choose" in capsys.readouterr().err
