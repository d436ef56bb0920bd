## The Helmholtz operator for CPUs. A work-group is one work-item, which computes a run of elements.
## Vectors lie along the lines in x, and `pieces` has the start and width of each. The last vector
## may overlap the one before it, and so may the last block of `lines`. Whatever is computed twice
## is stored twice, with the same value.
<%namespace name="helmholtz" file="/helmholtz/shared.mako"/>\
<%namespace name="shared" file="/common/shared.mako"/>\
<%
  lx, plane = form.lx, form.lx**2
  cells = [(line, start, width) for line in range(lines) for start, width in pieces]
  streams = [x for x in form.inputs + form.outputs if x not in form.shared_inputs]
  each_pass = -(-len(streams) // (2 * form.fields))
%>\
<%def name="read(array, at, width)" buffered="True">${f"LOAD_VECTOR(__private, {element.c_name}, {width}, {array} + {at})" if width > 1 else f"{array}[{at}]"}</%def>\
<%def name="of_field(name)" buffered="True">${"".join(f"f == {f} ? {name}{f} : " for f in range(1, form.fields))}${name}0</%def>\
## Each pass over an element prefetches a part of the next element's arrays.
<%def name="each_block(number, each_pass)">\
      for (int k = 0; k < ${form.lx}; k++)
        for (int block = 0; block < ${form.lx}; block += ${lines}) {
          const int j = MIN(block, ${form.lx - lines}), in_plane = j * ${form.lx}, in_element = k * ${form.lx**2} + in_plane;
% for stream in range(each_pass) if prefetch else ():
%   for step in range(0, lines * form.lx, 64 // element.size):
          PREFETCH(streams[(2 * f + ${number}) * ${each_pass} + ${stream}] + corner + in_element + ${prefetch + step});
%   endfor
% endfor
${caller.body()}\
        }
</%def>\
${shared.define_prefetch()}\
${helmholtz.types(*(width for _, width in pieces))}\
${helmholtz.begin("lines", 1)}\
  const long first = get_group_id(0) * (long)elements / get_num_groups(0);
  const int present = (get_group_id(0) + 1) * (long)elements / get_num_groups(0) - first;
${helmholtz.start_at("first")}\
% if prefetch:
  __global const real* const streams[] = {${", ".join(streams[min(n, len(streams) - 1)] for n in range(2 * form.fields * each_pass))}};
% endif
  // `turned` is Dx transposed, so that vectors read both by rows.
  real d[3][${plane}], turned[${plane}], flux[3][${form.points}] __attribute__((aligned(64)));
  for (int n = 0; n < ${plane}; n++) {
% for axis, matrix in enumerate(form.matrices):
    d[${axis}][n] = ${helmholtz.entry(matrix, f"n / {lx}", f"n % {lx}")};
% endfor
    turned[n % ${lx} * ${lx} + n / ${lx}] = d[0][n];
  }

  for (long e = 0; e < present; e++) {
    const long corner = e * ${form.points};
${helmholtz.find_geometry("e")}\
    for (int f = 0; f < ${form.fields}; f++) {
      __global const real* const u = ${of_field("u")};
      __global real* const out = ${of_field("out")};

      // The derivatives, and from them the fluxes.
<%call expr="each_block(0, each_pass)">\
          __global const real* const field = u + corner;
% for line, start, width in cells:
          number${width} r${line}_${start} = 0, s${line}_${start} = 0, t${line}_${start} = 0;
% endfor
          #pragma unroll ${unroll}
          for (int l = 0; l < ${lx}; l++) {
% for line, start, width in cells:
            r${line}_${start} += ${read("turned", f"l * {lx} + {start}", width)} * field[in_element + ${line * lx} + l];
            s${line}_${start} += d[1][in_plane + ${line * lx} + l] * load${width}(field + k * ${plane} + l * ${lx} + ${start});
            t${line}_${start} += d[2][k * ${lx} + l] * load${width}(field + l * ${plane} + in_plane + ${line * lx + start});
% endfor
          }
% for line, start, width in cells:
          {
            const int p = in_element + ${line * lx + start};
            number${width} geometry[7];
${helmholtz.load_geometry("geometry", "corner + p", width)}\
%   for axis in range(3):
<% flux = helmholtz.flux(axis, "geometry", *(f"{x}{line}_{start}" for x in "rst")) %>\
            ${f"STORE_VECTOR(__private, {element.c_name}, {width}, {flux}, flux[{axis}] + p)" if width > 1 else f"flux[{axis}][p] = {flux}"};
%   endfor
          }
% endfor
</%call>\

      // Their transposed derivatives.
<%call expr="each_block(1, each_pass)">\
% for line, start, width in cells:
          number${width} x${line}_${start} = 0, y${line}_${start} = 0, z${line}_${start} = 0;
% endfor
          #pragma unroll ${unroll}
          for (int l = 0; l < ${lx}; l++) {
% for line, start, width in cells:
            x${line}_${start} += ${read("d[0]", f"l * {lx} + {start}", width)} * flux[0][in_element + ${line * lx} + l];
            y${line}_${start} += d[1][l * ${lx} + j + ${line}] * ${read("flux[1]", f"k * {plane} + l * {lx} + {start}", width)};
            z${line}_${start} += d[2][l * ${lx} + k] * ${read("flux[2]", f"l * {plane} + in_plane + {line * lx + start}", width)};
% endfor
          }
% for line, start, width in cells:
<% point = f"corner + in_element + {line * lx + start}" %>\
          store${width}(${helmholtz.with_mass(" + ".join(f"{x}{line}_{start}" for x in "xyz"), "u", point, width)}, out + ${point});
% endfor
</%call>\
    }
  }
}
