"""Tunes any OpenCL kernel, with the same search as the built-in routines."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from clgemm_tuner.interop.kernel_source import SourcePart
from clgemm_tuner.model.flag import refuse_unknown
from clgemm_tuner.tuning.options import TUNING_FLAGS, Options
from clgemm_tuner.tuning.result import Result
from clgemm_tuner.tuning.search_task import search_everywhere
from clgemm_tuner.tuning.user.launches import KernelLaunch, ReferenceKernel
from clgemm_tuner.tuning.user.search import KernelCall, KernelSearch
from clgemm_tuner.tuning.user.variant import Constraints


def tune_kernel(
    source: SourcePart | Sequence[SourcePart],
    name: str,
    *,
    arguments: Sequence[Any],
    parameters: Mapping[str, Iterable[Any]],
    global_size: Any = None,
    local_size: Any = None,
    launches: Sequence[KernelLaunch] | None = None,
    constraints: Constraints = (),
    build_options: str | Sequence[str] | Callable[..., Any] | None = None,
    expected: Mapping[int, Any] | None = None,
    reference: ReferenceKernel | None = None,
    default: Mapping[str, Any] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    metrics: Mapping[str, Callable[..., float]] | None = None,
    minimize: str | None = None,
    maximize: str | None = None,
    energy: bool = False,
    store: str | None = None,
    problem: Mapping[str, Any] | None = None,
    progress: bool | None = None,
    **flags: Any,
) -> Result:
    """Search the parameters of the kernel `name` in `source`: OpenCL C or Mako, or a path to it.

    Each parameter is a `#define` and a template variable. Constraints, sizes, build options and
    scalar or local-memory arguments may be functions whose arguments are named after parameters.
    For a pipeline of several kernels, give `launches` instead of the sizes.

    `expected` maps an array's position to its right contents, or to a function that checks it. Or
    else give a `reference`. With neither, candidates are compared with the `default` configuration.

    `metrics` maps the name of a column to a function of `time_ms` and the parameters, and
    `minimize` or `maximize` makes one the objective. With `store`, the winner is kept in the
    database under that name, for the sizes and options in `problem`.

    `flags` are those of a tuning command's search, such as `timeout=5` or `trials=100`.
    """
    began = time.monotonic()
    refuse_unknown(TUNING_FLAGS, flags)
    options = Options.read(flags)
    call = KernelCall(
        source=source,
        name=name,
        arguments=arguments,
        parameters=parameters,
        global_size=global_size,
        local_size=local_size,
        launches=launches,
        constraints=constraints,
        build_options=build_options,
        expected=expected,
        reference=reference,
        default=default,
        rtol=rtol,
        atol=atol,
        metrics=metrics,
        minimize=minimize,
        maximize=maximize,
        energy=energy,
        store=store,
        problem=problem,
    )
    return search_everywhere(options, began, KernelSearch(call, progress).run)
