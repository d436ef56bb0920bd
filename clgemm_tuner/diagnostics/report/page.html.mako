<%!
    from clgemm_tuner.diagnostics.report.results import label_of, type_name
    from clgemm_tuner.diagnostics.report.facts import facts_of
    from clgemm_tuner.tuning.progress import ms_text
%>\
<%namespace name="side" file="device.html.mako"/>\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>${" and ".join(dict.fromkeys(one.device.name for one in sides))}: tuning report</title>
<style>${style | n}</style>
</head>
<body>
% if comparison:
<% facts = [facts_of(one) for one in sides] %>\
<section id="side-by-side">
<h1>Side by side</h1>
<nav><p>
% for letter, results in zip("AB", sides):
<a href="#${letter}" style="white-space: normal">${letter}: ${results.title}</a>
% endfor
</p></nav>
<div class="pairs">
<div>
<h3>The devices</h3>
<table>
<tr><th></th><th>A</th><th>B</th></tr>
% for name in facts[0] | facts[1]:
<tr><th>${name}</th><td>${facts[0].get(name, "")}</td><td>${facts[1].get(name, "")}</td></tr>
% endfor
</table>
</div>
% if charts and comparison.shares and all(one.history.survey for one in sides):
<figure>
<h3>Each routine's best share of its own device's roofline</h3>
${charts.shares_of_two(comparison.shares) | n}
</figure>
% endif
</div>
<h2>Problems tuned on both</h2>
% if comparison.pairs:
<p>B runs at <b>${f"{comparison.speed_up:.2f}"}×</b> the speed of A, as the geometric mean over ${len(comparison.pairs)} problem${"s" * (len(comparison.pairs) > 1)}.</p>
<p class="note">The times are from different runs, so a difference of a few per cent is noise.</p>
<div class="scroll"><table>
<tr><th>Problem</th><th>Type</th><th class="number">A, ms</th><th class="number">B, ms</th><th class="number">B's speed relative to A</th><th>A's kernel</th><th>B's kernel</th></tr>
% for pair in comparison.pairs:
<tr><td class="whole">${label_of(pair.a.problem)}</td><td class="whole">${type_name(pair.a.work.element)}</td>
<td class="number">${ms_text(pair.a.time_ms)}</td><td class="number">${ms_text(pair.b.time_ms)}</td>
<td class="number${" bad" * (pair.speed_up < 0.9)}">${f"{pair.speed_up:.2f}"}×</td>
<td class="whole">${pair.a.candidate.variant}</td><td class="whole">${pair.b.candidate.variant}</td></tr>
% endfor
</table></div>
% else:
<p>A and B have no tuned problem in common.</p>
% endif
% if comparison.faults:
<h2>Faults on each side</h2>
<table>
<tr><th>Cause</th><th class="number">Failures on A</th><th class="number">Failures on B</th></tr>
% for fault, counts in comparison.faults:
<tr><td>${fault.title}</td><td class="number">${counts[0]}</td><td class="number">${counts[1]}</td></tr>
% endfor
</table>
% endif
</section>
% endif
% for letter, results in zip("AB", sides):
${side.article(results, letter, f"{letter}: " * bool(comparison)) | n}
% endfor
<footer>Written by clgemm_tuner ${version} on ${today}.</footer>
</body>
</html>
