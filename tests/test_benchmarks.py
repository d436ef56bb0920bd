"""Every script in `benchmarks/` starts. Timing them is not a job for a test."""

import runpy
import sys
from unittest import mock

import pytest
from process_support import ROOT

FOLDER = ROOT / "benchmarks"
SCRIPTS = [one for one in sorted(FOLDER.glob("*.py")) if "__main__" in one.read_text()]
NOT_INSTALLED = ("torch", "kernel_tuner", "matplotlib", "matplotlib.pyplot")


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda one: one.name)
def test_a_script_finds_all_that_it_imports(script, monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    for name in NOT_INSTALLED:
        monkeypatch.setitem(sys.modules, name, mock.MagicMock())
    assert callable(runpy.run_path(str(script))["main"])
