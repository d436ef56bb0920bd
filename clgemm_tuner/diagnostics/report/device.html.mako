## The part of the page about one device under one driver.
<%!
    import statistics

    from clgemm_tuner.model.survey import PROBING
    from clgemm_tuner.diagnostics.report import searches
    from clgemm_tuner.diagnostics.report.results import label_of, type_name
    from clgemm_tuner.diagnostics.report.facts import facts_of
    from clgemm_tuner.store.validation import described
    from clgemm_tuner.tuning.result import status_tally
    from clgemm_tuner.tuning.progress import ms_text, rate_text, rates_text

    SECTIONS = {"roofline": "Speed against the roofline", "kernels": "Your own kernels",
                "faults": "Faults", "device": "The device",
                "search": "How the search converged", "parameters": "Which parameters mattered"}
    MAX_FASTEST = 5
    MAX_EXAMPLES, MAX_LOG_LENGTH, MAX_PARAMETERS, MAX_WITHOUT_ENTRY = 3, 4000, 5, 50
%>\
<%def name="article(results, letter, prefix)">\
<%
    speed_ups = [one.speed_up for one in results.problems if one.speed_up]
    failures = sum(len(one.failures) for one in results.faults)
    bodies = dict(zip(SECTIONS, (roofline, kernels, faults, device, search, parameters)))
    if not results.kernels:
        del bodies["kernels"]
    elif not (results.problems or results.without_entry or results.faults):
        del bodies["roofline"], bodies["faults"]
%>\
<article id="${letter}">
<h1>${prefix}${results.device.name}</h1>
<p class="note">Driver ${results.driver}</p>
<div class="tiles">
<div class="tile"><b>${f"{len(results.problems) + len(results.kernels):,}"}</b><span>problems tuned${f", and {len(results.without_entry):,} with no entry" * bool(results.without_entry)}</span></div>
% if results.problems:
<div class="tile"><b>${f"{statistics.median(one.share for one in results.problems):.0%}"}</b><span>of the roofline (median)</span></div>
% endif
% if speed_ups:
<div class="tile"><b>${f"{statistics.geometric_mean(speed_ups):.2f}"}×</b><span>speed-up over the defaults (geometric mean)</span></div>
% endif
<div class="tile"><b>${f"{results.trial_count:,}"}</b><span>trials in the journal</span></div>
% if "faults" in bodies:
<div class="tile"><b class="${"bad" * bool(failures)}">${len(results.faults)}</b><span>${f"kinds of fault, in {failures:,} failures" if failures else "faults"}</span></div>
% endif
</div>
<nav>
% for name in bodies:
<a href="#${letter}-${name}">${SECTIONS[name]}</a>
% endfor
</nav>
% for name, body in bodies.items():
<section id="${letter}-${name}">
<h2>${SECTIONS[name]}</h2>
${body(results) | n}
</section>
% endfor
</article>
</%def>

<%def name="roofline(results)">\
% if results.without_entry:
<p class="bad">These problems were tried, but have no entry: ${"; ".join(map(described, results.without_entry[:MAX_WITHOUT_ENTRY]))}${"; and more" * bool(results.without_entry[MAX_WITHOUT_ENTRY:])}.</p>
% endif
% if not results.problems:
<p>No problem has an entry.</p>
<% return "" %>
% endif
<p class="note">The roofline is the shortest time that a call should take: its bytes at the device's copy rate, or its arithmetic at the peak rate, plus one launch.
A kernel can beat it if it only reads, writes where it has just read, or finds its operands in a cache.
A default kernel's time was measured during the search, so a small gain over it may be noise.
% if not (results.history.survey and results.history.survey.copy_gbps):
The copy rate was not probed, so the best rate of these entries is used instead: ${rate_text(results.roofline.gbps)} GB/s.
% endif
% if results.roofline.kernel_peaks:
The fastest kernel sets the peak in ${"; ".join(f"{type_name(x)} ({rate_text(peak)} GFLOPS)" for x, peak in results.roofline.kernel_peaks.items())}, since no probe was as fast.
% endif
</p>
% if charts:
<div class="pairs">
%   for name, problems in results.by_type.items():
<figure><h3>${name.capitalize()}${f", {charts.MAX_BARS} of {len(problems):,}" * bool(problems[charts.MAX_BARS:])}</h3>${charts.shares(problems) | n}</figure>
%   endfor
%   if drawing := charts.roofline(results):
<figure><h3>Roofline plot: defaults are hollow, tuned kernels are filled</h3>${drawing | n}</figure>
%   endif
</div>
% endif
<details${" open" * (not charts)}><summary>Times and kernels</summary>
<div class="scroll"><table>
<tr><th>Problem</th><th>Type</th><th class="number">Default, ms</th><th class="number">Tuned, ms</th><th class="number">Speed-up</th><th class="number">Rate</th><th class="number">Share of roofline</th><th>Bound by</th><th>Kernel</th></tr>
% for one in results.problems:
<tr><td class="whole">${label_of(one.problem)}</td><td class="whole">${type_name(one.work.element)}</td>
<td class="number">${ms_text(one.default_ms) if one.default_ms else "failed" * one.default_failed}</td>
<td class="number">${ms_text(one.time_ms)}</td><td class="number">${f"{one.speed_up:.2f}×" if one.speed_up else ""}</td>
<td class="number">${rates_text(one.rates)}</td><td class="number">${f"{one.share:.0%}"}</td><td class="whole">${one.bound_by}</td>
<td><details><summary class="whole">${one.candidate.variant}${" (from the journal)" * (not one.is_stored)}</summary><code>${one.candidate}</code></details></td></tr>
% endfor
</table></div>
</details>
</%def>

<%def name="kernels(results)">\
% for run in results.kernels:
<h3>${run.problem}</h3>
<p>
%   if entry := run.entry:
Stored on ${entry.date}: <code>${entry.candidate}</code>, ${ms_text(entry.time_ms)} ms${f", chosen by {entry.kernel.objective}" * bool(entry.kernel.objective)}.
%   else:
No winner is stored.
%   endif
%   if run.trials:
Trials: ${status_tally(run.trials)}.
%   endif
</p>
%   if run.working:
<% shown = run.trade_offs or run.working[:MAX_FASTEST] %>\
<div class="pairs">
<div class="scroll"><table>
<tr><th>${"No candidate beats these in both time and energy" if run.trade_offs else "The fastest candidates"}</th><th class="number">ms</th>
%     if run.trade_offs:
<th class="number">mJ</th><th class="number">W</th>
%     endif
</tr>
%     for trial in shown:
<tr><td><code>${trial.candidate}</code></td><td class="number">${ms_text(trial.time_ms)}</td>
%       if run.trade_offs:
<td class="number">${ms_text(trial.energy_mj)}</td><td class="number">${rate_text(trial.power_w)}</td>
%       endif
</tr>
%     endfor
</table></div>
%     if charts and run.trade_offs:
<figure>${charts.time_and_energy(run.working, run.trade_offs) | n}</figure>
%     endif
</div>
%   endif
%   for trial in run.first_failures:
<details><summary>The first ${trial.status.replace("_", " ")}: <code>${trial.candidate}</code></summary>
${log_of(trial) | n}
</details>
%   endfor
% endfor
</%def>

<%def name="log_of(trial)">\
<pre>${trial.log[:MAX_LOG_LENGTH]}${"\n[cut here]" * bool(trial.log[MAX_LOG_LENGTH:])}</pre>\
</%def>

<%def name="faults(results)">\
% if not results.faults:
<p>${"No trial of a built-in routine failed, apart from any that were beyond a limit of the device." if results.history.trials else "The journal has no trial of a built-in routine on this device and driver."}</p>
% endif
% for fault in results.faults:
<div class="fault">
<h3>${fault.status.replace("_", " ").capitalize()}: ${fault.title}</h3>
<p>${f"{len(fault.failures):,}"} failure${"s" * bool(fault.failures[1:])}, in ${", ".join(fault.variants)}.
%   if fault.name in reproducers:
Reproducer: <code>${reproducers[fault.name]}</code>
%   endif
</p>
<details><summary>${"Logs of the first failures" if fault.failures[1:] else "Its log"}</summary>
%   for problem, trial in fault.failures[:MAX_EXAMPLES]:
<p>${"A probe" if problem == PROBING else described(problem)}: <code>${trial.candidate}</code></p>
${log_of(trial) | n}
%   endfor
</details>
</div>
% endfor
</%def>

<%def name="device(results)">\
<% facts = list(facts_of(results).items()) %>\
<div class="pairs">
% for half in (facts[:(len(facts) + 1) // 2], facts[(len(facts) + 1) // 2:]):
<table>
%   for name, text in half:
<tr><th>${name}</th><td>${text}</td></tr>
%   endfor
</table>
% endfor
</div>
% if results.device.kind:
<details><summary>Extensions</summary><code>${" ".join(results.device.extensions)}</code></details>
% endif
</%def>

<%def name="search(results)">\
% if not (curves := searches.convergence(results.searches)):
<p>The journal has too few trials to show.</p>
% elif charts:
<p class="note">Each line is one problem. It shows the best speed so far, as a share of the final best speed. If a line is still rising near its end, a longer search would probably help.</p>
<figure class="scroll">${charts.convergence(curves) | n}</figure>
% else:
<p>This chart needs matplotlib.</p>
% endif
</%def>

<%def name="parameters(results)">\
% if not (found := searches.influences(results.searches)):
<p>No parameter stands out, or no variant has ${searches.MIN_TRIALS} trials yet.</p>
<% return "" %>
% endif
<p class="note">Each bar is the share of the variance in time that one parameter explains by itself. Beside it is the value that was fastest on average.
A search favours fast kernels and changes several parameters at once, so the shares are a guide, and need not add up to 100%.</p>
<div class="cards">
% for one in found:
<div><h3>${" ".join(dict.fromkeys([one.routine, one.variant]))} <span class="note whole">${f"{one.trials:,}"} trials</span></h3>
<table>
%   for influence in one.parameters[:MAX_PARAMETERS]:
<tr><td>${influence.parameter} = ${influence.best}</td><td class="bar"><div style="width: ${f"{influence.share:.0%}"}"></div></td><td class="number">${f"{influence.share:.0%}"}</td></tr>
%   endfor
</table></div>
% endfor
</div>
</%def>
