## Helpers for `mma.mako`: where a lane's lines are in local memory, and their products with the
## derivative matrices. A `kind` of line is an index into `tiles.lines`.
<%namespace name="helmholtz" file="/helmholtz/shared.mako"/>
<%namespace name="mma" file="/common/ptx_mma.mako"/>

## A point of a line of this `kind`. Each `place` holds the field for the contraction of one kind:
## 0 and 1 are its arrays in local memory, and 2 is its registers.
<%def name="cell(f, place, kind, row, slot)" buffered="True">\
% if place == 2:
held${row.name}[${f}][${slot}]\
% else:
room[${f}][${place}][line${kind}_${row.name} + reach${slot} * ${tiles.lines[kind].step}]\
% endif
</%def>

## The sum of each digit of `number` times its step.
<%def name="position(number, digits)" buffered="True">\
<%
  terms, below = [], 1
  for place, (extent, step) in enumerate(digits, 1):
      terms.append(f"{number} / {below}{f' % {extent}' * (place < len(digits))} * {step}")
      below *= extent
%>\
${" + ".join(terms)}\
</%def>

<%def name="find_all()">\
<% count = elements * form.lx**2 %>\
% for slot in range(tiles.slots):
  const int reach${slot} = ${4 * slot} + lane % 4 % ${min(form.lx - 4 * slot, 4)};
% endfor
% for kind, line in enumerate(tiles.lines):
%   for row in tiles.rows:
<%
  side = "lane % 4 / 2" if row.side is None else row.side
  in_tile = f"lane / 4 * 2 + {side}" if line.is_paired else f"lane / 4 + {side} * 8"
  wanted = f"(warp * {tiles.turns} + {row.turn}) * {tile} + {in_tile}"
%>\
  const uint number${kind}_${row.name} = ${f"min({wanted}, {count - 1}u)" if count % tile else wanted};
  const int line${kind}_${row.name} = ${position(f"number{kind}_{row.name}", line.digits)};
%   endfor
% endfor
</%def>

## Each instruction computes a `pair` of slots. This is the position of the matrix element that a
## lane passes to it. If only one slot remains, its columns are stored once and used twice.
<%def name="in_part(pair)" buffered="True">\
${32 * pair} + ${"lane" if 2 * pair + 1 < tiles.slots else "lane / 8 * 4 + lane % 4"}\
</%def>

## Loads each matrix and its transpose in the order of the lanes. A repeated point is counted as a
## term only once.
<%def name="stage_matrices()">\
<% lx, slots, last = form.lx, tiles.slots, 4 * tiles.slots - 4 %>\
  for (uint n = me; n < ${16 * slots**2}; n += ${32 * warps}) {
    const int slot = n / ${16 * slots}, at = n % ${16 * slots};
    const int i = at / 32 * 8 + (at < ${slots // 2 * 32} ? at / 4 % 2 * 4 + at % 32 / 8 : at % 32 / 4);
    const int l = 4 * slot + at % ${f"(slot < {slots - 1} ? 4 : 2)" if tiles.shares_last_slot else 4};
    const int row = i < ${last} ? i : ${last} + i % 4 % ${lx - last}, column = min(l, ${lx - 1});
% for axis, matrix in enumerate(form.matrices):
    const real forward${axis} = ${helmholtz.entry(matrix, "row", "column")};
    const real backward${axis} = ${helmholtz.entry(matrix, "column", "row")};
    matrices[0][${axis}][slot][at] = l < ${lx} ? forward${axis} : 0;
    matrices[1][${axis}][slot][at] = l < ${lx} ? backward${axis} : 0;
% endfor
  }
</%def>

## Contracts all lines. Each `product` is of one tile of one field. Its points are read before the
## previous product is stored, since the assembler cannot tell that they do not overlap.
<%def name="contract(is_transposed)">\
<%
  slots, pairs, sides = range(tiles.slots), range(-(-tiles.slots // 2)), range(tile // 8)
  products = [(kind, turn, f) for kind in range(3) for turn in range(tiles.turns) for f in range(form.fields)]

  def points(product):
      kind, turn, f = products[product]
      for row in tiles.rows:
          for slot in row.slots if row.turn == turn else ():
              yield row, slot, cell(f, kind, kind, row, slot)

  def operand(product, side, slot):
      if tiles.shares_last_slot and slot == slots[-1]:
          return f"lane % 4 / 2 == {side} ? v{product}c{slot} : 0"
      return f"v{product}{'ab'[side]}{slot}"
%>\
  {
% for product in range(-1, len(products)):
%   if product + 1 < len(products):
<% kind, turn, f = products[product + 1] %>\
%     for slot in slots if turn == f == 0 else ():
%       for pair in pairs:
    const real d${kind}_${slot}_${pair} = matrices[${is_transposed}][${tiles.lines[kind].axis}][${slot}][${in_part(pair)}];
%       endfor
%     endfor
%     for row, slot, place in points(product + 1):
    const real v${product + 1}${row.name[-1]}${slot} = ${place};
%     endfor
%   endif
%   if product >= 0:
    {
%     for pair in pairs:
<% sums = [f"sum{side}_{slot}" for side in sides for slot in (2 * pair, 2 * pair + 1)] %>\
      real ${", ".join(f"{one} = 0" for one in sums)};
%       for slot in slots:
${mma.multiply(f"m{tile}n8k4", "double", sums, [operand(product, side, slot) for side in sides], [f"d{products[product][0]}_{slot}_{pair}"])}\
%       endfor
%     endfor
%     for row, slot, place in points(product):
      ${place} = ${f"lane % 4 / 2 ? sum1_{slot} : sum0_{slot}" if row.side is None else f"sum{row.side}_{slot}"};
%     endfor
    }
%   endif
% endfor
  }
</%def>
