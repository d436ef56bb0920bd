"""Describes a device in words: what its driver reports, and what the probe kernels found."""

from clgemm_tuner.diagnostics.report.results import DeviceResults, type_name
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.survey import Limit, Survey
from clgemm_tuner.tuning.progress import rate_text

_PEAKS = {"float": "single", "double": "double"}


def headline(survey: Survey) -> str:
    """Return a one-line summary of the probes' results."""
    if not survey.compiler_works:
        return "Its driver cannot build and run a one-line kernel."
    parts = [f"copy {rate_text(survey.copy_gbps)} GB/s"] if survey.copy_gbps else []
    parts += [f"{_PEAKS[x]} {rate_text(peak)} GFLOPS" for x, peak in survey.peak_gflops.items()]
    parts += [f"launch {survey.launch_us:.1f} µs"] if survey.launch_us else []
    parts += [f"{name} limit too high" for name, one in survey.limits.items() if not one.holds]
    parts += [] if survey.is_whole else ["no time for the other probes"]
    return f"Probed: {', '.join(parts)}"


def facts_of(results: DeviceResults) -> dict[str, str]:
    """Return the rows of the report's table about a device, leaving out those that are unknown."""
    device, survey = results.device, results.history.survey
    facts = {"Device": device.name, "Driver": results.driver, "Database": results.origin}
    if device.kind:
        limits = survey.limits if survey else {}
        facts |= {
            "Vendor": device.vendor,
            "Platform": device.platform,
            "OpenCL": device.version,
            "Compute units": f"{device.compute_units} ({device.kind.upper()})",
            "Memory": _bytes_text(device.global_bytes),
            "Work-group": _limit_text(device.max_group_size, limits.get("group"), is_bytes=False),
            "Local memory": _limit_text(device.local_bytes, limits.get("local")),
            "Largest buffer": _limit_text(device.max_buffer_bytes, limits.get("buffer")),
            "Features": ", ".join(device.features),
        }
    return {
        name: text for name, text in (facts | (_probed(survey) if survey else {})).items() if text
    }


def _probed(survey: Survey) -> dict[str, str]:
    facts = {
        "Compiler": "works" if survey.compiler_works else "cannot build and run a one-line kernel",
        "Precisions": ", ".join(type_name(ELEMENTS[one]) for one in survey.precisions),
    }
    if survey.copy_gbps:
        facts["Copy rate"] = f"{rate_text(survey.copy_gbps)} GB/s, read and written"
    for real, peak in survey.peak_gflops.items():
        facts[f"Peak in {_PEAKS[real]}"] = f"{rate_text(peak)} GFLOPS"
    if survey.launch_us:
        facts["Launch cost"] = f"{survey.launch_us:.1f} µs"
        facts["Event timer"] = "works" if survey.timer_works else "fails; the host's clock was used"
    return facts


def _limit_text(reported: int, limit: Limit | None, is_bytes: bool = True) -> str:
    as_text = _bytes_text if is_bytes else "{:,} work-items".format
    if limit is None:
        return as_text(reported)
    if not limit.holds:
        worked = f"only {as_text(limit.worked)} worked" if limit.worked else "its probe failed"
        return f"{as_text(reported)} reported, but {worked}"
    is_in_full = limit.tried > limit.reported * 0.99
    return f"{as_text(reported)}, confirmed" + (
        "" if is_in_full else f" up to {as_text(limit.tried)}"
    )


def _bytes_text(size: int) -> str:
    shift, unit = (30, "GiB") if size >> 30 else (20, "MiB") if size >> 20 else (10, "KiB")
    return f"{round(size / (1 << shift), 1):g} {unit}"
