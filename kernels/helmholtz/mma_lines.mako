## Helpers for `mma.mako`: where a lane's lines are in local memory, and their products with the
## derivative matrices.
<%namespace name="helmholtz" file="/helmholtz/shared.mako"/>
<%namespace name="mma" file="/common/ptx_mma.mako"/>
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>

<%def name="cell(f, axis, line, slot, step, wide)" buffered="True">\
*(__local number${wide}*)(room[${f}][${axis}] + ${line} + reach${slot} * ${step})\
</%def>

<%def name="find_all()">\
% for slot in range(slots):
  const int reach${slot} = ${4 * slot} + lane % 4 % ${min(form.lx - 4 * slot, 4)};
% endfor
% for n in range(turns * tile // 8):
${find(f"x{n}", n, 1, row_pitch, plane_pitch)}\
% endfor
% for n in range(turns * tile // 8 // width):
${find(f"y{n}", n, width, *((plane_pitch, 1) if width > 1 else (1, plane_pitch)))}\
${find(f"z{n}", n, width, row_pitch, 1)}\
% endfor
</%def>

## The position in local memory of strand `n`, which consists of `wide` lines.
<%def name="find(name, n, wide, outer_step, inner_step)">\
<% lx, count = form.lx, elements * form.lx**2 %>\
  const uint ${name}_wanted = warp * ${turns * tile} + (${8 * n} + lane / 4) * ${wide};
  const uint ${name}_number = ${f"min({name}_wanted, {count - wide}u)" if warps * turns * tile > count else f"{name}_wanted"};
  const uint ${name}_element = ${f"{name}_number / {lx * lx}" if elements > 1 else 0}, ${name}_in_element = ${name}_number - ${name}_element * ${lx * lx};
  const int ${name} = ${name}_element * ${lx * plane_pitch} + ${name}_in_element / ${lx} * ${outer_step} + ${name}_number % ${lx} * ${inner_step};
</%def>

## Loads each lane's part of each matrix and of its transpose. A repeated point is counted as a term
## only once.
<%def name="stage_matrices()">\
<% lx, pairs, last = form.lx, -(-slots // 2), 4 * slots - 4 %>\
  for (uint part = warp; part < ${slots * pairs}; part += ${warps}) {
    const int l = part / ${pairs} * 4 + lane % 4, i = part % ${pairs} * 8 + lane / 4 % 2 * 4 + lane / 8;
    const int row = i < ${last} ? i : ${last} + lane / 8 % ${lx - last}, column = min(l, ${lx - 1});
% for axis, matrix in enumerate(form.matrices):
    const real forward${axis} = ${helmholtz.entry(matrix, "row", "column")};
    const real backward${axis} = ${helmholtz.entry(matrix, "column", "row")};
    matrices[0][${axis}][part][lane] = l < ${lx} ? forward${axis} : 0;
    matrices[1][${axis}][part][lane] = l < ${lx} ? backward${axis} : 0;
% endfor
  }
</%def>

<%def name="contract_x_and_y(is_transposed)">\
% for axis, (name, step, wide) in enumerate((("x", 1, 1), ("y", row_pitch, width))):
<% place = lambda f, n, slot: cell(f, axis, f"{name}{n}", slot, step, wide) %>\
<%call expr="contract(axis, is_transposed, wide, place)" args="f, n, slot, result">\
      ${place(f, n, slot)} = ${result};
</%call>\
% endfor
</%def>

<%def name="contract_z(is_transposed)">\
<%call expr="contract(2, is_transposed, width, 'held[{}][{}][{}]'.format)" args="f, n, slot, result">\
      held[${f}][${n}][${slot}] = ${result};
</%call>\
</%def>

## `source(f, n, slot)` gives the expression for a point of strand `n`. The body is called with the
## same three values and the result.
<%def name="contract(axis, is_transposed, wide, source)">\
<% pairs, in_a_tile = -(-slots // 2), tile // 8 // wide %>\
  {
% for part in range(slots * pairs):
    const real d${part} = matrices[${is_transposed}][${axis}][${part}][lane];
% endfor
% for turn in range(turns):
<%
  strands = range(turn * in_a_tile, (turn + 1) * in_a_tile)
  rows = [(n, side) for n in strands for side in range(wide)]
%>\
%   for f in range(form.fields):
    {
%     for n in strands:
%       for slot in range(slots):
      const number${wide} v${n}_${slot} = ${source(f, n, slot)};
%       endfor
%     endfor
%     for pair in range(pairs):
<% sums = [f"sum{n}_{side}_{slot}" for n, side in rows for slot in (2 * pair, 2 * pair + 1)] %>\
      real ${", ".join(f"{one} = 0" for one in sums)};
%       for slot in range(slots):
<% points = [arithmetic.lane(f"v{n}_{slot}", wide, side) for n, side in rows] %>\
${mma.multiply(f"m{tile}n8k4", "double", sums, points, [f"d{slot * pairs + pair}"])}\
%       endfor
%     endfor
%     for n in strands:
%       for slot in range(slots):
${caller.body(f, n, slot, f"(number{wide})({', '.join(f'sum{n}_{side}_{slot}' for side in range(wide))})")}\
%       endfor
%     endfor
    }
%   endfor
% endfor
  }
</%def>
