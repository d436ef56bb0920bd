## B = alpha A in B's first inside_m rows and inside_n columns, and 0 in the rest. The second
## dimension of the launch is a batch.
<%namespace name="arithmetic" file="arithmetic.mako"/>\
<%namespace name="shared" file="shared.mako"/>\
<%namespace name="matrix" file="matrix_walk.mako"/>\
<%namespace name="move" file="move_shared.mako"/>\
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
