## The Helmholtz operator with an lx by lx plane of work-items for each element. The plane steps
## through k, and each work-item keeps its column in registers.
<%namespace name="helmholtz" file="/helmholtz/shared.mako"/>\
<%
  lx, fields = form.lx, range(form.fields)
  plane, items = lx * lx, elements * lx * lx

  def weight(table, axis):
      return f"{table}_{axis}[l]" if hold_rows else f"{table}[{axis}][l][{'ij'[axis]}]"
%>\
${helmholtz.types()}\
${helmholtz.begin("kstep", items)}\
${helmholtz.take_elements(elements)}\
  // For each field a plane of it, and of its fluxes along x and y.
  __local real room[${form.fields}][3][${elements}][${lx}][${lx + pad}] __attribute__((aligned(16)));
  const int e = me / ${plane}, j = me % ${plane} / ${lx}, i = me % ${lx};
  // Items past the last element repeat it, since they must reach the barriers.
  const int element = min(e, present - 1), foot = element * ${form.points} + me % ${plane};
${helmholtz.find_geometry("element")}\
  real u[${form.fields}][${lx}], w[${form.fields}][${lx}], geometry[${ahead + 1}][7];
  ${helmholtz.unroll()}
  for (int k = 0; k < ${lx}; k++) {
% for f in fields:
    u[${f}][k] = u${f}[foot + k * ${plane}];
    w[${f}][k] = 0;
% endfor
  }
% for k in range(ahead):
${helmholtz.load_geometry(f"geometry[{k}]", f"foot + {k * plane}")}\
% endfor
${helmholtz.stage_matrices(items)}\
% if hold_rows:
  barrier(CLK_LOCAL_MEM_FENCE);
%   for table in ("forward", "backward"):
%     for axis in (0, 1):
  const real ${table}_${axis}[] = {${", ".join(f"{table}[{axis}][{l}][{'ij'[axis]}]" for l in range(lx))}};
%     endfor
%   endfor
% endif

  // No register is indexed by k, so that the loop need not be unrolled.
  ${helmholtz.unroll() if unroll else "#pragma nounroll"}
  for (int k = 0; k < ${lx}; k++) {
    if (k + ${ahead} < ${lx}) {
${helmholtz.load_geometry(f"geometry[{ahead}]", f"foot + (k + {ahead}) * {plane}")}\
    }
% for f in fields:
    room[${f}][0][e][j][i] = u${f}[foot + k * ${plane}];
    real r${f} = 0, s${f} = 0, t${f} = 0;
% endfor
    barrier(CLK_LOCAL_MEM_FENCE);

    // The derivatives in this plane, and from them the fluxes.
    ${helmholtz.unroll()}
    for (int l = 0; l < ${lx}; l++) {
% for f in fields:
      r${f} += ${weight("forward", 0)} * room[${f}][0][e][j][l];
      s${f} += ${weight("forward", 1)} * room[${f}][0][e][l][i];
      t${f} += backward[2][k][l] * u[${f}][l];
% endfor
    }
% for f in fields:
<% fluxes = [helmholtz.flux(axis, "geometry[0]", f"r{f}", f"s{f}", f"t{f}") for axis in range(3)] %>\
    room[${f}][1][e][j][i] = ${fluxes[0]};
    room[${f}][2][e][j][i] = ${fluxes[1]};
    const real along_z${f} = ${fluxes[2]};
    real in_plane${f} = 0;
% endfor
% for step in range(ahead):
    ${", ".join(f"geometry[{step}][{n}] = geometry[{step + 1}][{n}]" for n in range(7))};
% endfor
    barrier(CLK_LOCAL_MEM_FENCE);

    // Those along x and y add to this plane, and that along z to the whole column.
    ${helmholtz.unroll()}
    for (int l = 0; l < ${lx}; l++) {
% for f in fields:
      in_plane${f} += ${weight("backward", 0)} * room[${f}][1][e][j][l];
      in_plane${f} += ${weight("backward", 1)} * room[${f}][2][e][l][i];
% endfor
    }
    ${helmholtz.unroll()}
    for (int l = 0; l < ${lx}; l++) {
% for f in fields:
      w[${f}][l] += backward[2][k][l] * along_z${f};
      w[${f}][l] += l == k ? in_plane${f} : -(real)0;  // adding -0 folds away
% endfor
    }
  }

  // The repeats store the same values again. Under a condition, the compiler would put off all
  // the sums until here, and run out of registers.
  ${helmholtz.unroll()}
  for (int k = 0; k < ${lx}; k++) {
    const int p = foot + k * ${plane};
% for f in fields:
    out${f}[p] = ${helmholtz.with_mass(f"w[{f}][k]", f"u{f}", "p")};
% endfor
  }
}
