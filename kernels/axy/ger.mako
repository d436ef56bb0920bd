## A += alpha x yᵀ. Either vector may be conjugated.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>\
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="matrix" file="/common/matrix_loop.mako"/>\
${arithmetic.define(width, aligned=aligned)}
${shared.define_prefetch()}
${shared.kernel(group_m * group_n)}
void ger(const int m, const int n, const number alpha,
    ${shared.input("x", "inc")},
    ${shared.input("y", "inc")},
    ${shared.output("a", "inc", "ld")}) {
  x += x_offset, y += y_offset, a += a_offset;
  const long a_step = ${"a_inc" if strided else 1};
<%call expr="matrix.walk('a')" args="w, rows, columns, edge">\
% for u, column in enumerate(columns):
%   for v, row in enumerate(rows):
      __global stored* at${v}_${u} = a + ${row} * a_step + ${column} * a_ld;
      const number${w} a${v}_${u} = load${w}(at${v}_${u});
%   endfor
      const number y${u} = scaled1(conjugated1(load1(y + ${column} * y_inc), y_conjugate), alpha);
% endfor
% for v, row in enumerate(rows):
      const number${w} x${v} = conjugated${w}(gather${w}(x + ${row} * x_inc, x_inc, x_offset), x_conjugate);
% endfor
% for u in range(len(columns)):
%   for v in range(len(rows)):
      store${w}(add_times${w}(a${v}_${u}, x${v}, y${u}), at${v}_${u});
%   endfor
% endfor
</%call>\
}
