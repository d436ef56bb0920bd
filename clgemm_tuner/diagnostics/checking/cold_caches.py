"""Makes a driver compile everything anew, since its version need not change when it does."""

import contextlib
import os
import secrets
import tempfile
from collections.abc import Iterator


@contextlib.contextmanager
def cold_caches() -> Iterator[None]:
    """Empty the caches for workers that start, and drivers that are loaded, inside the block."""
    with tempfile.TemporaryDirectory(prefix="clgemm_tuner-", ignore_cleanup_errors=True) as folder:
        # Any driver's cache must tell build options apart, wherever it is kept.
        salt = f"-DCLGEMM_CHECK_{secrets.token_hex(8)}"
        settings = {
            "PYOPENCL_NO_CACHE": "1",
            "PYOPENCL_BUILD_OPTIONS": f"{os.environ.get('PYOPENCL_BUILD_OPTIONS', '')} {salt}",
            "POCL_CACHE_DIR": folder,
            "CUDA_CACHE_PATH": folder,
        }
        before = {name: os.environ[name] for name in settings if name in os.environ}
        os.environ.update(settings)
        try:
            yield
        finally:
            for name in settings:
                del os.environ[name]
            os.environ.update(before)
