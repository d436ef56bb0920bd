## Each contraction is a product on the matrix cores: a tile of lines, one a row, times a matrix.
##
## Four lanes share a line, and each has every fourth of its points: its `slots`. The matrix's columns
## are ordered so that a lane gets its results at those same points. The lines along z then never
## leave the registers, and those along x and y are contracted in place in local memory.
##
## A lane has one line of a tile of 8, and two of a tile of 16. With a `width` of 2, those two are
## neighbours in x, and move as one vector. A `strand` is such a pair, or else a single line.
<%namespace name="helmholtz" file="helmholtz_shared.mako"/>\
<%namespace name="lines" file="helmholtz_mma_lines.mako"/>\
<%namespace name="memory" file="ptx_memory.mako"/>\
<%
  lx, fields, number = form.lx, range(form.fields), f"number{width}"
  strands, pairs = range(turns * tile // 8 // width), -(-slots // 2)
  points = [(n, slot) for n in strands for slot in range(slots)]
  factors = form.inputs[form.fields :]

  def own(f, axis, n, slot):
      return lines.cell(f, axis, f"z{n}", slot, plane_pitch, width)
%>\
## Opens a block in which `at` is where a strand starts. Elements past the last repeat it.
<%def name="on_strand(n, first)">\
  {
    const int element = ${f"min({first} + z{n}_element, (uint)elements - 1)" if elements > 1 else first};
    const long at = element * ${form.points}L + z${n}_in_element;
${caller.body()}\
  }
</%def>\
<%def name="load_geometry(n, first)">\
<%call expr="on_strand(n, first)">\
${helmholtz.find_geometry("(long)element")}\
% for slot in range(slots):
${helmholtz.load_geometry(f"geometry[{n}][{slot}]", f"at + reach{slot} * {form.lx**2}", width)}\
% endfor
</%call>\
</%def>\
<%def name="load_early(first, strands)">\
% for n in strands:
<%call expr="on_strand(n, first)">\
%   for f in range(form.fields):
%     for slot in range(slots):
    loaded[${f}][${n}][${slot}] = load${width}(u${f} + at + reach${slot} * ${form.lx**2});
%     endfor
%   endfor
</%call>\
% endfor
% for n in strands if geometry == "early" else ():
${load_geometry(n, first)}\
% endfor
</%def>\
${helmholtz.types(width, aligned=True)}\
${memory.define_keep(*{1, width})}\
% if geometry == "cached":
${memory.define_prefetch()}\
% endif
${helmholtz.begin("mma", None if resident else 32 * warps, held_back=() if geometry == "early" else factors)}\
${helmholtz.start_at(0)}\
  __local real matrices[2][3][${slots * pairs}][32];
  __local real room[${form.fields}][2][${elements * lx * plane_pitch}] __attribute__((aligned(16)));
  const uint me = get_local_id(0), lane = me % 32;
${lines.find_all()}\
  ${number} loaded[${form.fields}][${len(strands)}][${slots}], held[${form.fields}][${len(strands)}][${slots}];
  ${number} geometry[${len(strands)}][${slots}][7];
  uint first = get_group_id(0) * ${elements};
${load_early("first", strands)}\
  for (uint part = me / 32; part < ${slots * pairs}; part += ${warps}) {
    const int l = part / ${pairs} * 4 + lane % 4, i = part % ${pairs} * 8 + lane / 4 % 2 * 4 + lane / 8;
    const int row = min(i, ${lx - 1}), column = min(l, ${lx - 1});
% for axis, matrix in enumerate(form.matrices):
    const real forward${axis} = ${helmholtz.entry(matrix, "row", "column")};
    const real backward${axis} = ${helmholtz.entry(matrix, "column", "row")};
    matrices[0][${axis}][part][lane] = l < ${lx} ? forward${axis} : 0;
    matrices[1][${axis}][part][lane] = l < ${lx} ? backward${axis} : 0;
% endfor
  }

  #pragma nounroll
  while (true) {
% if geometry == "cached":
  if (me == ${32 * warps - 32}) {
    const int count = min(elements - first, ${elements}u) * ${form.points};
%   for array in factors:
%     if not (form.compressed and array in form.geometry):
    prefetch_doubles(${array} + first * ${form.points}L, count);
%     endif
%   endfor
  }
% endif
% for f in fields:
%   for n, slot in points:
  held[${f}][${n}][${slot}] = loaded[${f}][${n}][${slot}];
%     for axis in (0, 1):
  keep${width}(${lines.is_kept(f"z{n}", slot)}, ${own(f, axis, n, slot)}, held[${f}][${n}][${slot}]);
%     endfor
%   endfor
% endfor
  barrier(CLK_LOCAL_MEM_FENCE);

  // The derivatives.
${lines.contract_x_and_y(0)}\
${lines.contract_z(0)}\
  barrier(CLK_LOCAL_MEM_FENCE);

  // The fluxes.
% for n, slot in points:
%   if geometry != "early" and not slot:
${load_geometry(n, "first")}\
%   endif
<% fluxes = [helmholtz.flux(axis, f"geometry[{n}][{slot}]", "r", "s", "t") for axis in range(3)] %>\
%   for f in fields:
  {
    const ${number} r = *${own(f, 0, n, slot)}, s = *${own(f, 1, n, slot)}, t = held[${f}][${n}][${slot}];
%     for axis in (0, 1):
    keep${width}(${lines.is_kept(f"z{n}", slot)}, ${own(f, axis, n, slot)}, ${fluxes[axis]});
%     endfor
    held[${f}][${n}][${slot}] = ${fluxes[2]};
  }
%   endfor
% endfor
${lines.contract_z(1)}\
  barrier(CLK_LOCAL_MEM_FENCE);
% if resident:

  // A resident group has its next elements on the way while it finishes these.
  const uint next = first + get_num_groups(0) * ${elements};
  if (next < elements) {
${load_early("next", strands)}\
  }
% endif

  // The transposed derivatives of the fluxes, and their sum.
${lines.contract_x_and_y(1)}\
  barrier(CLK_LOCAL_MEM_FENCE);
% for n in strands:
<%call expr="on_strand(n, 'first')">\
%   for slot in range(slots):
%     for f in fields:
<% point, parts = f"at + reach{slot} * {lx * lx}", f"*{own(f, 0, n, slot)} + *{own(f, 1, n, slot)} + held[{f}][{n}][{slot}]" %>\
    const ${number} w${f}_${slot} = ${helmholtz.with_mass(parts, f"u{f}", point, width)};
    if (${lines.is_kept(f"z{n}", slot)}) store${width}(w${f}_${slot}, out${f} + ${point});
%     endfor
%   endfor
</%call>\
% endfor
% if resident:
  if (next >= elements) return;
  first = next;
% else:
  return;
% endif
  }
}
