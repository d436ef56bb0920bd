"""The manual's examples run, and the names, flags and links in it exist."""

import ctypes.util
import os
import re
import shlex
import shutil
import sys

import pytest
from process_support import ROOT, run
from public_surface import flags_by_command, public_names

from clgemm_tuner import catalog
from clgemm_tuner.cli.main import main

PAGES = {path: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
MANUAL = "\n".join(text for path, text in PAGES.items() if path.name != "performance.md")
T1_PAGE = ROOT / "docs" / "t1.md"
SLOW_PAGES = ("clblast", "extras", "level-3")
PROGRAMS = [
    pytest.param(code, id=path.stem, marks=[pytest.mark.slow] * (path.stem in SLOW_PAGES))
    for path, text in PAGES.items()
    for code in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
]
_COMMAND = (
    r"^ *(?:\w+=\S+ )*(?:python -m clgemm_tuner|(?:.venv/bin/)?clgemm-tuner) (.*?)(?: +#.*)?$"
)
COMMANDS = list(dict.fromkeys(re.findall(_COMMAND, "\n".join(PAGES.values()), re.MULTILINE)))
# Other tests run these at a smaller size, or on a GPU. Here they stop before they use a device.
TAKES_MINUTES = (
    r"^(bringup|check|workload)|--scheduler|--library|4096 --type|8192|library --out|variant matrix"
    r"|--compute-type split"
)
SHORT_SEARCHES = """
import clgemm_tuner
def tune(*words, whole=clgemm_tuner.tune, **flags):
    sizes = {name: 64 for name in "mnk" if name in flags}
    return whole(*words, **flags | sizes | {"trials": 1})
clgemm_tuner.tune = tune
"""


class Begun(Exception):
    pass


def begin_no_work(*_):
    raise Begun


@pytest.fixture
def users_folder(tmp_path, monkeypatch):
    """Work in a folder that has the files that the examples assume."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CLGEMM_TUNER_SHIPPED")
    for name in ("shapes.csv", "calls.csv", "FILE"):
        (tmp_path / name).write_text("m,n,k\n35,700,2048\n")
    (tmp_path / "times.csv").write_text("width,time_ms\n1,3\n2,2\n4,\n")
    (tmp_path / "problem.json").write_text(re.search(r"(?s)```json(.*?)```", PAGES[T1_PAGE])[1])
    (tmp_path / "scale.cl").write_text(
        "__kernel void scale(__global float* y) {"
        "  for (int w = 0; w < WPT; w++) y[get_global_id(0) * WPT + w] *= 2; }"
    )
    for name in ("acme", "rival"):
        shutil.copytree(max(ROOT.glob("tests/releases/*/database")), tmp_path / name)


@pytest.mark.parametrize("code", PROGRAMS)
def test_a_program(code, cpu, users_folder):
    if "clblast" in code and not ctypes.util.find_library("clblast"):
        pytest.skip("needs CLBlast")
    finished = run("-c", SHORT_SEARCHES + code, command=[sys.executable])
    assert finished.returncode == 0, finished.stderr


def marked(line):
    is_slow = re.match(r"x|gemm|db export", line) and not re.search(TAKES_MINUTES, line)
    return pytest.param(line, marks=[pytest.mark.slow] * bool(is_slow))


@pytest.mark.parametrize("line", list(map(marked, COMMANDS)))
def test_a_command(line, cpu, users_folder, monkeypatch, capsys):
    words = shlex.split(line)
    if re.search(TAKES_MINUTES, line):
        monkeypatch.setattr("clgemm_tuner.interop.c_export.library", begin_no_work)
        monkeypatch.setattr("clgemm_tuner.tuning.device_groups.run_on_each_kind", begin_no_work)
        for command in ("check", "profile"):
            monkeypatch.setattr(f"clgemm_tuner.cli.{command}.working_device", begin_no_work)
        with pytest.raises(Begun):
            main(words)
    elif "--driver" in words:
        known = {"1.0": "3.1+debian", "1.1": "580.178.04"}
        assert main([*(known.get(word, word) for word in words), "--database", "acme"]) == 0
    elif words[0] in catalog.spellings():
        plugins = os.fspath(ROOT / "examples" / "vendor_kernel") * ("acme" in line)
        finished = run(*words, "--trials", 1, "--runs", 2, CLGEMM_TUNER_PLUGINS=plugins)
        assert finished.returncode == 0 and "Winner" in finished.stdout, finished.stderr
    else:
        assert main(words) == 0, capsys.readouterr().err


def test_each_name_in_it_is_public_and_each_public_name_is_in_it():
    public = public_names()
    named = set(re.findall(r"\b(?:blas|helmholtz|plugin)\.(?!md)\w+", MANUAL))
    named |= set(re.findall(r"`clgemm_tuner\.(\w+)`", MANUAL)) - {"formulations"}
    assert len(named) > 5 and named <= public.keys()
    for name in public:
        assert re.search(rf"\b{name.rpartition('.')[2]}\b", MANUAL), name


def test_each_flag_and_variable_in_it_exists():
    flags = {flag for spellings in flags_by_command().values() for flag in spellings.split()}
    of_other_programs = {"--nthreads", "--tls-ca-file", "--tls-cert", "--tls-key"}
    assert set(re.findall(r"`(--\w[\w-]*)", MANUAL)) - flags == of_other_programs
    sources = (*ROOT.glob("clgemm_tuner/**/*.py"), *ROOT.glob("native/*/*.c"))
    source = "".join(path.read_text() for path in sources)
    variable = r"CLGEMM_TUNER_[A-Z]+\b|CLGEMM_TUNER_MIN_SIZE"
    assert set(re.findall(variable, MANUAL)) == set(re.findall(variable, source))


def anchors(text):
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda path: path.stem)
def test_its_links_lead_somewhere_and_no_merge_is_left_in_it(page):
    assert not re.search("^(<{7}|>{7}) ", page.read_text(), re.MULTILINE)
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = (page.parent / file).resolve() if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target.read_text()), (file, anchor)
