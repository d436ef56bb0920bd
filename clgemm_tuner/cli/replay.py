"""`replay`: runs a search over recorded times, with no device."""

import argparse
from pathlib import Path
from typing import Any

from clgemm_tuner.cli import output
from clgemm_tuner.cli.parsing import add_flags, add_json_flag, given
from clgemm_tuner.interop.trials import recording
from clgemm_tuner.tuning.options import STRATEGY_FLAGS, Options
from clgemm_tuner.tuning.priors import file_priors
from clgemm_tuner.tuning.replay import replay
from clgemm_tuner.tuning.result import count_by_status, status_tally
from clgemm_tuner.tuning.searches import make_search

_SUMMARY = "run a search over recorded times, with no device"


def register(commands: Any) -> None:
    parser = commands.add_parser("replay", help=_SUMMARY, description=_SUMMARY)
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="a CSV of parameters and times, or a T4 file"
    )
    add_json_flag(parser)
    add_flags(parser, "the search", STRATEGY_FLAGS)
    parser.set_defaults(run=run)


def run(parsed: argparse.Namespace) -> None:
    options = Options.read(given(parsed, STRATEGY_FLAGS))
    recorded = recording.read(parsed.file)
    priors = file_priors(options.prior or (), recorded.listings)
    search = make_search(options, recorded.listings, (), priors)
    trials = replay(search, recorded.trial)
    best = min(trials, key=lambda trial: trial.time_ms)
    share = recorded.optimum_ms / best.time_ms

    tally = status_tally(trials)
    console = output.console(parsed.json)
    console.print(f"{options.strategy} search, {len(trials):,} of {search.space_size:,}: {tally}")
    console.print(f"Best: {best.time_ms:.6g} ms, {best.candidate}" if best.ok else "Best: none")
    console.print(f"That is {share:.3f} of the speed of the optimum, {recorded.optimum_ms:.6g} ms")
    if parsed.json:
        found = {"variant": best.candidate.variant, "parameters": best.candidate.parameters}
        output.print_json(
            {
                "strategy": options.strategy,
                "space_size": search.space_size,
                "trials": count_by_status(trials),
                "best": found | {"time_ms": best.time_ms} if best.ok else None,
                "optimum_ms": recorded.optimum_ms,
                "fraction_of_optimum": share,
            }
        )
