## What the GEMM formulations have in common: C = alpha op(A) op(B) + beta C, column-major, for each
## of a batch. m and n are positive; k may be 0.
<%namespace name="arithmetic" file="arithmetic.mako"/>
<%namespace name="shared" file="shared.mako"/>

<%def name="arguments()">\
const int m, const int n, const int k, const number alpha, const number beta,
    ${shared.input("a", "ld", "stride")},
    ${shared.input("b", "ld", "stride")},
    ${shared.output("c", "ld", "stride")}\
</%def>

## Where an operand's matrix starts. Unless a kernel says otherwise, the batch is the launch's second
## dimension.
<%def name="start(name, matrix='(long)get_group_id(1)')">${name}_offset + ${matrix} * ${name}_stride</%def>

## An item's tile is vectors of `width`, spread evenly over its group's, from `own_m` and `own_n` on.
<%def name="seat(seat, items_n, lanes_m, width)">\
  // Items that run in step cover a compact patch, ${lanes_m} of them down, and so read few words.
  const int own_m = (${seat} % ${lanes_m} + ${seat} / ${lanes_m * items_n} * ${lanes_m}) * ${width};
  const int own_n = ${seat} / ${lanes_m} % ${items_n} * ${width};
</%def>

## Updates C with such a tile, whose vector i of column j is `ci_j`.
<%def name="finish_seat(tile, items_m, items_n, width, aligned, rows='m - first_m - own_m')">\
  const int rows = ${rows}, columns = n - first_n - own_n;
  c += ${start("c")} + (first_n + own_n) * c_ld + first_m + own_m;
% for i, j in tile:
${finish(f"c{i}_{j}", width, i * items_m * width, j // width * items_n * width + j % width, aligned)}\
% endfor
</%def>

## Updates a vector of `c`, or what lies within its `rows` and `columns`.
<%def name="finish(sums, width, row, column, aligned)">\
% if aligned:
  if (${row} < rows && ${column} < columns) update${width}(c + ${column} * c_ld + ${row}, ${sums}, alpha, beta);
% else:
%   for lane in range(width):
  if (${row + lane} < rows && ${column} < columns)
    update1(c + ${column} * c_ld + ${row + lane}, ${arithmetic.lane(sums, width, lane)}, alpha, beta);
%   endfor
% endif
</%def>
