## The Helmholtz operator on tensor cores. Each contraction multiplies a tile, which has one line of
## the element in each row, by a derivative matrix.
##
## Four lanes share a line, and each holds every fourth point of it. These are the lane's `slots`.
## The matrix's columns are ordered so that a lane gets its results at those same points. The lines
## along one axis, which are the lane's `own`, therefore never leave the registers. Those along the
## other two axes are contracted in place, each in one of two arrays in local memory.
##
## A lane that has no point or line of its own repeats that of another lane in its tile, and stores
## the same values. With a condition instead, the assembler would delay the arithmetic and run out
## of registers.
##
## With `fetch="bulk"` a work-group loops over the mesh, and the copy engine brings the `staged`
## inputs of its next elements into local memory while it computes.
<%namespace name="helmholtz" file="/helmholtz/shared.mako"/>\
<%namespace name="lines" file="/helmholtz/mma_lines.mako"/>\
<%namespace name="bulk" file="/helmholtz/mma_bulk.mako"/>\
<%namespace name="ptx" file="/common/ptx.mako"/>\
<%
  fields, factors = range(form.fields), form.inputs[form.fields :]
  cells = [(row, slot, f) for row in tiles.rows for slot in row.slots for f in fields]

  def own(row, slot, f):
      """Return the places of a point's values, in the order of `tiles.lines`."""
      return [lines.cell(f, place, 2, row, slot) for place in range(3)]

  def point(row, slot):
      return f"foot{row.name} + reach{slot} * {form.lx ** tiles.lines[2].axis}"

  def read(array, point):
      return f"staged_inputs[{staged.index(array)}][{point}]" if array in staged else f"{array}[{point}]"
%>\
<%def name="load_geometry(row, slots)">\
  {
${helmholtz.find_geometry(f"element{row.name}")}\
% for slot in slots:
${helmholtz.load_geometry(f"geometry{row.name}[{slot}]", point(row, slot), read=read)}\
% endfor
  }
</%def>\
${helmholtz.types()}\
${ptx.define()}\
% if fetch in ("cached", "bulk"):
${ptx.define_prefetch()}\
% endif
% if staged:
${bulk.define()}\
% endif
${helmholtz.begin("mma", None if resident > 1 else 32 * warps, () if fetch == "early" else factors, ["wave"] * looks_ahead)}\
${helmholtz.take_elements(elements)}\
  __local real matrices[2][3][${tiles.slots}][${16 * tiles.slots}];
  __local real room[${form.fields}][2][${tiles.array_size}];
  const uint warp = me / 32u, lane = me % 32u;
${lines.find_all()}\
% if staged:
${bulk.start()}\
${lines.stage_matrices()}\
${bulk.open_loop()}\
% endif
% for row in tiles.rows:
<% in_element = lines.position(f"number2_{row.name} % {form.lx**2}", tiles.digits_in_mesh) %>\
  const int element${row.name} = min((int)(number2_${row.name} / ${form.lx**2}), present - 1);
  const int foot${row.name} = ${f"element{row.name} * {form.points} + " if elements > 1 else ""}${in_element};
  real held${row.name}[${form.fields}][${tiles.slots}], geometry${row.name}[${tiles.slots}][7];
% endfor

% if "u0" in staged:
  await(arrived, parity);
% endif
% for row, slot, f in cells:
  ${own(row, slot, f)[2]} = ${read(f"u{f}", point(row, slot))};
% endfor
% if fetch == "early":
%   for row in tiles.rows:
${load_geometry(row, row.slots)}\
%   endfor
% elif fetch == "cached":
  if (me == ${32 * warps - 32}) {
%   for array in (x for x in factors if x not in form.shared_inputs):
    prefetch_doubles(${array}, present * ${form.points});
%   endfor
  }
% endif
% if not staged:
${lines.stage_matrices()}\
% endif
% for row, slot, f in cells:
  ${" = ".join(own(row, slot, f))};
% endfor
  barrier(CLK_LOCAL_MEM_FENCE);
% if staged:
${bulk.refill(0)}\
% endif

  // The derivatives.
${lines.contract(0)}\
  barrier(CLK_LOCAL_MEM_FENCE);

  // The fluxes.
% if staged:
  await(arrived + 8, parity);
% endif
% for turn in range(tiles.turns):
%   for slot in range(tiles.slots):
<%
  rows = [row for row in tiles.rows if row.turn == turn and slot in row.slots]
  axes = [line.axis for line in tiles.lines]
  places = {(row, f): dict(zip(axes, own(row, slot, f))) for f in fields for row in rows}
%>\
%     for row in rows if fetch != "early" else ():
${load_geometry(row, [slot])}\
%     endfor
  {
%     for (row, f), place in places.items():
    const real r${row.name}${f} = ${place[0]}, s${row.name}${f} = ${place[1]}, t${row.name}${f} = ${place[2]};
%     endfor
%     if tiles.has_repeats:
    sync_warp();  // the repeats have read them too
%     endif
%     for (row, f), place in places.items():
%       for axis, target in place.items():
    ${target} = ${helmholtz.flux(axis, f"geometry{row.name}[{slot}]", *(f"{x}{row.name}{f}" for x in "rst"))};
%       endfor
%     endfor
  }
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
% if staged:
${bulk.refill(1)}\
% endif

  // Their transposed derivatives, and the sum of those.
${lines.contract(1)}\
  barrier(CLK_LOCAL_MEM_FENCE);
% for row, slot, f in cells:
  out${f}[${point(row, slot)}] = ${helmholtz.with_mass(" + ".join(own(row, slot, f)), f"u{f}", point(row, slot))};
% endfor
% if staged:
${bulk.close_loop()}\
% endif
}
