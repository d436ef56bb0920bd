"""Faults for `faulty_driver/`, each for the kernels whose source has a pattern."""

import json
import os
import sys
from pathlib import Path

from process_support import IMPORT_PATH, run

FOLDER = os.fspath(Path(__file__).with_name("faulty_driver"))
COMPLAINT = "no <b>register</b> & no spill"
_BODY = r"(__kernel.*?void \w+\(.*?\) \{)"


def refuses(pattern):
    return [pattern, "^", f"#error {COMPLAINT}\n"]


def stalls(pattern):
    return [pattern, "^", "STALL"]


def exits(pattern):
    """As LLVM does when it cannot write."""
    return [pattern, "^", "EXIT"]


def dies_at_the_launch(pattern, signal):
    return [pattern, "^", f"// {signal} at the launch\n"]


def hangs(pattern):
    return [pattern, _BODY, r"\1 for (volatile int spin = 1; spin;) {}"]


def dawdles(pattern):
    return [pattern, _BODY, r"\1 for (volatile int turn = 0; turn < 1000000; turn++) {}"]


def skips_a_group(pattern):
    return [pattern, _BODY, r"\1 if (get_group_id(0) == 0) return;"]


def skips_a_ragged_end(pattern):
    """Of a vector, so that it is right at round sizes."""
    return [pattern, "i < n;", "i < n - 1;"]


def environment(*faults):
    return {
        "PYTHONPATH": os.pathsep.join([FOLDER, IMPORT_PATH]),
        "DRIVER_FAULTS": json.dumps(faults),
    }


def reproduce(folder, *faults):
    """In a Python that cannot import the package."""
    script = "import runpy, sys; sys.modules['clgemm_tuner'] = None; script = sys.argv.pop(); "
    script += "runpy.run_path(script, run_name='__main__')"
    command = (sys.executable, "-c", script)
    return run(Path(folder, "reproduce.py"), command=command, **environment(*faults))
