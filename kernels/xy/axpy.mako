## axpy, and the other operations that write vectors element by element. x and y may be the same
## vector.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>\
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="vectors" file="/xy/vector_loop.mako"/>\
<%
  # What each reads, and what it writes.
  reads, writes = {
      "axpy": ("xy", {"y": "{y} + scaled{w}({x}, alpha)"}),
      "scal": ("x", {"x": "scaled{w}({x}, alpha)"}),
      "copy": ("x", {"y": "{x}"}),
      "swap": ("xy", {"x": "{y}", "y": "{x}"}),
  }[operation]
%>\
${arithmetic.define(width, aligned=aligned)}
${shared.define_prefetch()}
${shared.kernel(group)}
void ${operation}_vectors(const long n, ${"const number alpha, " if scales else ""}\
${", ".join(shared.operand(name, "inc") for name in operands)}) {
<%call expr="vectors.walk(*operands)" args="w, indices">\
## All loads come before the first store, so that they are in flight together.
% for v, index in enumerate(indices):
%   for name in reads:
    const number${w} ${name}${v} = load${w}(${name} + ${index} * ${name}_step);
%   endfor
% endfor
% for v, index in enumerate(indices):
%   for name, value in writes.items():
    store${w}(${value.format(w=w, x=f"x{v}", y=f"y{v}")}, ${name} + ${index} * ${name}_step);
%   endfor
% endfor
</%call>\
}
