"""A real Dask cluster on the loopback interface, started as the manual says."""

import contextlib
import json
import os
import subprocess
import sys

import psutil
from distributed import Client
from process_support import IMPORT_PATH, living, wait_until

_HERE_ONLY = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    """Its scheduler cannot import the package."""

    def __init__(self, folder):
        self._folder, self._processes, note = folder, [], folder / "scheduler.json"
        self.scheduler = self._start(
            ["scheduler", "--port", "0", "--scheduler-file", note],
            "import sys; sys.modules['clgemm_tuner'] = None",
        )
        wait_until(lambda: note.exists() and note.read_text().endswith("}"))
        self.address = json.loads(note.read_text())["address"]

    def add_workers(self, *prologues, flags=("--no-nanny",), **environment):
        """Each prologue is Python that its worker runs first."""
        with Client(self.address, set_as_default=False) as client:
            count = len(client.nthreads()) + len(prologues)
            command = ["worker", self.address, *flags]
            workers = [self._start(command, one, **environment) for one in prologues]
            wait_until(lambda: len(client.nthreads()) == count)
        return workers

    def close(self):
        for process in living(self._processes):
            kill_with_its_children(process)
        for process in self._processes:
            process.wait()

    def _start(self, arguments, prologue, **environment):
        script = f"{prologue}\nfrom dask.__main__ import main; main()"
        process = psutil.Popen(
            [sys.executable, "-c", script, *map(str, arguments), *_HERE_ONLY],
            cwd=self._folder,
            env=os.environ | {"PYTHONPATH": IMPORT_PATH} | environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self._processes.append(process)
        return process


def helpers_of(worker):
    return living(worker.children(recursive=True))


def kill_with_its_children(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        for one in [process, *process.children()]:
            one.kill()
