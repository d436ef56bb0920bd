"""An OpenCL kernel tuner, and the BLAS layer that launches its winners."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

# In a checkout, kernels/, tuners/, native/ and database/ lie beside the package, not inside it.
_CHECKOUT = Path(__file__).resolve().parent.parent
if (_CHECKOUT / "setup.cfg").is_file() and (_CHECKOUT / "tuners").is_dir():
    __path__.append(str(_CHECKOUT))

__version__ = "0.2.0"
__all__ = [
    "Database",
    "KernelLaunch",
    "ReferenceKernel",
    "ScratchArray",
    "TunerError",
    "autotune",
    "blas",
    "helmholtz",
    "plugin",
    "source_digest",
    "tune",
    "tune_kernel",
]

if TYPE_CHECKING:
    from clgemm_tuner import blas, helmholtz, plugin
    from clgemm_tuner.first_call.switch import autotune
    from clgemm_tuner.interop.kernel_source import source_digest
    from clgemm_tuner.model.errors import TunerError
    from clgemm_tuner.store.lookup import Database
    from clgemm_tuner.tuning.library import tune
    from clgemm_tuner.tuning.user.launches import KernelLaunch, ReferenceKernel, ScratchArray
    from clgemm_tuner.tuning.user.tune import tune_kernel

# Loaded on first use, so that a database look-up needs neither pyopencl nor pandas.
_HOMES = {
    "Database": "store.lookup",
    "KernelLaunch": "tuning.user.launches",
    "ReferenceKernel": "tuning.user.launches",
    "ScratchArray": "tuning.user.launches",
    "TunerError": "model.errors",
    "autotune": "first_call.switch",
    "source_digest": "interop.kernel_source",
    "tune": "tuning.library",
    "tune_kernel": "tuning.user.tune",
}


def __getattr__(name: str) -> Any:
    if name in ("blas", "helmholtz", "plugin"):
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
