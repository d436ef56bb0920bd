## The Helmholtz operator on tensor cores. Each contraction multiplies a tile, which has one line of
## the element in each row, by a derivative matrix.
##
## Four lanes share a line, and each holds every fourth point of it. These are the lane's `slots`.
## The matrix's columns are ordered so that a lane gets its results at those same points. The lines
## along z therefore never leave the registers, and those along x and y are contracted in place in
## local memory.
##
## A lane holds one line of a tile of 8, or two lines of a tile of 16. With a `width` of 2, those
## two are adjacent in x, and are moved as one vector. A `strand` is such a pair, or otherwise a
## single line.
##
## A lane that has no point or line of its own repeats that of another lane in its tile, and stores
## the same values. With a condition instead, the assembler would delay the arithmetic and run out
## of registers.
<%namespace name="helmholtz" file="/helmholtz/shared.mako"/>\
<%namespace name="lines" file="/helmholtz/mma_lines.mako"/>\
<%namespace name="ptx" file="/common/ptx.mako"/>\
<%
  lx, fields, number = form.lx, range(form.fields), f"number{width}"
  in_a_tile, pairs = tile // 8 // width, -(-slots // 2)
  strands, factors = range(turns * in_a_tile), form.inputs[form.fields :]
  cells = [(n, slot, f) for n in strands for slot in range(slots) for f in fields]

  def own(axis, n, slot, f):
      return lines.cell(f, axis, f"z{n}", slot, plane_pitch, width)
%>\
<%def name="point(n, slot)" buffered="True">foot${n} + reach${slot} * ${form.lx**2}</%def>\
<%def name="load_geometry(strands, slots)">\
% for n in strands:
  {
${helmholtz.find_geometry(f"element{n}")}\
%   for slot in slots:
${helmholtz.load_geometry(f"geometry[{n}][{slot}]", point(n, slot), width)}\
%   endfor
  }
% endfor
</%def>\
${helmholtz.types(width, aligned=True)}\
${ptx.define()}\
% if fetch == "cached":
${ptx.define_prefetch()}\
% endif
${helmholtz.begin("mma", None if resident > 1 else 32 * warps, () if fetch == "early" else factors, ["wave"] * looks_ahead)}\
${helmholtz.take_elements(elements)}\
  __local real matrices[2][3][${slots * pairs}][32];
  __local real room[${form.fields}][2][${elements * lx * plane_pitch}] __attribute__((aligned(16)));
  const uint warp = me / 32u, lane = me % 32u;
${lines.find_all()}\
% for n in strands:
  const int element${n} = min((int)z${n}_element, present - 1), foot${n} = ${f"element{n} * {form.points} + " if elements > 1 else ""}z${n}_in_element;
% endfor

  ${number} held[${form.fields}][${len(strands)}][${slots}], geometry[${len(strands)}][${slots}][7];
% for n, slot, f in cells:
  held[${f}][${n}][${slot}] = load${width}(u${f} + ${point(n, slot)});
% endfor
% if fetch == "early":
${load_geometry(strands, range(slots))}\
% elif fetch == "cached":
  if (me == ${32 * warps - 32}) {
%   for array in (x for x in factors if not (form.compressed and x in form.geometry)):
    prefetch_doubles(${array}, present * ${form.points});
%   endfor
  }
% endif
${lines.stage_matrices()}\
% for n, slot, f in cells:
  ${own(0, n, slot, f)} = ${own(1, n, slot, f)} = held[${f}][${n}][${slot}];
% endfor
  barrier(CLK_LOCAL_MEM_FENCE);

  // The derivatives.
${lines.contract_x_and_y(0)}\
${lines.contract_z(0)}\
  barrier(CLK_LOCAL_MEM_FENCE);

  // The fluxes.
% for turn in range(turns):
<% its_strands = strands[turn * in_a_tile : (turn + 1) * in_a_tile] %>\
%   for slot in range(slots):
%     if fetch != "early":
${load_geometry(its_strands, [slot])}\
%     endif
%     for f in fields:
  {
%       for n in its_strands:
    const ${number} r${n} = ${own(0, n, slot, f)}, s${n} = ${own(1, n, slot, f)}, t${n} = held[${f}][${n}][${slot}];
%       endfor
%       if lx % 4 or warps * turns * tile > elements * lx * lx:
    sync_warp();  // the repeats have read them too
%       endif
%       for n in its_strands:
%         for axis, target in enumerate((own(0, n, slot, f), own(1, n, slot, f), f"held[{f}][{n}][{slot}]")):
    ${target} = ${helmholtz.flux(axis, f"geometry[{n}][{slot}]", f"r{n}", f"s{n}", f"t{n}")};
%         endfor
%       endfor
  }
%     endfor
%   endfor
% endfor
% if looks_ahead:
  // The group that will take this one's place is about a `wave` further on.
  if (me == 0 && first + (wave + 1) * ${elements} <= elements) {
%   for f in fields:
    prefetch_doubles(u${f} + wave * ${elements * form.points}L, ${elements * form.points});
%   endfor
  }
% endif
  barrier(CLK_LOCAL_MEM_FENCE);

  // Their transposed derivatives, and the sum of those.
${lines.contract_x_and_y(1)}\
${lines.contract_z(1)}\
  barrier(CLK_LOCAL_MEM_FENCE);
% for n, slot, f in cells:
<% parts = f"{own(0, n, slot, f)} + {own(1, n, slot, f)} + held[{f}][{n}][{slot}]" %>\
  store${width}(${helmholtz.with_mass(parts, f"u{f}", point(n, slot), width)}, out${f} + ${point(n, slot)});
% endfor
}
