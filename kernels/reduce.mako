## dot, and the other operations that reduce vectors to one value. Each group leaves its partial
## result in the scratch, for `reduce_finish.mako`; a lone group finishes at once. No order depends
## on timing, so a result never changes from run to run.
<%namespace name="arithmetic" file="arithmetic.mako"/>\
<%namespace name="shared" file="shared.mako"/>\
<%namespace name="vectors" file="vector_walk.mako"/>\
<%namespace name="reductions" file="reductions.mako"/>\
${arithmetic.define(width, aligned=aligned)}
${shared.define_prefetch()}
${reductions.define(width)}
${shared.kernel(group)}
void ${operation}_vectors(const long n, ${", ".join(shared.input(name, "inc") for name in operands)},
    __global outcome* result, __global partial* partials) {
## A CPU needs several sums to hide an addition's latency. A GPU hides it with other items.
<% tallies = work if chunked else 1 %>\
  tally${width} ${", ".join(f"tally_{v} = empty{width}()" for v in range(tallies))};
  tally1 rest = empty1();
<%call expr="vectors.walk(*operands)" args="w, indices">\
% for v, index in enumerate(indices):
%   for name in operands:
    const number${w} ${name}${v} = conjugated${w}(load${w}(${name} + ${index} * ${name}_step), ${name}_conjugate);
%   endfor
% endfor
% for v, index in enumerate(indices):
<% tally = f"tally_{v % tallies}" if w == width else "rest" %>\
    ${tally} = take${w}(${tally}, ${index}, ${", ".join(f"{name}{v}" for name in operands)});
% endfor
</%call>\
  partial own = settle1(rest);
% for v in range(tallies):
  own = join(own, settle${width}(tally_${v}));
% endfor
${shared.join_over_items("partial", ["own"], group, group, join="join({}, {})".format)}\
  if (get_local_id(0) == 0) {
    if (get_num_groups(0) == 1) conclude(own, result);
    else partials[get_group_id(0)] = own;
  }
}
