## The Helmholtz operator with a one-dimensional work-group, which holds its elements in local
## memory. Each work-item computes `turns` points.
<%namespace name="helmholtz" file="/helmholtz/shared.mako"/>\
<% lx, points = form.lx, form.points %>\
<%def name="each_point()">\
  ${helmholtz.unroll()}
  for (int turn = 0; turn < ${turns}; turn++) {
    const int p = me + turn * ${group}, i = p % ${form.lx}, j = p / ${form.lx} % ${form.lx}, k = p / ${form.lx**2} % ${form.lx};
    if (p < present * ${form.points}) {
${caller.body()}\
    }
  }
</%def>\
${helmholtz.types()}\
${helmholtz.begin("1d", group)}\
${helmholtz.take_elements(elements)}\
  // The first holds a field, and then its flux along x.
  __local real room[3][${elements * points}];
  real fields[${form.fields}][${turns}], geometry[${turns}][7], along_x[${turns}];

  // All loads start together.
<%call expr="each_point()">\
% for f in range(form.fields):
      fields[${f}][turn] = u${f}[p];
% endfor
${helmholtz.find_geometry(f"p / {points}")}\
${helmholtz.load_geometry("geometry[turn]", "p")}\
</%call>\
${helmholtz.stage_matrices(group)}\
% for f in range(form.fields):

%   if f:
  barrier(CLK_LOCAL_MEM_FENCE);
%   endif
<%call expr="each_point()">\
      room[0][p] = fields[${f}][turn];
</%call>\
  barrier(CLK_LOCAL_MEM_FENCE);

  // The derivatives, and from them the fluxes.
<%call expr="each_point()">\
      real r = 0, s = 0, t = 0;
      ${helmholtz.unroll()}
      for (int l = 0; l < ${lx}; l++) {
        r += forward[0][l][i] * room[0][p - i + l];
        s += forward[1][l][j] * room[0][p + (l - j) * ${lx}];
        t += forward[2][l][k] * room[0][p + (l - k) * ${lx * lx}];
      }
      along_x[turn] = ${helmholtz.flux(0, "geometry[turn]", "r", "s", "t")};
      room[1][p] = ${helmholtz.flux(1, "geometry[turn]", "r", "s", "t")};
      room[2][p] = ${helmholtz.flux(2, "geometry[turn]", "r", "s", "t")};
</%call>\
  barrier(CLK_LOCAL_MEM_FENCE);
<%call expr="each_point()">\
      room[0][p] = along_x[turn];
</%call>\
  barrier(CLK_LOCAL_MEM_FENCE);

  // The transposed derivatives of the fluxes.
<%call expr="each_point()">\
      real w = 0;
      ${helmholtz.unroll()}
      for (int l = 0; l < ${lx}; l++)
        w += backward[0][l][i] * room[0][p - i + l] + backward[1][l][j] * room[1][p + (l - j) * ${lx}]
            + backward[2][l][k] * room[2][p + (l - k) * ${lx * lx}];
      out${f}[p] = ${helmholtz.with_mass("w", f"u{f}", "p")};
</%call>\
% endfor
}
