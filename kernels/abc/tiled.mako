## GEMM for GPUs, in portable OpenCL C 1.2. A work-group computes a block_m by block_n tile of C,
## moving along k. While it multiplies one slab of A and B from local memory, the next is loaded
## from global memory into registers. With several slices, each multiplies its own steps of every
## slab, so that a small tile can keep many work-items busy.
##
## A *line* is a row of op(A) or a column of op(B). A *step* is an index along k. A *slab* is the
## lines of a tile by block_k steps. Lines past the edge repeat the last one and are never stored,
## and the leftover steps come first, so the main loop has no bounds checks. Every size is a power
## of two.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>\
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="gemm" file="/abc/shared.mako"/>\
<%namespace name="triangular" file="/abc/triangle.mako"/>\
<%
  items_m, items_n = block_m // item_m, block_n // item_n
  slice_items, slice_steps = items_m * items_n, block_k // slices
  items = slice_items * slices
  fetch_width = load_width if aligned else 1
  read, fetched = f"number{read_width}", f"number{fetch_width}"
  chunks_m = item_m // read_width
  tile = [(i, j) for j in range(item_n) for i in range(chunks_m)]

  def operand(name, extent, block, along_k):
      """How the group's items share the fetch of one slab, neighbours reading neighbours."""
      per_run = (block_k if along_k else block) // fetch_width
      own = (f"item % {per_run} * {fetch_width}", f"item / {per_run}")
      shifts = [
          (first % per_run * fetch_width, first // per_run)
          for first in range(0, block * block_k // fetch_width, items)
      ]
      order = -1 if along_k else 1
      return dict(
          name=name, extent=extent, block=block, along_k=along_k,
          own=own[::order], shifts=[shift[::order] for shift in shifts],  # both as (line, step)
          line_stride=f"{name}_ld" if along_k else "1", step_stride="1" if along_k else f"{name}_ld",
      )

  a, b = operand("a", "m", block_m, a_along_k), operand("b", "n", block_n, b_along_k)

  def place(x, step):
      """Where a step starts in a slab. Padding every fourth puts a line's steps in other banks."""
      gap = padding if x["along_k"] else 0
      return step * x["block"] + step // 4 * gap if isinstance(step, int) else f"{step} * {x['block']} + {step} / 4 * {gap}"

  buffer_size = place(a, block_k) + place(b, block_k)
%>\
${gemm.define(fetch_width, read_width, aligned=True)}
##
<%def name="cursors(name, extent, along_k, own, shifts, line_stride, step_stride, **_)">\
  const int ${name}_line = ${own[0]}, ${name}_step = ${own[1]};
% for line in sorted({line for line, _ in shifts}):
  __global const stored* ${name}_at${line} = ${name} + ${gemm.start(name)} + ${name}_step * ${step_stride}
      + min(first_${extent} + ${name}_line + ${line}, ${extent} - ${1 if along_k else fetch_width}) * ${line_stride};
% endfor
  ${fetched} ${name}_next[${len(shifts)}];
</%def>\
##
<%def name="fetch(steps, name, shifts, step_stride, **_)">\
% for index, (line, step) in enumerate(shifts):
<% value = f"load{fetch_width}{arithmetic.of(name)}({name}_at{line} + {step} * {step_stride})" %>\
    ${name}_next[${index}] = ${value if steps == block_k else f"{name}_step + {step} < {steps} ? {value} : ({fetched})(0)"};
% endfor
% for line in sorted({line for line, _ in shifts}):
    ${name}_at${line} += ${steps} * ${step_stride};
% endfor
</%def>\
##
<%def name="stash(x)">\
<% name = x["name"] %>\
% for index, (line, step) in enumerate(x["shifts"]):
<% to = f"{name}_slab + {place(x, f'({name}_step + {step})')} + {name}_line + {line}" %>\
    ${name}_next[${index}] = conjugated${fetch_width}(${name}_next[${index}], ${name}_conjugate);
%   if x["along_k"]:
%     for lane in range(fetch_width):
    (${to})[${place(x, lane)}] = ${arithmetic.lane(f"{name}_next[{index}]", fetch_width, lane)};
%     endfor
%   else:
    *(__local ${fetched}*)(${to}) = ${name}_next[${index}];
%   endif
% endfor
</%def>\
##
<%def name="multiply(step)">\
% for i in range(chunks_m):
        const ${read} a${i} = *(__local const ${read}*)(a_from + ${place(a, step) + i * items_m * read_width});
% endfor
% for j in range(item_n // read_width):
        const ${read} b${j} = *(__local const ${read}*)(b_from + ${place(b, step) + j * items_n * read_width});
% endfor
% for i, j in tile:
        c${i}_${j} = add_times${read_width}(c${i}_${j}, a${i}, ${arithmetic.lane(f"b{j // read_width}", read_width, j % read_width)});
% endfor
</%def>\

${shared.kernel(items)}
void gemm_tiled(${gemm.arguments()}) {
  __local number room[${max(buffers * buffer_size, block_m * block_n * (slices > 1))}] __attribute__((aligned(32)));

${gemm.take_part(a_along_k, b_along_k)}\
${triangular.tile_corner()}\
${triangular.skip_zeros(a_along_k, b_along_k)}\
  const int item = get_local_id(0);

  const int slice = ${f"item / {slice_items}" if slices > 1 else 0}, seat = item - slice * ${slice_items};
${gemm.seat("seat", items_n, lanes_m, read_width)}\

${cursors(**a)}\
${cursors(**b)}\
% for j in range(item_n):
  ${read} ${", ".join(f"c{i}_{j} = 0" for i in range(chunks_m))};
% endfor

  {
    const int odd_steps = k > 0 ? (k - 1) % ${block_k} + 1 : 0;
${fetch("odd_steps", **a)}\
${fetch("odd_steps", **b)}\
  }
  int buffer = 0;
  for (int left = k; left > 0; left -= ${block_k}) {
    __local number* a_slab = room + buffer;
    __local number* b_slab = a_slab + ${place(a, block_k)};
${stash(a)}\
${stash(b)}\
    barrier(CLK_LOCAL_MEM_FENCE);
    if (left > ${block_k}) {
${fetch(block_k, **a)}\
${fetch(block_k, **b)}\
    }
    __local const number* a_from = a_slab + slice * ${place(a, slice_steps)} + own_m;
    __local const number* b_from = b_slab + slice * ${place(b, slice_steps)} + own_n;
    #pragma unroll ${unroll // 4}
    for (int quad = 0; quad < ${slice_steps // 4}; quad++, a_from += ${place(a, 4)}, b_from += ${place(b, 4)}) {
% for step in range(4):
      {
${multiply(step)}\
      }
% endfor
    }
% if buffers == 2:
    buffer ^= ${buffer_size};
% else:
    barrier(CLK_LOCAL_MEM_FENCE);
% endif
  }

% if slices > 1:
  // The other slices hand their sums to the first, in a fixed order.
  __local ${read}* sums = (__local ${read}*)room + seat;
  for (int giver = 1; giver < ${slices}; giver++) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (slice == giver) {
%   for index, (i, j) in enumerate(tile):
      sums[${index * slice_items}] = c${i}_${j};
%   endfor
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (slice == 0) {
%   for index, (i, j) in enumerate(tile):
      c${i}_${j} += sums[${index * slice_items}];
%   endfor
    }
  }
% endif
${gemm.finish_seat(tile, items_m, items_n, read_width, aligned, "slice ? 0 : m - first_m - own_m")}\
}
