## What the GEMM variants share. They compute C = alpha op(A) op(B) + beta C, column-major, for each
## matrix of a batch. m and n are positive, and k may be 0.
##
## With `in_parts`, k is split into `parts` parts of `share` steps. Each part writes its own C, and
## these are `c_part` elements apart. With `streamed`, the kernel uses `stream_k.mako` instead.
## With `triangle`, it skips work as `triangle.mako` says.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>
<%namespace name="shared" file="/common/shared.mako"/>
<%namespace name="copies" file="/common/ptx_cp_async.mako"/>
<%namespace name="ending" file="/abc/epilogue.mako"/>
<%namespace name="stream_k" file="/abc/stream_k.mako"/>

<%def name="define(*widths, aligned=False)">\
${arithmetic.define(*widths, aligned=aligned)}\
${ending.define(widths, aligned)}\
</%def>

## Functions that copy so many elements to local memory if they are `wanted`, or zeros if they are not
## `present`.
<%def name="define_copies(widths, is_async)">\
% for w, ending in ((w, x) for w in widths for x in arithmetic.input_types()):
static inline void copy${w}${ending}(__local number* to, __global const stored* from, const int wanted, const int present) {
%   if is_async:
  ${copies.copy("local_address(to)", w * element.size)}
%   else:
  if (wanted) *(__local number${w}*)to = present ? load${w}${ending}(from) : (number${w})(0);
%   endif
}
% endfor
</%def>

<%def name="arguments()">\
const int m, const int n, ${"" if in_parts or triangle else "const "}int k, const number alpha, const number beta,
    ${shared.input("a", "ld", "stride")},
    ${shared.input("b", "ld", "stride")},
    ${destination()}\
</%def>

<%def name="destination()">\
${shared.output("c", "ld", "stride")}\
% if in_parts:
, const long c_part, const int share, const int parts\
% else:
${ending.arguments()}\
% endif
% if triangle:
, const int is_upper\
% endif
% if streamed:
,
    ${stream_k.arguments()}\
% endif
</%def>

## Restricts the call to this work-group's part of k, which the launch's third dimension selects.
<%def name="take_part(a_along_k, b_along_k)">\
% if in_parts:
  const long skipped = (long)get_group_id(2) * share;
  k = min((long)share, k - skipped);
%   for name, along_k in (("a", a_along_k), ("b", b_along_k)):
  ${name} += skipped * (${along_k if isinstance(along_k, str) else int(along_k)} ? 1 : ${name}_ld);
%   endfor
  c += get_group_id(2) * c_part;
% endif
</%def>

## The matrix of the batch that the definitions below use by default.
<%def name="own_matrix()" buffered="True">(long)${"matrix" if streamed else "get_group_id(1)"}</%def>

## The start of an operand's matrix.
<%def name="start(name, matrix=None)" buffered="True">${name}_offset + ${matrix or own_matrix()} * ${name}_stride</%def>

## Applies the scales to `w` accumulators that start at this row and column of C. If k is 0, as it is
## for an alpha of 0, a scale that is NaN or infinite must have no effect. With `has_terms`, k cannot
## be 0.
<%def name="scaled(w, sums, row, column, matrix=None)" buffered="True">\
<%
  factors = []
  for name, kind in epilogue.scales.items():
      line, lanes = (row, w) if name == "scale_a" else (column, 1)
      place = f"{name} + {start(name, matrix)}"
      factors.append(f"scales{lanes}({place} + ({line}) * {name}_inc, {name}_inc)" if kind == "vector" else f"({place})[0]")
%>\
<% scaled = f"({sums}) * ({' * '.join(factors)})" %>\
${sums if not factors else scaled if context.get("has_terms") else f"(k ? {scaled} : {sums})"}\
</%def>

## Applies the rest of the epilogue to `w` numbers that start at this row and column of C.
<%def name="ended(w, value, row, column, matrix=None)" buffered="True">\
<%
  if epilogue.bias:
      value = f"{value} + bias{w}(bias + bias_offset + {matrix or own_matrix()} * bias_stride + ({row}) * bias_inc + ({column}) * bias_ld, bias_inc)"
  if epilogue.reduced:
      value = f"reduced{w}({value}, moduli[first_plane + {matrix or own_matrix()}])"
%>\
${f"activated{w}({value})" if epilogue.activation else value}\
</%def>

## Stores the results of `w` accumulators at `place`, which points to this row and column of C.
<%def name="update(w, place, sums, row, column, matrix=None)" buffered="True">\
% if epilogue:
store${w}(${ended(w, f"blended{w}({place}, {scaled(w, sums, row, column, matrix)}, alpha, beta)", row, column, matrix)}, ${place})\
% else:
update${w}(${place}, ${sums}, alpha, beta)\
% endif
</%def>

## A work-item's tile consists of vectors of `width` elements. They start at `own_m` and `own_n`,
## and are spread evenly over the work-group's tile.
<%def name="seat(seat, items_n, lanes_m, width)">\
  // Items that run in step cover a compact patch, ${lanes_m} of them down, and so read few words.
  const int own_m = ${seat_row(seat, items_n, lanes_m, width)};
  const int own_n = ${seat_column(seat, items_n, lanes_m, width)};
</%def>
<%def name="seat_row(seat, items_n, lanes_m, width)" buffered="True">(${seat} % ${lanes_m} + ${seat} / ${lanes_m * items_n} * ${lanes_m}) * ${width}</%def>
<%def name="seat_column(seat, items_n, lanes_m, width)" buffered="True">${seat} / ${lanes_m} % ${items_n} * ${width}</%def>

## Updates C with such a tile, in which `ci_j` is vector i of column j.
<%def name="finish_seat(tile, items_m, items_n, width, aligned, rows='m - first_m - own_m')">\
  const int rows = ${rows}, columns = n - first_n - own_n;
  c += ${start("c")} + (first_n + own_n) * c_ld + first_m + own_m;
% for i, j in tile:
${finish(f"c{i}_{j}", width, i * items_m * width, j // width * items_n * width + j % width, aligned, "first_m + own_m", "first_n + own_n")}\
% endfor
</%def>

## Updates a vector of `c`, or the part of it that is within `rows` and `columns`. `c` points to row
## `top` and column `left`.
<%def name="finish(sums, width, row, column, aligned, top, left)">\
% if aligned:
  if (${row} < rows && ${column} < columns) ${update(width, f"c + {column} * c_ld + {row}", sums, f"{top} + {row}", f"{left} + {column}")};
% else:
%   for lane in range(width):
  if (${row + lane} < rows && ${column} < columns)
    ${update(1, f"c + {column} * c_ld + {row + lane}", arithmetic.lane(sums, width, lane), f"{top} + {row + lane}", f"{left} + {column}")};
%   endfor
% endif
</%def>
