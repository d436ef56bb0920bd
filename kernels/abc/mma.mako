## GEMM on tensor cores with `mma.sync`, loaded through `cp.async` stages. A warp computes warp_m by
## warp_n elements.
##
## The instruction gives a work-item adjacent elements of a row, but in C the elements of a column
## are adjacent. So this computes Cᵀ = Bᵀ Aᵀ: B is the instruction's left operand, and A is its
## right one.
##
## A complex product is computed as one real product. The left operand's 16 rows are the two parts
## of 8 lines. Its steps are those of B and then those of i B, which are multiplied by the two parts
## of A.
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="gemm" file="/abc/shared.mako"/>\
<%namespace name="mma" file="/common/ptx_mma.mako"/>\
<%namespace name="staging" file="/abc/stages.mako"/>\
<%
  a, b = slabs
  is_narrow = element.size < 8
  lines_n = 16 // element.parts  # of an instruction
  tiles_m, tiles_n = warp_m // 8, warp_n // lines_n
  fours = range(step_k // 4)
  sum_type, sum_lanes = "int" if element.a_type == "int8" else element.c_name, 4 if is_narrow else 2

  # The names of an item's registers for one step, each with its line and step.
  if is_narrow:
      registers = {x.name: {f"{line // 16}": (line, 0) for line in range(0, lines, 16)} for x, lines in ((a, warp_m), (b, warp_n))}
  else:
      registers = {
          x.name: {f"{line // 8}_{four}": (line, 4 * four) for line in range(0, lines, 8) for four in fours}
          for x, lines in ((a, warp_m), (b, warp_n))
      }

  def own(slab, is_left):
      """Where this lane starts to read."""
      if not is_narrow:
          return slab.place(f"(own_{slab.extent} + lane / 4)", "(lane % 4)")
      line, step = ("lane / 8 % 2", "lane / 16")[:: 1 if is_left else -1]
      line, step = f"own_{slab.extent} + {line} * 8", f"{step} * {step_k // 2}"
      return slab.place(f"({line})", f"({step})") + f" + lane % 8 * {slab.pitch}"

  pitch = warp_m + 8 // element.parts  # of a patch

  def pair(i, j, half):
      """The results of two adjacent rows."""
      indices = (0, 2, 1, 3) if element.is_complex else (2 * half, 2 * half + 1)
      return f"((number2)({', '.join(f'(real){sums(i, j)[index]}' for index in indices)}))"

  def sums(i, j):
      return [f"c{i}_{j}_{index}" for index in range(4)]
%>\
${gemm.define(2, aligned=True)}
${staging.define()}
% if is_narrow:
${mma.define_loads()}
% elif element.is_complex:
static inline double negated_if(const double x, const int wanted) {
  return as_double(as_uint2(x) ^ (uint2)(0, (uint)wanted << 31));
}
% endif

${shared.kernel(items)}
void gemm_mma(${staging.arguments()}) {
<%call expr="staging.each_tile(8 * pitch)">\
  const int lane = item % 32;
  const int own_m = item / 32 % ${block_m // warp_m} * ${warp_m}, own_n = item / ${32 * block_m // warp_m} * ${warp_n};
  const uint a_from = ${own(a, False)};
  const uint b_from = ${a.bytes} + ${own(b, True)};
% for j in range(tiles_n):
  ${sum_type} ${", ".join(f"{sum} = 0" for i in range(tiles_m) for sum in sums(i, j))};
% endfor
  ${"uint4" if is_narrow else "number"} ${", ".join(f"{name}{set}_{x}" for name in "ab" for set in (0, 1) for x in registers[name])};

<%call expr="staging.run(block_k // step_k)">\
<%def name="fetch(step, set)">\
% for slab in slabs:
%   for register, (line, within) in registers[slab.name].items():
<% place = f"reading + {slab.name}_from + {slab.place(line, step * step_k + within)}" %>\
%     if is_narrow:
    ${slab.name}${set}_${register} = load_matrices${"" if slab.along_k else "_turned"}(local_address(ring) + ${place});
%     else:
    ${slab.name}${set}_${register} = *(__local const number*)(ring + ${place});
%     endif
%   endfor
% endfor
</%def>\
<%def name="multiply(set)">\
% for j in range(tiles_n):
%   for i in range(tiles_m)[:: -1 if j % 2 else 1]:
<%
  if is_narrow:
      left, right = [f"b{set}_{j}.{x}" for x in "xyzw"], [f"a{set}_{i // 2}.{x}" for x in ("xy", "zw")[i % 2]]
  elif element.is_complex:
      terms = ("{}.x", "negated_if({}.y, b_conjugate)", "negated_if({}.y, a_conjugate == b_conjugate)", "negated_if({}.x, a_conjugate)")
      left = [term.format(f"b{set}_{j}_{four}") for four in fours for term in terms]
      right = [f"a{set}_{i}_{four}.{x}" for four in fours for x in "xy"]
  else:
      left = [f"b{set}_{2 * j + half}_{four}" for four in fours for half in (0, 1)]
      right = [f"a{set}_{i}_{four}" for four in fours]
%>\
${mma.multiply(shape, element.a_type, sums(i, j), left, right) if is_narrow else mma.multiply_doubles(shape, sums(i, j), left, right)}\
%   endfor
% endfor
</%def>\
</%call>\
${staging.join_pieces(
    f"{sum_type}{sum_lanes}",
    [sums(i, j)[x : x + sum_lanes] for j in range(tiles_n) for i in range(tiles_m) for x in range(0, 4, sum_lanes)],
)}\

% if aligned:
  const int row = first_m + own_m + lane % 4 * 2, column = first_n + own_n + lane / 4;
  const int rows = m - row, columns = n - column;
  c += ${gemm.start("c")} + column * c_ld + row;
% endif
% for j in range(tiles_n):
%   for half in range(2 // element.parts):
%     if aligned:
%       for i in range(tiles_m):
${gemm.finish(pair(i, j, half), 2, 8 * i, lines_n * j + 8 * half, True, "row", "column")}\
%       endfor
%     else:
<%call expr="staging.finish_patch(warp_m, 8, pitch, 'first_m + own_m', f'first_n + own_n + {lines_n * j + 8 * half} + nth')">\
%       for i in range(tiles_m):
    *(__local number2*)(patch + lane / 4 * ${pitch} + lane % 4 * 2 + ${8 * i}) = ${pair(i, j, half)};
%       endfor
</%call>\
%     endif
%   endfor
% endfor
</%call>\
}
