"""Record a program's calls, tune them, and run the program again. In a shell, the steps are:

export CLGEMM_TUNER_DEVICE=0:0
CLGEMM_TUNER_RECORD=calls.csv python perceptron.py
python -m clgemm_tuner workload calls.csv --budget 60
python perceptron.py
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path


def run_program(**environment: str) -> str:
    command = [sys.executable, Path(__file__).with_name("perceptron.py")]
    return subprocess.check_output(command, env=os.environ | environment, text=True).strip()


parser = argparse.ArgumentParser(description="Records, tunes, and runs again.")
parser.add_argument("--budget", default="60", help="seconds of tuning")
budget = parser.parse_args().budget
os.environ.setdefault("CLGEMM_TUNER_DEVICE", "0:0")  # so both use the same device

with tempfile.TemporaryDirectory() as folder:
    calls = Path(folder, "calls.csv")
    run_program(CLGEMM_TUNER_RECORD=str(calls))
    print(calls.read_text(), flush=True)
    before = run_program()
    tuner = [sys.executable, "-m", "clgemm_tuner", "workload", calls, "--budget", budget]
    subprocess.run(tuner, check=True)
print(f"\n{before} before tuning\n{run_program()} after tuning")
