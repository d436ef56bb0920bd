## What all variants of the Helmholtz operator share: the arguments, and the arithmetic at a point.
## `form` holds the problem's options. The geometry of a point is an array of g11, g22, g33, g12,
## g13, g23 and h1.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>
<%namespace name="shared" file="/common/shared.mako"/>

<%def name="types(*widths)">${arithmetic.define(*widths)}</%def>

## Opens the kernel. Its arguments are its own `counts`, and then those that
## `tuners/helmholtz/variant.py` passes. The compiler cannot move loads of the `held_back` inputs
## ahead of a barrier. A kernel that is built with a register limit needs no `items`.
<%def name="begin(name, items, held_back=(), counts=())">\

${shared.kernel(items) if items else "__kernel"}
void helmholtz_${name}(${"".join(f"const int {count}, " for count in counts)}const int elements,
% if form.compressed:
    const int g_copies, const ${shared.operand("ind", "inc", qualifier="restrict", type="int")},
% endif
% for matrix in form.matrices:
    const ${shared.operand(matrix, "inc", "ld", qualifier="restrict")},
% endfor
% for array in form.inputs:
    const ${shared.operand(array, qualifier="" if array in held_back else "restrict")},
% endfor
    ${",\n    ".join(shared.output(array) for array in form.outputs)}) {
</%def>

## After this, points and elements are counted from the element `first`.
<%def name="start_at(first)">\
% for array in form.inputs + form.outputs:
  ${array} += ${array}_offset${"" if array in form.shared_inputs else f" + {first} * {form.points}"};
% endfor
% if form.compressed:
  ind += ind_offset + ${first} * ind_inc;
% endif
</%def>

## A work-group computes `count` elements. The last one has only the `present` ones that remain.
<%def name="take_elements(count)">\
  const long first = get_group_id(0) * ${count}L;
  const int me = get_local_id(0), present = ${f"min(elements - first, {count}L)" if count > 1 else 1};
${start_at("first")}\
</%def>

<%def name="entry(matrix, row, column)" buffered="True">\
${matrix}[${matrix}_offset + (${row}) * ${matrix}_inc + (${column}) * ${matrix}_ld]\
</%def>

## `forward[axis][l][i]` is D(i,l), and `backward[axis][l][i]` is D(l,i), so that adjacent
## work-items read adjacent words. They can be read after the next barrier.
<%def name="stage_matrices(items)">\
  __local real forward[3][${form.lx}][${form.lx}], backward[3][${form.lx}][${form.lx}];
  for (int n = me; n < ${form.lx**2}; n += ${items}) {
    const int row = n / ${form.lx}, column = n % ${form.lx};
% for axis, matrix in enumerate(form.matrices):
    forward[${axis}][column][row] = backward[${axis}][row][column] = ${entry(matrix, "row", "column")};
% endfor
  }
</%def>

## Finds the geometry of an element. An element whose index is out of range reads the first copy,
## and its result is NaN.
<%def name="find_geometry(element)">\
% if form.compressed:
    const uint copy = (uint)ind[(${element}) * ind_inc] - 1;
    const bool is_lost = copy >= (uint)g_copies;
    const long g_shift = ((is_lost ? 0 : (long)copy) - (${element})) * ${form.points};
% endif
</%def>

## `read(array, point)` gives the expression for a value, if it is not in global memory.
<%def name="load_geometry(target, point, width=1, read=None)">\
<% read = read or (lambda array, point: f"load{width}({array} + {point})") %>\
% for place, array in enumerate(form.geometry):
      ${target}[${place}] = ${read(array, f"g_shift + {point}" if form.compressed else point)};
% endfor
      ${target}[6] = ${read("h1", point)};
% if form.compressed:
      if (is_lost) ${target}[6] = NAN;
% endif
</%def>

## The flux along an axis, computed from the three derivatives.
<%def name="flux(axis, geometry, r, s, t)" buffered="True">\
<% first, second, third = ((0, 3, 4), (3, 1, 5), (4, 5, 2))[axis] %>\
${geometry}[6] * (${geometry}[${first}] * ${r} + ${geometry}[${second}] * ${s} + ${geometry}[${third}] * ${t})\
</%def>

<%def name="with_mass(sum, u, point, width=1)" buffered="True">\
${sum}${f" + load{width}(h2 + {point}) * load{width}(mass + {point}) * load{width}({u} + {point})" if form.mass else ""}\
</%def>

## A CPU's compiler would take seconds to compile the unrolled barriers.
<%def name="unroll()" buffered="True">${"#pragma unroll" if unrolls else ""}</%def>
