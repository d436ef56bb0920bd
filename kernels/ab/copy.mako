## B = alpha A in the first inside_m rows and inside_n columns of B, and 0 in the rest. The launch's
## second dimension selects the matrix of a batch.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>\
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="matrix" file="/common/matrix_loop.mako"/>\
<%namespace name="move" file="/ab/shared.mako"/>\
${arithmetic.define(width, aligned=aligned)}
${shared.define_prefetch()}
${move.define(width)}
${shared.kernel(group_m * group_n)}
void copy_matrix(${move.arguments()}) {
${move.locate()}\
  const long a_step = ${"a_inc" if strided else 1}, b_step = ${"b_inc" if strided else 1};
<%call expr="matrix.walk('ab', 'inside_m', 'inside_n')" args="w, rows, columns, edge">\
<% places = [(row, column) for column in columns for row in rows] %>\
% for v, (row, column) in enumerate(places):
<% value = f"moved{w}(a + {row} * a_step + {column} * a_ld, alpha, a_conjugate)" %>\
      const number${w} a${v} = ${f"{row} < inside_m && {column} < inside_n ? {value} : (number)(0)" if edge else value};
% endfor
% for v, (row, column) in enumerate(places):
      store${w}(a${v}, b + ${row} * b_step + ${column} * b_ld);
% endfor
</%call>\
}
