"""Each configuration takes CLBlast seconds to compile, so these share a few."""

import ctypes
import dataclasses
import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clgemm_tuner import TunerError, catalog, tune
from clgemm_tuner.cli.main import main
from clgemm_tuner.interop.clblast import result_files
from clgemm_tuner.interop.clblast.overrides import c_statements
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Candidate, Status, Trial
from clgemm_tuner.tuning.clblast import tune as clblast_tuning
from clgemm_tuner.tuning.device_groups import DeviceGroup, DeviceRun
from clgemm_tuner.tuning.options import Options
from clgemm_tuner.tuning.target import Target

GEMM = catalog.in_libraries("xgemm")["clblast"]
COMMAND = ("xgemm", "--library", "clblast")
SIZES = {"m": 150, "n": 70, "k": 90}
NAMES = "GEMMK KREG KWG KWI MDIMA MDIMC MWG NDIMB NDIMC NWG SA SB STRM STRN VWM VWN"
DIRECT_NAMES = "KWID MDIMAD MDIMCD NDIMBD NDIMCD PADA PADB VWMD VWND WGD"


def problem(**flags):
    return GEMM.read_problem(flags)


@pytest.fixture(scope="module")
def installed():
    load = "import ctypes; ctypes.CDLL('libclblast.so.1')"
    if subprocess.run([sys.executable, "-c", load], capture_output=True).returncode:
        pytest.skip("needs CLBlast")


def check_only(monkeypatch, *calls):
    """Leaves out the other routines that share GEMM's parameters, which are slow to compile."""
    checks = GEMM.spot_checks

    def fewer(problem):
        return [x for x in checks(problem) if x.problem.options.get("call") in (None, *calls)]

    monkeypatch.setattr(GEMM, "spot_checks", fewer)


@pytest.fixture
def tuned(installed, attached, tmp_path, monkeypatch, capsys):
    """The JSON and the words of one run."""
    monkeypatch.chdir(tmp_path)
    if attached.device.is_cpu:
        check_only(monkeypatch, "gemmStridedBatched")
    sizes = [f"-{name}={size}" for name, size in SIZES.items()]
    flags = ["--layout=row", "--trans-a=T", "--trials=2", "--csv=trials.csv", "--json"]
    assert main([*COMMAND, *sizes, *flags]) == 0
    out, err = capsys.readouterr()
    return json.loads(out), err


@pytest.mark.slow
def test_a_run_hands_over_its_winner_and_resumes(tuned, attached, folder, tmp_path):
    report, words = tuned
    best = report["best"]
    assert report["trials"] == {"ok": 2} and "xgemm_2" in report["variants"]
    assert report["before"]["variant"] == "stock" and "Before: " in words
    assert report["override"] in words and best["parameters"] in report["overrides"].values()
    assert ("Paste this" in words, "No override beat" not in words) == (report["beats_stock"],) * 2
    threshold = report["overrides"]["GemmRoutine"]["XGEMM_MIN_INDIRECT_SIZE"]
    assert (threshold**3 <= 150 * 70 * 90) == ("Xgemm" in report["overrides"])
    assert len((tmp_path / "trials.csv").read_text().splitlines()) == 3
    assert not list(folder.glob("*.json"))
    with pytest.raises(OSError):
        ctypes.CDLL("libclblast.so.1", mode=4)  # RTLD_NOLOAD: only workers have loaded it

    assert Path(report["files"][0]) == tmp_path / f"clblast_{best['variant']}_32.json"
    first, *others = (json.loads(Path(path).read_text()) for path in report["files"])
    assert first["results"][0]["parameters"] == best["parameters"] | {"PRECISION": 32}
    assert all(0 < first["results"][0]["time"] < one["results"][0]["time"] for one in others)
    assert [first[f"arg_{x}"] for x in ("m", "n", "k", "alpha")] == ["150", "70", "90", "2.00"]
    assert all(isinstance(value, str) for name, value in first.items() if name != "results")
    assert attached.device.name.endswith(first["clblast_device_name"])

    again = tune("xgemm", library="clblast", **SIZES, layout="row", trans_a="T", trials=2)
    assert again.reused == 2 and again.override.count("CLBlastOverrideParameters") == 2


@pytest.mark.slow
def test_the_direct_kernel_is_made_to_run(installed, attached, tmp_path, monkeypatch):
    if attached.device.is_cpu:
        check_only(monkeypatch)
    sizes = dict.fromkeys("mnk", 1100)
    result = tune(
        "xgemm", library="clblast", **SIZES, variant="xgemm_direct_2", trials=1, output=tmp_path
    )
    assert result.overrides["XgemmDirect"] == result.best.parameters
    assert result.overrides["GemmRoutine"]["XGEMM_MIN_INDIRECT_SIZE"] ** 3 > 150 * 70 * 90
    assert json.loads(result.files[0].read_text())["best_kernel"] == "XgemmDirectTN"
    stock = clblast_tuning.Installed("", 896, None, {})
    assert [
        clblast_tuning._threshold(stock, problem(**sizes), x) for x in ("XgemmDirect", "Xgemm")
    ] == [1101, 896]


@pytest.mark.slow
def test_a_configuration_that_breaks_another_routine_is_not_offered(
    installed, cpu, tmp_path, monkeypatch
):
    """With GEMMK=1, GEMM itself is right."""
    check_only(monkeypatch, "syrk")
    config = dict.fromkeys(NAMES.split(), 1) | dict.fromkeys(("SA", "SB", "STRM", "STRN"), 0)
    space = Space({name: [value] for name, value in config.items()}, {})
    monkeypatch.setattr(GEMM.variants["xgemm_2"], "space", lambda *_: space)
    with pytest.raises(TunerError, match=r"no candidate worked \(1 wrong\)") as raised:
        tune("xgemm", library="clblast", **SIZES, variant="xgemm_2", output=tmp_path)
    assert "call=syrk" in raised.value.log and not list(tmp_path.glob("*.json"))


def test_every_routine_that_shares_the_parameters_is_checked(cpu):
    def calls(family, precision):
        target = Target(GEMM, cpu, problem(precision=precision), ())
        (start,) = GEMM.variants[family].starting_configs(cpu.device, target.problem)
        return {one.plan.routine for one in target.spot_requests(Candidate.of(family, start))}

    through_gemm = {"gemm", "gemmBatched", "gemmStridedBatched", "symm", "trmm", "trsm"}
    assert calls("xgemm_direct_2", 32) == through_gemm
    assert calls("xgemm_2", 16) == through_gemm - {"trsm", "gemmBatched"} | {"syrk", "syr2k"}
    assert calls("xgemm_2", 3232) == through_gemm | {"syrk", "syr2k", "hemm", "herk", "her2k"}


def test_no_configuration_steps_past_the_padding_of_the_batched_routines():
    for family in GEMM.variants.values():
        values = family.space(Device("modest"), problem()).parameters
        if "KREG" in values:
            assert values["KREG"] == (1,) and min(values["KWG"]) % max(values["VWM"]) == 0


def test_the_journal_follows_the_library(installed, cpu):
    target = clblast_tuning._ClblastTarget(
        GEMM,
        DeviceRun(DeviceGroup.of_one(cpu), Options.read({}), 0),
        problem(),
        GEMM.cases(problem()),
    )
    key = target.setting.key
    assert 1 < target.installed.least_indirect_size < 8192
    target.installed = dataclasses.replace(target.installed, fingerprint="of another build")
    assert target.setting.key != key


def test_without_the_library_it_says_how_to_install_it(cpu, tmp_path, monkeypatch, capsys):
    for name in ("libclblast.so.1", "libclblast.so"):
        (tmp_path / name).touch()  # the loader stops at these
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    assert main([*COMMAND, "--output", str(tmp_path)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "apt install libclblast-dev" in line


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--bias", "no bias"),
        ("--activation relu", "no activation"),
        ("--batch 2", "leave out the batch"),
        ("--a-type bfloat16", "give a precision"),
        ("--compute-type tf32", "give a precision"),
        ("--precision 16 -k 9000", "accumulates in half"),
        ("-m 50000 -n 50000", "32 bits"),
        ("--output /dev/null/results", "another --output"),
        ("--variant xgemm_12", "SYRK and HERK give wrong results"),
        ("--library cublas", "one of clblast"),
    ],
)
def test_what_clblast_cannot_do_is_refused(flags, words, capsys):
    assert main([*COMMAND, *flags.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line


def test_half_needs_the_extension():
    with pytest.raises(ValueError, match="lacks cl_khr_fp16"):
        GEMM.require(Device("plain"), problem(precision=16))


def is_allowed_direct(one, device, element_size):
    items = one.MDIMCD * one.NDIMCD
    parts = [one.KWID, items // one.MDIMAD, items // one.NDIMBD]
    parts += [x * one.VWMD for x in (one.MDIMCD, one.MDIMAD)]
    parts += [x * one.VWND for x in (one.NDIMCD, one.NDIMBD)]
    local_bytes = sum(one.WGD * (one.WGD + pad) for pad in (one.PADA, one.PADB)) * element_size
    fits = items <= device.max_group_size and local_bytes <= device.local_bytes
    return fits and not any(one.WGD % part for part in parts)


def is_allowed(one, device, element_size):
    if hasattr(one, "WGD"):
        return is_allowed_direct(one, device, element_size)
    items = one.MDIMC * one.NDIMC
    divisions = [(one.MWG, x * one.VWM) for x in (one.MDIMC, one.MDIMA)]
    divisions += [(one.NWG, x * one.VWN) for x in (one.NDIMC, one.NDIMB)]
    divisions += [(one.KWG, items // one.MDIMA), (one.KWG, items // one.NDIMB)]
    local_bytes = one.KWG * (one.SA * one.MWG + one.SB * one.NWG) * element_size
    fits = items <= device.max_group_size and local_bytes <= device.local_bytes
    return fits and not any(whole % part for whole, part in divisions)


@pytest.mark.parametrize("family", GEMM.variants.values(), ids=list(GEMM.variants))
def test_a_space_is_clblasts_within_the_devices_limits(family):
    device = Device("modest")
    space = family.space(device, problem(precision=64))
    listing = space.listing()
    assert sorted(space.parameters) == (DIRECT_NAMES if "direct" in family.name else NAMES).split()
    for kind in ("cpu", "gpu"):
        (start,) = family.starting_configs(dataclasses.replace(device, kind=kind), problem())
        assert space.violation(start) is None

    @settings(max_examples=100)
    @given(st.integers(0, len(listing) - 1))
    def agrees_around(index):
        inside = listing.config(index)
        for name, values in space.parameters.items():
            for config in ({**inside, name: value} for value in values):
                allowed = is_allowed(SimpleNamespace(**config), device, 8)
                assert (listing.index(config) is not None) == allowed, config

    agrees_around()


def test_the_winner_has_the_least_time_in_the_files(tmp_path):
    winner, lucky, failed, slow = (Candidate.of("xgemm_2", {"MWG": x}) for x in (16, 32, 64, 128))
    trials = [
        Trial(slow, Status.OK, (0.25,)),
        Trial(lucky, Status.OK, (1e-6,)),
        Trial(failed, Status.WRONG),
        Trial(winner, Status.OK, (2e-6,)),
    ]
    fields = result_files.argument_fields(3232, SIZES | {"alpha": 2 + 0.5j, "beta": 2.0})
    fields["device"] = 'a "name" \\ */\n'
    (path,) = result_files.write(tmp_path, 3232, fields, trials, winner)
    document = json.loads(path.read_text())
    assert path.name == "clblast_xgemm_2_3232.json" and fields.items() <= document.items()
    assert (document["arg_alpha"], document["arg_beta"]) == ("2.00+0.50i", "2.00+0.00i")
    first, second = document["results"]
    assert 0 < float(document["best_time"]) == first["time"] < second["time"] == 0.25
    assert document["best_parameters"] == "MWG=16 PRECISION=3232"


def test_an_earlier_result_file_is_kept_unless_the_run_covers_it(tmp_path):
    first, second = (Trial(Candidate.of("xgemm_2", {"MWG": x}), Status.OK, (x,)) for x in (16, 32))

    def copies_after(size, *trials):
        result_files.write(tmp_path, 32, {"arg_m": size}, trials, trials[0].candidate)
        return [json.loads(path.read_text()) for path in sorted(tmp_path.glob("*.json.*"))]

    assert copies_after("64", first) == copies_after("64", first, second) == []
    assert [len(one["results"]) for one in copies_after("64", first)] == [2]
    assert [one["arg_m"] for one in copies_after("128", first)] == ["64", "64"]
    assert len(list(tmp_path.glob("*.json"))) == 1


def test_an_adreno_has_clblasts_architecture(cpu):
    class Adreno:
        name, vendor, extensions, type = "QUALCOMM Adreno(TM)", "QUALCOMM", "", 4
        opencl_c_version = "OpenCL C 3.0 Adreno(TM) 740"

        def __getattr__(self, name):
            return getattr(cpu.handle, name)

    fields = result_files.device_fields(Adreno())
    assert fields["clblast_device_architecture"] == "OpenCL C 3.0 Adreno(TM) 740"
    assert fields["device_extra_info"] == ""


def test_the_override_compiles_as_c():
    def compiles(body):
        source = f"#include <clblast_c.h>\nvoid apply(cl_device_id device) {{\n{body}\n}}\n"
        flags = ["-std=c99", "-Wall", "-Werror", "-DCL_TARGET_OPENCL_VERSION=120", "-fsyntax-only"]
        return subprocess.run(["cc", *flags, "-xc", "-"], input=source, text=True).returncode == 0

    if not (shutil.which("cc") and compiles("")):
        pytest.skip("needs cc and clblast_c.h")
    overrides = {
        "Xgemm": dict.fromkeys(NAMES.split(), 128),
        "GemmRoutine": {"XGEMM_MIN_INDIRECT_SIZE": 0},
    }
    assert compiles("\n".join(c_statements(x, overrides) for x in (16, 32, 64, 3232, 6464)))
