## One device under one driver.
<%!
    import statistics

    from clgemm_tuner.model.survey import PROBING
    from clgemm_tuner.report import searches
    from clgemm_tuner.report.dossier import label_of, type_name
    from clgemm_tuner.report.facts import facts_of
    from clgemm_tuner.store.vetting import described
    from clgemm_tuner.tuning.progress import ms_text, rate_text, rates_text

    SECTIONS = {"roofline": "Against the roofline", "faults": "Faults", "device": "The device",
                "search": "How the search converged", "parameters": "Which parameters mattered"}
    MOST_EXAMPLES, LONGEST_LOG, MOST_PARAMETERS, MOST_LACKING = 3, 4000, 5, 50
%>\
<%def name="article(dossier, letter, prefix)">\
<%
    speed_ups = [one.speed_up for one in dossier.standings if one.speed_up]
    failures = sum(len(one.failures) for one in dossier.faults)
%>\
<article id="${letter}">
<h1>${prefix}${dossier.device.name}</h1>
<p class="note">Driver ${dossier.driver}</p>
<div class="tiles">
<div class="tile"><b>${f"{len(dossier.standings):,}"}</b><span>problems tuned${f", and {len(dossier.lacking):,} with no entry" * bool(dossier.lacking)}</span></div>
% if dossier.standings:
<div class="tile"><b>${f"{statistics.median(one.share for one in dossier.standings):.0%}"}</b><span>of the roofline, as the median</span></div>
% endif
% if speed_ups:
<div class="tile"><b>${f"{statistics.geometric_mean(speed_ups):.2f}"}×</b><span>the defaults' speed, as the geometric mean</span></div>
% endif
<div class="tile"><b>${f"{dossier.trial_count:,}"}</b><span>trials in the journal</span></div>
<div class="tile"><b class="${"bad" * bool(failures)}">${len(dossier.faults)}</b><span>${f"kinds of fault, in {failures:,} failures" if failures else "faults"}</span></div>
</div>
<nav>
% for name, title in SECTIONS.items():
<a href="#${letter}-${name}">${title}</a>
% endfor
</nav>
% for (name, title), body in zip(SECTIONS.items(), (roofline, faults, device, search, parameters)):
<section id="${letter}-${name}">
<h2>${title}</h2>
${body(dossier) | n}
</section>
% endfor
</article>
</%def>

<%def name="roofline(dossier)">\
% if dossier.lacking:
<p class="bad">Tried, but with no entry: ${"; ".join(map(described, dossier.lacking[:MOST_LACKING]))}${"; and more" * bool(dossier.lacking[MOST_LACKING:])}.</p>
% endif
% if not dossier.standings:
<p>No problem has an entry.</p>
<% return "" %>
% endif
<p class="note">The roofline is the least time for a call's bytes at the copy rate, or for its arithmetic at the peak, and one launch.
A kernel can pass it if it only reads, writes where it has just read, or has its operands in a cache.
A default's time is from the search, so a small gain over it may be noise.
% if not (dossier.history.survey and dossier.history.survey.copy_gbps):
The copy rate was not probed, so the best rate of these entries stands in: ${rate_text(dossier.roofline.gbps)} GB/s.
% endif
% if dossier.roofline.raised:
The fastest kernel sets the peak in ${"; ".join(f"{type_name(x)} ({rate_text(peak)} GFLOPS)" for x, peak in dossier.roofline.raised.items())}, since no probe was as fast.
% endif
</p>
% if charts:
<div class="pairs">
%   for name, standings in dossier.by_type.items():
<figure><h3>${name.capitalize()}${f", {charts.MOST_BARS} of {len(standings):,}" * bool(standings[charts.MOST_BARS:])}</h3>${charts.shares(standings) | n}</figure>
%   endfor
%   if drawing := charts.roofline(dossier):
<figure><h3>Under the roofs: default hollow, tuned filled</h3>${drawing | n}</figure>
%   endif
</div>
% endif
<details${" open" * (not charts)}><summary>The times and the kernels</summary>
<div class="scroll"><table>
<tr><th>Problem</th><th>Type</th><th class="number">Default, ms</th><th class="number">Tuned, ms</th><th class="number">Speed-up</th><th class="number">Rate</th><th class="number">Of the roofline</th><th>Bound by</th><th>Kernel</th></tr>
% for one in dossier.standings:
<tr><td class="whole">${label_of(one.problem)}</td><td class="whole">${type_name(one.demand.element)}</td>
<td class="number">${ms_text(one.default_ms) if one.default_ms else "failed" * one.default_failed}</td>
<td class="number">${ms_text(one.time_ms)}</td><td class="number">${f"{one.speed_up:.2f}×" if one.speed_up else ""}</td>
<td class="number">${rates_text(one.rates)}</td><td class="number">${f"{one.share:.0%}"}</td><td class="whole">${one.bound_by}</td>
<td><details><summary class="whole">${one.candidate.variant}${" (from the journal)" * (not one.is_stored)}</summary><code>${one.candidate}</code></details></td></tr>
% endfor
</table></div>
</details>
</%def>

<%def name="faults(dossier)">\
% if not dossier.faults:
<p>${"No trial failed, apart from any that were beyond a limit of the device." if dossier.trial_count else "The journal has no trial of this device and driver."}</p>
% endif
% for fault in dossier.faults:
<div class="fault">
<h3>${fault.status.replace("_", " ").capitalize()}: ${fault.title}</h3>
<p>${f"{len(fault.failures):,}"} failure${"s" * bool(fault.failures[1:])}, in ${", ".join(fault.formulations)}.
%   if fault.name in reproducers:
Reproducer: <code>${reproducers[fault.name]}</code>
%   endif
</p>
<details><summary>${"Logs of the first" if fault.failures[1:] else "Its log"}</summary>
%   for problem, trial in fault.failures[:MOST_EXAMPLES]:
<p>${"A probe" if problem == PROBING else described(problem)}: <code>${trial.candidate}</code></p>
<pre>${trial.log[:LONGEST_LOG]}${"\n[cut here]" * bool(trial.log[LONGEST_LOG:])}</pre>
%   endfor
</details>
</div>
% endfor
</%def>

<%def name="device(dossier)">\
<% facts = list(facts_of(dossier).items()) %>\
<div class="pairs">
% for half in (facts[:(len(facts) + 1) // 2], facts[(len(facts) + 1) // 2:]):
<table>
%   for name, text in half:
<tr><th>${name}</th><td>${text}</td></tr>
%   endfor
</table>
% endfor
</div>
% if dossier.device.kind:
<details><summary>Extensions</summary><code>${" ".join(dossier.device.extensions)}</code></details>
% endif
</%def>

<%def name="search(dossier)">\
% if not (curves := searches.convergence(dossier.history.trials)):
<p>The journal has too few trials to show.</p>
% elif charts:
<p class="note">A line for each problem: the best speed so far, as a share of the best in the end. One that still climbs near its end would gain from more time.</p>
<figure class="scroll">${charts.convergence(curves) | n}</figure>
% else:
<p>This chart needs matplotlib.</p>
% endif
</%def>

<%def name="parameters(dossier)">\
% if not (found := searches.influences(dossier.history.trials)):
<p>No parameter stands out, or no formulation has ${searches.FEWEST_TRIALS} trials yet.</p>
<% return "" %>
% endif
<p class="note">The share of the variance in time that each parameter explains alone, beside its best value on average.
A search favours fast kernels and changes several parameters at once, so the shares are a guide, and need not add up to 100%.</p>
<div class="cards">
% for one in found:
<div><h3>${one.routine} ${one.variant} <span class="note whole">${f"{one.trials:,}"} trials</span></h3>
<table>
%   for influence in one.parameters[:MOST_PARAMETERS]:
<tr><td>${influence.parameter} = ${influence.best}</td><td class="bar"><div style="width: ${f"{influence.share:.0%}"}"></div></td><td class="number">${f"{influence.share:.0%}"}</td></tr>
%   endfor
</table></div>
% endfor
</div>
</%def>
