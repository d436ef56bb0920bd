"""Tests of `report` on made-up databases, including how Chromium shows the page."""

import contextlib
import itertools
import math
import shutil
import sys
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clgemm_tuner import Database, catalog
from clgemm_tuner.cli.main import main
from clgemm_tuner.diagnostics.report import searches
from clgemm_tuner.diagnostics.report.choice import choose_results
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import entry_for
from clgemm_tuner.model.fault import Failure, faults_among
from clgemm_tuner.model.flag import read_flags
from clgemm_tuner.model.survey import PROBING, Limit, Survey
from clgemm_tuner.model.trial import Candidate, Status, Trial
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.journal import Effort, Journal, Setting

NAME = 'Acme <script>alert(1)</script> "$x^2$" & 芯'
LOG = "<input>:3:1: error: </pre><img src=x onerror=alert(2)> ${1}\x1b[0m"
DEVICE = Device(NAME, "Acme", "Acme CL", "1.0 <i>")
AXPY = catalog.routine("xaxpy").problem(precision=32, n=10**7)  # 120 MB
GEMM = catalog.routine("xgemm").problem(
    **read_flags(catalog.routine("xgemm").problem_flags, dict.fromkeys("mnk", 1000))
)


def axpy_trials(scale):
    """Return trials whose time depends only on `work`. The default has a `work` of 1."""
    for work, width, group in itertools.product((1, 2, 4, 8), (1, 2, 4), (64, 256)):
        candidate = Candidate.of("interleaved", {"width": width, "work": work, "group": group})
        yield Trial(candidate, Status.OK, (scale * {1: 6, 2: 4, 4: 1.5, 8: 3}[work],))


def bring_up(folder, device, scale=1):
    def journal(problem):
        spelt = str(problem.to_json()).replace("'", '"')
        setting = Setting(f"{device} {spelt}", device, spelt)
        return contextlib.closing(Journal(folder, setting))

    gemm = Database(folder).lookup(device, "xgemm", m=1000, n=1000, k=1000).candidate
    failed = [
        Trial(Candidate.of("direct", {"unroll": x}), Status.BUILD_ERROR, log=LOG) for x in (1, 2)
    ]
    for problem, trials in {
        AXPY: list(axpy_trials(scale)),
        GEMM: [Trial(gemm, Status.OK, (8.0 * scale,)), *failed],
    }.items():
        with journal(problem) as opened:
            for trial in trials:
                opened.record(trial, "plan", Effort(1, 1))
        best = min(trials, key=lambda one: one.time_ms)
        DatabaseFolder(folder).store(device, entry_for(problem, best, device.driver, "burst"))
    limits = {"group": Limit(256, 256, 128)}
    with journal(PROBING) as opened:
        opened.record_survey(Survey(device, True, limits, (32,), 100, {"float": 1000}))


@pytest.fixture
def page(tmp_path):
    return tmp_path / "page.html"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("needs Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def test_a_problem_is_compared_with_the_probed_roofline_and_its_default(folder):
    bring_up(folder, DEVICE)
    (dossier,) = choose_results([DatabaseFolder(folder)], (), ())
    gemm, axpy = dossier.problems
    assert (gemm.bound_by, gemm.share, gemm.speed_up) == ("arithmetic", pytest.approx(0.25), 1)
    assert (axpy.bound_by, axpy.share, axpy.speed_up) == ("memory", pytest.approx(0.8), 4)


def test_an_older_driver_is_shown_from_the_journal(folder):
    bring_up(folder, DEVICE)
    bring_up(folder, replace(DEVICE, driver="2.0"), scale=2)
    old, new = choose_results([DatabaseFolder(folder)], (), ["1.0", "2.0"])
    assert [(x.time_ms, x.is_stored) for x in old.problems] == [(8, False), (1.5, False)]
    assert [(x.time_ms, x.is_stored) for x in new.problems] == [(16, True), (3, True)]


@pytest.mark.parametrize("width", [1280, 390])
def test_chromium_shows_two_devices_with_their_names_and_logs_as_text(browser, folder, page, width):
    bring_up(folder, DEVICE)
    bring_up(folder, replace(DEVICE, name="Other"), scale=2)
    assert main(["report", "--device", NAME, "--device", "other", "--output", str(page)]) == 0
    tab, events = browser.new_page(viewport={"width": width, "height": 800}), []
    for kind in ("request", "dialog", "console", "pageerror"):
        tab.on(kind, lambda event: events.append(getattr(event, "url", event)))
    tab.goto(page.as_uri())
    assert events == [page.as_uri()] and tab.locator("script, img, i").count() == 0
    assert tab.locator("#A h1").inner_text() == f"A: {NAME}"
    assert "0.50\N{MULTIPLICATION SIGN} the speed of A" in tab.locator("#side-by-side").inner_text()
    assert "256 work-items reported, but only 128 work-items worked" in tab.inner_text("#A-device")
    assert "work = 4" in tab.inner_text("#A-parameters") and "2 failures" in tab.inner_text(
        "#A-faults"
    )
    for summary in tab.locator("section > details > summary, .fault summary").all():
        summary.click()
    assert tab.locator("#A-faults pre").first.inner_text() == LOG.replace("\x1b", "\\x1b")
    drawings = [one.bounding_box() for one in tab.locator("svg").all()]
    assert len(drawings) == 7 and all(box["width"] > 300 and box["height"] > 50 for box in drawings)
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    ids = tab.evaluate("[...document.querySelectorAll('[id]')].map(one => one.id)")
    assert len(ids) == len(set(ids))


def test_a_shipped_device_needs_no_journal(page, monkeypatch, folder):
    monkeypatch.delenv("CLGEMM_TUNER_SHIPPED")
    assert main(["report", "--device", "H100", "--output", str(page)]) == 0
    assert "xgemm 4096x4096x4096" in page.read_text() and not folder.exists()


def test_without_matplotlib_the_tables_remain(folder, page, monkeypatch, capsys, recwarn):
    bring_up(folder, DEVICE)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert main(["report", "--output", str(page)]) == 0
    assert "pip install" in capsys.readouterr().err
    assert "<svg" not in page.read_text() and "4.00" in page.read_text()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--database", "missing"), "run `bringup` first"),
        (("--driver", "9"), "its drivers are: 1.0 <i>"),
        (("--device", "nameless"), "has no device 'nameless'"),
        (("--driver", "1", "--driver", "2", "--driver", "3"), "two sides"),
    ],
)
def test_a_wrong_choice_is_refused(folder, page, capsys, flags, words):
    bring_up(folder, DEVICE)
    assert main(["report", *flags, "--output", str(page)]) == 2
    assert words in capsys.readouterr().err and not page.exists()


def test_only_the_parameter_that_decides_the_time_matters():
    (found,) = searches.influences({AXPY: list(axpy_trials(1))})
    assert [(x.parameter, x.share, x.best) for x in found.parameters] == [
        ("work", pytest.approx(1), 4)
    ]


@settings(max_examples=30)
@given(st.lists(st.none() | st.floats(1e-3, 1e3), min_size=2, max_size=24))
def test_convergence_rises_to_one_and_never_exceeds_it(times):
    trials = [
        replace(one, samples_ms=(ms,), status=Status.OK if ms else Status.WRONG)
        for one, ms in zip(axpy_trials(1), times, strict=False)
    ]
    curves = searches.convergence({AXPY: trials}).get("xaxpy", [])
    assert len(curves) == any(times)
    assert all(curve == sorted(curve) and math.isclose(curve[-1], 1) for curve in curves)
    shares = [x.share for one in searches.influences({AXPY: trials}) for x in one.parameters]
    assert all(0 < share < 1 + 1e-9 for share in shares)


def test_failures_are_grouped_by_the_compilers_error_wherever_it_is_in_the_log():
    logs = (
        "clBuildProgram failed: BUILD_PROGRAM_FAILURE\nerror: /tmp/a.cl:3:9: no room for 'x1'",
        "clBuildProgram failed: BUILD_PROGRAM_FAILURE\nerror: /tmp/b.cl:81:2: no room for 'y'",
        "clBuildProgram failed: BUILD_PROGRAM_FAILURE\nerror: /tmp/b.cl:3:9: bad vector",
    )
    trials = [Trial(Candidate.of("tiled", {}), Status.BUILD_ERROR, log=log) for log in logs]
    trials.append(replace(trials[0], status=Status.REJECTED))
    faults = faults_among(Failure(GEMM, trial) for trial in trials)
    assert [(x.title, len(x.failures)) for x in faults] == [
        ("error: no room for 'x1'", 2),
        ("error: bad vector", 1),
    ]


def test_two_databases_are_told_apart_by_a_row(tmp_path):
    for name in ("acme", "rival"):
        bring_up(tmp_path / name, DEVICE)
    flags = [word for name in ("acme", "rival") for word in ("--database", str(tmp_path / name))]
    assert main(["report", *flags, "--output", str(tmp_path / "page.html")]) == 0
    assert ">Database<" in (tmp_path / "page.html").read_text()
