## GEMM for GPUs, in portable OpenCL C 1.2. A group owns a block_m by block_n tile of C and walks
## along k. While it multiplies one slab of A and B from local memory, the next is on its way from
## global memory into registers.
##
## A *line* is a row of op(A) or a column of op(B); a *step* is an index along k. Lines past the
## edge repeat the last one and are never stored, and the odd steps come first, so the main loop
## has no guards. Every size is a power of two.
<%namespace name="shared" file="shared.mako"/>\
<%namespace name="gemm" file="gemm_shared.mako"/>\
<%
  items_m, items_n = block_m // item_m, block_n // item_n
  items = items_m * items_n
  fetch_width = load_width if aligned else 1
  read, fetched = capture(shared.vector, read_width), capture(shared.vector, fetch_width)
  chunks_m = item_m // read_width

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
          name=name, extent=extent, along_k=along_k, pitch=block + pad * max(read_width, load_width),
          own=own[::order], shifts=[shift[::order] for shift in shifts],  # both as (line, step)
          line_stride=f"{name}_ld" if along_k else "1", step_stride="1" if along_k else f"{name}_ld",
      )

  a, b = operand("a", "m", block_m, a_along_k), operand("b", "n", block_n, b_along_k)
%>\
${shared.types()}
${gemm.updates()}
##
<%def name="cursors(name, extent, along_k, own, shifts, line_stride, step_stride, **_)">\
  const int ${name}_line = ${own[0]}, ${name}_step = ${own[1]};
% for line in sorted({line for line, _ in shifts}):
  __global const real* ${name}_at${line} = ${name} + ${name}_offset + ${name}_step * ${step_stride}
      + min(first_${extent} + ${name}_line + ${line}, ${extent} - ${1 if along_k else fetch_width}) * ${line_stride};
% endfor
  ${fetched} ${name}_next[${len(shifts)}];
</%def>\
##
<%def name="fetch(steps, name, shifts, step_stride, **_)">\
% for index, (line, step) in enumerate(shifts):
<% value = f"*(__global const {fetched}*)({name}_at{line} + {step} * {step_stride})" %>\
    ${name}_next[${index}] = ${value if steps == block_k else f"{name}_step + {step} < {steps} ? {value} : ({fetched})(0)"};
% endfor
% for line in sorted({line for line, _ in shifts}):
    ${name}_at${line} += ${steps} * ${step_stride};
% endfor
</%def>\
##
<%def name="stash(name, along_k, shifts, pitch, **_)">\
% for index, (line, step) in enumerate(shifts):
<% place = f"{name}_slab + (slab + {name}_step + {step}) * {pitch} + {name}_line + {line}" %>\
%   if along_k:
%     for lane in range(fetch_width):
    (${place})[${lane * pitch}] = ${shared.lane(f"{name}_next[{index}]", lane, fetch_width)};
%     endfor
%   else:
    *(__local ${fetched}*)(${place}) = ${name}_next[${index}];
%   endif
% endfor
</%def>\

__kernel __attribute__((reqd_work_group_size(${items}, 1, 1)))
void gemm_tiled(${gemm.arguments()}) {
% for x in (a, b):
  __local real ${x["name"]}_slab[${buffers * block_k * x["pitch"]}] __attribute__((aligned(32)));
% endfor

  // Groups sweep C in bands of ${band} columns of tiles, so that those in flight share their slabs.
  const int tiles_m = (m + ${block_m - 1}) / ${block_m}, tiles_n = (n + ${block_n - 1}) / ${block_n};
  const int group = get_group_id(0), item = get_local_id(0);
  const int band_start = group / (tiles_m * ${band}) * ${band}, in_band = group - band_start * tiles_m;
  const int band_width = min(${band}, tiles_n - band_start);
  const int first_m = in_band / band_width * ${block_m};
  const int first_n = (band_start + in_band % band_width) * ${block_n};

  // Items that run in step cover a compact patch, ${lanes_m} of them down, and so read few words.
  const int own_m = (item % ${lanes_m} + item / ${lanes_m * items_n} * ${lanes_m}) * ${read_width};
  const int own_n = item / ${lanes_m} % ${items_n} * ${read_width};

${cursors(**a)}\
${cursors(**b)}\
% for j in range(item_n):
  ${read} ${", ".join(f"c{i}_{j} = 0" for i in range(chunks_m))};
% endfor

  int slab = 0;  // the first step of the buffer in use
  {
    const int odd_steps = k > 0 ? (k - 1) % ${block_k} + 1 : 0;
${fetch("odd_steps", **a)}\
${fetch("odd_steps", **b)}\
  }
  for (int left = k; left > 0; left -= ${block_k}) {
${stash(**a)}\
${stash(**b)}\
    barrier(CLK_LOCAL_MEM_FENCE);
    if (left > ${block_k}) {
${fetch(block_k, **a)}\
${fetch(block_k, **b)}\
    }
    #pragma unroll ${min(unroll, block_k)}
    for (int step = 0; step < ${block_k}; step++) {
      __local const real* a_step = a_slab + (slab + step) * ${a["pitch"]} + own_m;
      __local const real* b_step = b_slab + (slab + step) * ${b["pitch"]} + own_n;
% for i in range(chunks_m):
      const ${read} a${i} = *(__local const ${read}*)(a_step + ${i * items_m * read_width});
% endfor
% for j in range(item_n // read_width):
      const ${read} b${j} = *(__local const ${read}*)(b_step + ${j * items_n * read_width});
% endfor
% for j in range(item_n):
%   for i in range(chunks_m):
      c${i}_${j} += a${i} * ${shared.lane(f"b{j // read_width}", j % read_width, read_width)};
%   endfor
% endfor
    }
% if buffers == 2:
    slab ^= ${block_k};
% else:
    barrier(CLK_LOCAL_MEM_FENCE);
% endif
  }

  const int rows = m - first_m - own_m, columns = n - first_n - own_n;
  c += c_offset + (first_n + own_n) * c_ld + first_m + own_m;
% for j in range(item_n):
<% column = j // read_width * items_n * read_width + j % read_width %>\
%   for i in range(chunks_m):
<% row = i * items_m * read_width %>\
%     if aligned:
  if (${row} < rows && ${column} < columns) {
    __global ${read}* to = (__global ${read}*)(c + ${column} * c_ld + ${row});
    *to = beta != 0 ? alpha * c${i}_${j} + beta * *to : alpha * c${i}_${j};
  }
%     else:
%       for lane in range(read_width):
  if (${row + lane} < rows && ${column} < columns)
    update1(c + ${column} * c_ld + ${row + lane}, ${shared.lane(f"c{i}_{j}", lane, read_width)}, alpha, beta);
%       endfor
%     endif
%   endfor
% endfor
}
