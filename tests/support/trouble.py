"""A kernel that hangs or crashes on request, for a CPU device only."""

import contextlib
import sqlite3

import numpy as np

from clgemm_tuner import tune_kernel

TROUBLE = """
#if ID == BREAKS_COMPILER
#pragma clang __debug crash
#endif
__kernel void k(__global volatile int* y) {
  if (ID == HANGS) while (y[0] >= 0);
  if (ID == CRASHES) *(__global volatile int*)(size_t)(y[0] + 8) = 1;
  y[0] = 1;
}"""


def tune_trouble(count, hangs=0, crashes=0, breaks_compiler=0, **flags):
    fixed = {"HANGS": [hangs], "CRASHES": [crashes], "BREAKS_COMPILER": [breaks_compiler]}
    result = tune_kernel(
        TROUBLE,
        "k",
        arguments=[np.zeros(1, np.int32)],
        parameters={"ID": range(1, count + 1)} | fixed,
        global_size=1,
        expected={0: 1},
        **flags,
    )
    return result, list(result.trials.sort_values("ID").status)


def journal_rows(folder):
    if not (folder / "journal.sqlite").exists():
        return []
    with contextlib.closing(sqlite3.connect(folder / "journal.sqlite", timeout=60)) as journal:
        try:
            return journal.execute("SELECT rowid, parameters, samples_ms FROM trials").fetchall()
        except sqlite3.OperationalError:  # its tables are still to be made
            return []
