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
from clgemm_tuner.formats import clblast_results
from clgemm_tuner.formats.clblast_override import c_statements
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Candidate, Status, Trial
from clgemm_tuner.tuning.clblast import tune as clblast_tuning
from clgemm_tuner.tuning.fleet import Fleet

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


@pytest.fixture
def tuned(installed, attached, tmp_path, monkeypatch, capsys):
    """The JSON and the words of one run."""
    monkeypatch.chdir(tmp_path)
    sizes = [f"-{name}={size}" for name, size in SIZES.items()]
    flags = ["--layout=row", "--trans-a=T", "--trials=2", "--csv=trials.csv", "--json"]
    assert main([*COMMAND, *sizes, *flags]) == 0
    out, err = capsys.readouterr()
    return json.loads(out), err


def test_a_run_hands_over_its_winner_and_resumes(tuned, attached, folder, tmp_path):
    report, words = tuned
    best = report["best"]
    assert report["trials"] == {"ok": 2} and set(report["variants"]) == {"xgemm_2", "xgemm_12"}
    assert report["before"]["variant"] == "stock" and "Before: " in words
    assert report["override"] in words and report["overrides"]["Xgemm"] == best["parameters"]
    assert ("Paste this" in words, "No override beat" not in words) == (report["beats_stock"],) * 2
    assert report["overrides"]["GemmRoutine"]["XGEMM_MIN_INDIRECT_SIZE"] ** 3 <= 150 * 70 * 90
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


def test_the_direct_kernel_is_made_to_run(installed, attached, tmp_path):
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


def test_a_configuration_that_writes_astray_is_a_failed_trial(
    installed, cpu, tmp_path, monkeypatch
):
    family = GEMM.variants["xgemm_12"]
    (sound,) = family.starts(cpu.device, problem())
    oblong = {name: [value] for name, value in sound.items()} | {"NWG": [sound["MWG"] // 2]}
    monkeypatch.setattr(family, "space", lambda *_: Space(oblong, {}))
    with pytest.raises(TunerError, match=r"no candidate worked \(1 (wrong|crash)\)"):
        tune("xgemm", library="clblast", **SIZES, variant="xgemm_12", output=tmp_path)
    assert not list(tmp_path.glob("*.json"))


def test_the_journal_follows_the_library(installed, cpu):
    subject = clblast_tuning._ClblastSubject(
        GEMM, Fleet.of_one(cpu), problem(), GEMM.cases(problem())
    )
    key = subject.setting.key
    assert 1 < subject.installed.least_indirect_size < 8192
    subject.installed = dataclasses.replace(subject.installed, fingerprint="of another build")
    assert subject.setting.key != key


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
        ("--precision 16 -k 9000", "sums in half"),
        ("-m 50000 -n 50000", "32 bits"),
        ("--output /dev/null/results", "another --output"),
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
    sums = (one.MWG // one.MDIMC) * (one.NWG // one.NDIMC)
    items = one.MDIMC * one.NDIMC
    divisions = [(one.MWG, x * one.VWM) for x in (one.MDIMC, one.MDIMA)]
    divisions += [(one.NWG, x * one.VWN) for x in (one.NDIMC, one.NDIMB)]
    if one.GEMMK:
        divisions.append((one.KREG, one.VWN))
        if (one.MDIMA, one.NDIMB, one.MWG) != (one.MDIMC, one.NDIMC, one.NWG):
            return False
        if sums > 256 or sums * one.KREG > 1024 * one.VWM:
            return False
    else:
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
        (start,) = family.starts(dataclasses.replace(device, kind=kind), problem())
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
    fields = clblast_results.argument_fields(3232, SIZES | {"alpha": 2 + 0.5j, "beta": 2.0})
    fields["device"] = 'a "name" \\ */\n'
    (path,) = clblast_results.write(tmp_path, 3232, fields, trials, winner)
    document = json.loads(path.read_text())
    assert path.name == "clblast_xgemm_2_3232.json" and fields.items() <= document.items()
    assert (document["arg_alpha"], document["arg_beta"]) == ("2.00+0.50i", "2.00+0.00i")
    first, second = document["results"]
    assert 0 < float(document["best_time"]) == first["time"] < second["time"] == 0.25
    assert document["best_parameters"] == "MWG=16 PRECISION=3232"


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
