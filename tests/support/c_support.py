"""Compiles a C program against an exported header, and sends it look-ups."""

import os
import re
import shutil
import subprocess
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from blas_support import problem

from clgemm_tuner import catalog
from clgemm_tuner.interop.c_export import library
from clgemm_tuner.model.cost import Calibration, Factors, scopes_of
from clgemm_tuner.model.plan import Buffer
from clgemm_tuner.store.compiled.forms import call_fields
from clgemm_tuner.store.database import DatabaseFolder

STRICT = ("-Wall", "-Wextra", "-pedantic", "-Werror")
LIBRARY_DEFINES = ("-D_GNU_SOURCE", "-DCLGT_FUNCTION=extern", "-DCL_TARGET_OPENCL_VERSION=120")
_TEXTS = ("name", "vendor", "platform", "driver", "version", "kind", "extensions", "architecture")
_LIMITS = (
    *("compute_units", "max_group_size", "local_bytes", "global_bytes", "max_buffer_bytes"),
    *("vector_bytes", "features", *(f"max_group_shape[{i}]" for i in range(3))),
)
_FACTORS = ("alpha", "alpha_imaginary", "beta", "beta_imaginary")
# Each input line sets a field or makes a look-up. Strings arrive in hexadecimal, and programs are
# printed as checksums.
_ORACLE = r"""
#include <stdio.h>
#include <stdlib.h>
#ifdef WITH_DATABASE
#include "lookup/lookup.h"
#include "runtime/database.h"
static database folder;
#define clgt_lookup(...) clgt_lookup_in(&folder.for_lookup, __VA_ARGS__)
#else
#include "clgemm_tuner.h"
#endif
static char value[1 << 16], result[1 << 20];
static size_t length;
static char *text(void) {
  char *bytes = calloc((length = strlen(value) / 2) + 1, 1);
  for (size_t i = 0; i < length; i++)
    sscanf(value + 1 + 2 * i, "%2hhx", (unsigned char *)bytes + i);
  return bytes;
}
static void hex(const void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) printf("%02x", ((const unsigned char *)bytes)[i]);
}
static unsigned long adler(size_t size) {
  unsigned long a = 1, b = 0;
  for (size_t i = 0; i < size; i++) b = (b + (a = (a + (unsigned char)result[i]) % 65521)) % 65521;
  return b << 16 | a;
}
static void show(const clgt_launch *one) {
  const clgt_kernel *kernel = one->kernel;
  printf("|%s,%s,%s,", kernel->name, kernel->options, kernel->step ? kernel->step : "");
  static struct { const clgt_kernel *kernel; unsigned long checksum; } cache[4099], *known;
  known = &cache[(size_t)kernel % 4099];
  if (known->kernel != kernel) known->checksum = adler(clgt_source(kernel, result, sizeof result));
  known->kernel = kernel;
  printf("%lu", known->checksum);
  for (unsigned i = 0; i < one->dimensions; i++)
    printf(" %zu/%zu", one->global_size[i], one->local_size[i]);
  for (const clgt_argument *x = one->arguments; x < one->arguments + one->argument_count; x++) {
    if (x->kind == CLGT_SCRATCH) printf(" #%u", x->scratch);
    else printf(" %s", x->kind == CLGT_OPERAND ? x->name : "");
    hex(&x->value, x->size);
  }
}
static void ask(const clgt_device *device, const clgt_call *call) {
  clgt_answer it;
  const clgt_status status = clgt_lookup(device, call, &it);
  if (status) { printf("%s", clgt_status_text(status)); return; }
  printf("%s|%s %s|", it.match, it.variant, it.parameters);
  if (it.entry_device) hex(it.entry_device, strlen(it.entry_device));
  for (unsigned i = 0; i < it.scratch_count; i++)
    printf("|%s %zu", it.scratch[i].name, it.scratch[i].size);
  size_t parts = 0;
  do {
    for (clgt_launch *one = it.launches; one < it.launches + it.launch_count; one++) show(one);
    parts++;
  } while (clgt_next_part(&it));
  if (parts != it.part_count) printf("|%zu of %zu parts", parts, it.part_count);
}
int main(void) {
  char field[64];
  clgt_device device = clgt_named("");
  clgt_call call = clgt_new_call("");
#ifdef WITH_DATABASE
  open_database(&folder);
#endif
  while (scanf("%63s %65535s", field, value) == 2) {
    if (!strcmp(field, "named")) device = clgt_named(text());
    if (!strcmp(field, "described")) memset(&device, 0, sizeof device);
    if (!strcmp(field, "new")) call = clgt_new_call(text());
    SETTERS
    if (!strcmp(field, "ask")) ask(&device, &call);
    if (!strcmp(field, "retarget")) {
      const clgt_kernel kernel = {"", "", "ptx_sm_90a", 0, NULL};
      const char *binary = text();
      hex(result, clgt_after_build(&kernel, binary, length, result, sizeof result));
    }
    if (!strcmp(field, "ask") || !strcmp(field, "retarget")) printf("\n"), fflush(stdout);
  }
  return 0;
}
"""


def compiler(name):
    return shutil.which(name) or pytest.skip(f"needs {name}")


def require_opencl_headers(folder):
    trial = [compiler("cc"), "-xc", "-", "-lOpenCL", "-o", folder / "trial"]
    if subprocess.run(trial, input=b"#include <CL/cl.h>\nint main(void) {}").returncode:
        pytest.skip("needs OpenCL's headers")


def drivers_for_c(folder):
    """Return the environment in which a C program finds the same drivers as PyOpenCL."""
    vendors = Path(os.environ.get("OCL_ICD_VENDORS", "/etc/OpenCL/vendors"))
    wheels = list(Path(cl.__file__).parent.glob(".libs/libpocl*"))
    if not wheels:
        return {}
    folder.mkdir()
    for number, driver in enumerate([*wheels, *(x.read_text() for x in vendors.glob("*.icd"))]):
        (folder / f"{number}.icd").write_text(str(driver))
    return {"OCL_ICD_VENDORS": str(folder)}


def compile_with(name, *arguments):
    finished = subprocess.run([compiler(name), *map(str, arguments)], capture_output=True)
    assert finished.returncode == 0, finished.stderr.decode()[:3000]


def write_library(folder, files, selection):
    for name, text in library(files, selection).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def write_library_and_database(folder, files, selection):
    """Build the shipped files in, and store the others. Return them as a look-up then has them."""
    shipped, database = [x for x in files if x.shipped], DatabaseFolder()
    for file in (one for one in files if not one.shipped):
        database.store(file.device, *file.entries)
        database.store_calibrations(file.device, file.calibrations)
    write_library(folder, shipped, replace(selection, attached=[file.device for file in files]))
    return database.files() + shipped


class Oracle:
    """A C program that aborts on any undefined behaviour. It is built on the header in `folder` or,
    if that holds the library's project, on its look-up, which also reads the default database."""

    def __init__(self, folder):
        fields = call_fields()
        call = {**fields.sizes, **fields.options, **dict.fromkeys(fields.layout, 0)}
        kinds = {
            f"call.{x}": "atoll(value)" if isinstance(y, int) else "text()" for x, y in call.items()
        }
        kinds |= {f"call.{name}": "atof(value)" for name in _FACTORS}
        kinds |= {f"device.{name}": "text()" for name in _TEXTS}
        kinds |= {f"device.{name}": "atoll(value)" for name in _LIMITS}
        setters = (f'if (!strcmp(field, "{name}")) {name} = {how};' for name, how in kinds.items())
        source, program = folder / "oracle.c", folder / "oracle"
        source.write_text(_ORACLE.replace("SETTERS", "\n".join(setters)))
        traps = ("-fsanitize=undefined", "-fsanitize-undefined-trap-on-error")
        more = ["-std=c99"]
        if (folder / "runtime").exists():
            names = ("database", "plans_file", "validation", "system", "os_posix")
            more = ["-DWITH_DATABASE", *LIBRARY_DEFINES, f"-I{folder}"]
            more += [folder / "runtime" / f"{name}.c" for name in names]
        compile_with("cc", *more, *STRICT, *traps, source, "-o", program)
        with_shipped = os.environ | {"CLGEMM_TUNER_SHIPPED": "1"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen([program], text=True, env=with_shipped, **pipes)

    def close(self):
        self._process.communicate()

    def lookup(self, device, routine, **fields):
        """Return C's answer in the format of `in_words`. `device` is a Device or a name."""
        said = {"named": device} if isinstance(device, str) else _described(device)
        call = {f"call.{name}": value for name, value in fields.items()}
        return self._reply(said | {"new": routine} | call | {"ask": 0}).split("|")

    def retarget(self, binary):
        return bytes.fromhex(self._reply({"retarget": binary}))

    def _reply(self, lines):
        for field, value in lines.items():
            value = value.encode() if isinstance(value, str) else value
            print(
                field,
                f"x{value.hex()}" if isinstance(value, bytes) else value,
                file=self._process.stdin,
            )
        self._process.stdin.flush()
        return self._process.stdout.readline().removesuffix("\n")


def random_calibration(device, draw, precision):
    gemm, shape = catalog.routine("xgemm"), problem(precision=precision).sizeless
    defaults = [one for _, one in gemm.defaults(device, shape) if one.parameters["split_k"] == 1]
    rows = []
    for candidate in draw.sample(defaults, min(len(defaults), 8)):
        cost = gemm.cost(device, shape, candidate)
        for scope in scopes_of(cost.kernel):
            factors = {term.name: draw.uniform(0.5, 2) for term in draw.sample(cost.terms, 3)}
            rows.append(Factors(factors, scope.variant, scope.parameters))
    draw.shuffle(rows)
    timing = draw.choice(["burst", "another"])
    return Calibration(
        "xgemm", gemm.cost_kind(shape), device.driver, "2026-01-01", 100, timing, tuple(rows)
    )


def _described(device):
    probes = list(catalog.features())
    fields = vars(device) | {
        f"max_group_shape[{i}]": x for i, x in enumerate(device.max_group_shape)
    }
    fields["extensions"] = " ".join(device.extensions)
    fields["features"] = sum(1 << probes.index(name) for name in device.features)
    return {"described": 0} | {f"device.{name}": fields[name] for name in (*_TEXTS, *_LIMITS)}


def in_words(answer, plan):
    """Return Python's answer as text, with its plan evaluated for the call."""
    lender = answer.entry.device.name.encode().hex() if answer.entry else ""
    words = [answer.match, str(answer.candidate), lender]
    callers = f"^(({'|'.join(catalog.routines())})_)*"  # in C, a called routine's keep their names
    words += [f"{re.sub(callers, '', one.name)} {int(one.size)}" for one in plan.scratch]
    scratch = {one.name: f"#{index}" for index, one in enumerate(plan.scratch)}
    for one in plan.launches:
        kernel = one.kernel
        built = f"{kernel.name},{' '.join(kernel.options)},{kernel.step}"
        sizes = [f"{x}/{y}" for x, y in zip(one.global_size, one.local_size, strict=True)]
        arguments = [
            scratch.get(x.name, x.name)
            if isinstance(x, Buffer)
            else np.dtype(x.dtype).type(x.value).tobytes().hex()
            for x in one.arguments
        ]
        checksum = zlib.adler32(kernel.source.encode())
        words.append(" ".join([f"{built},{checksum}", *sizes, *arguments]))
    return words
