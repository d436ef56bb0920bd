## GEMM for CPUs, after BLIS. A group is one item. It owns a rectangle of C, packs blocks of A and
## B into its own part of the scratch, and runs a register-blocked micro-kernel over them.
##
## A packed block is a row of panels. A panel holds `lines` rows of op(A) or columns of op(B), one
## step of k after another. The last panel repeats its last line, whose results are never stored.
<%namespace name="shared" file="shared.mako"/>\
<%namespace name="gemm" file="gemm_shared.mako"/>\
<%
  mr = vectors_m * width
  vec = capture(shared.vector, width)
  line = 64 // element.size
  b_steps_ahead = 24  # a block of B outgrows L2, so each panel first comes from far away
  tile = [(i, j) for j in range(nr) for i in range(vectors_m)]
%>\
${shared.types()}
${gemm.updates(width)}
// OpenCL's own prefetch() does nothing on PoCL.
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define PREFETCH(pointer) __builtin_prefetch((const void*)(size_t)(pointer))
#else
#define PREFETCH(pointer)
#endif

<%def name="pack(name, lines)">\
<%
  # Powers of two that add up to `lines`, with where each starts.
  pieces, start = [], 0
  while start < lines:
      size = min(width, 1 << ((lines - start).bit_length() - 1))
      pieces.append((start, size))
      start += size
  at_once = lines if lines % width else width
%>\
__attribute__((noinline))
void ${name}(__global real* restrict to, __global const real* restrict from, const long ld,
            const int along_k, const int count, const int depth) {
  const int whole = count / ${lines} * ${lines};
  int done = depth;
  if (along_k) {
    // Each line is contiguous: transpose blocks in registers.
    done = depth / ${width} * ${width};
    for (int first = 0; first < count; first += ${lines})
      #pragma nounroll
      for (int l = 0; l < ${lines}; l += ${at_once})
        for (int p = 0; p < done; p += ${width}) {
          __global real* panel = to + first * depth + p * ${lines} + l;
          #pragma nounroll
          for (int next = ${at_once}; next < ${2 * at_once}; next++) PREFETCH(from + (first + l + next) * ld + p);
% for start, size in pieces:
%   if start < at_once:
          {
${transpose(size, lines, start)}\
          }
%   endif
% endfor
        }
  } else {
    // Each step of k is contiguous: copy a few steps at a time, to read and write whole cache lines.
    for (int p0 = 0; p0 < depth; p0 += 8)
      for (int first = 0; first < whole; first += ${lines})
        #pragma nounroll
        for (int p = p0; p < min(p0 + 8, depth); p++) {
          __global const real* source = from + p * ld + first;
          __global real* panel = to + first * depth + p * ${lines};
% for start in range(0, lines, line):
          PREFETCH(source + 8 * ld + ${start});
% endfor
% for start, size in pieces:
          ${shared.store(size, capture(shared.load, size, f"source + {start}"), f"panel + {start}")};
% endfor
        }
  }
  // What is left: the last steps of every panel, or every step of the last panel.
  const long line_stride = along_k ? ld : 1, step_stride = along_k ? 1 : ld;
  for (int first = along_k ? 0 : whole; first < count; first += ${lines})
    for (int p = along_k ? done : 0; p < depth; p++)
      #pragma nounroll
      for (int l = 0; l < ${lines}; l++)
        to[first * depth + p * ${lines} + l] = from[min(first + l, count - 1) * line_stride + p * step_stride];
}
</%def>\
##
## Turns `size` lines by `width` steps. Each round parts even lanes from odd ones.
<%def name="transpose(size, lines, start)">\
<% rounds = size.bit_length() - 1 %>\
% for l in range(size):
          const ${vec} t0_${l} = ${shared.load(width, f"from + min(first + l + {start + l}, count - 1) * ld + p")};
% endfor
% for r in range(rounds):
%   for l in range(size):
<% half, pair = ("even", l) if l < size // 2 else ("odd", l - size // 2) %>\
          const ${vec} t${r + 1}_${l} = (${vec})(t${r}_${2 * pair}.${half}, t${r}_${2 * pair + 1}.${half});
%   endfor
% endfor
% for p in range(width):
<%
  # Lane `place` of the block's row-major order, with its bits rotated once a round.
  per_line = width // size
  lanes = "".join(f"{l * per_line + p // size:x}" for l in range(size))
  value = f"t{rounds}_{p % size}" + (f".s{lanes}" if size < width else "")
%>\
          ${shared.store(size, value, f"panel + {p * lines + start}")};
% endfor
</%def>\
##
<%def name="step(u)">\
% for i in range(vectors_m):
      const ${vec} a${i} = ${shared.load(width, f"a + {u * mr + i * width}")};
% endfor
% for panel, lines, steps_ahead in (("a", mr, prefetch_steps), ("b", nr, b_steps_ahead)):
%   for place in range(u * lines, (u + 1) * lines):
%     if prefetch_steps and place % line == 0:
      PREFETCH(${panel} + ${steps_ahead * lines + place});
%     endif
%   endfor
% endfor
% for i, j in tile:
      c${i}_${j} += a${i} * b[${u * nr + j}];
% endfor
</%def>\
${pack("pack_a", mr)}
${pack("pack_b", nr)}
// One panel of A times one of B, into the first `rows` by `columns` of a ${mr} by ${nr} tile of C.
__attribute__((noinline))
void micro_kernel(__global const real* restrict a, __global const real* restrict b, const int depth,
                  __global real* restrict c, const long c_ld, const int rows, const int columns,
                  const real alpha, const real beta) {
% for i, j in tile:
  ${vec} c${i}_${j} = 0;
% endfor
% if prefetch_c:
  #pragma nounroll
  for (int j = 0; j < columns; j++) {
%   for row in [*range(0, mr, line), mr - 1]:
    PREFETCH(c + j * c_ld + ${row});
%   endfor
  }
% endif
  int left = depth;
% for steps in sorted({unroll, 1}, reverse=True):
  #pragma nounroll
  for (; left >= ${steps}; left -= ${steps}, a += ${steps * mr}, b += ${steps * nr}) {
%   for u in range(steps):
    {
${step(u)}\
    }
%   endfor
  }
% endfor

  if (rows == ${mr} && columns == ${nr}) {
% for i, j in tile:
    update${width}(c + ${j} * c_ld + ${i * width}, c${i}_${j}, alpha, beta);
% endfor
    return;
  }
  real edge[${nr * mr}];
% for i, j in tile:
  ${shared.store(width, f"c{i}_{j}", f"edge + {j * mr + i * width}")};
% endfor
  for (int j = 0; j < columns; j++) {
    int i = 0;
    #pragma nounroll
    for (; i + ${width} <= rows; i += ${width})
      update${width}(c + j * c_ld + i, ${shared.load(width, f"edge + j * {mr} + i")}, alpha, beta);
    #pragma nounroll
    for (; i < rows; i++) update1(c + j * c_ld + i, edge[j * ${mr} + i], alpha, beta);
  }
}

int ceil_div(const int x, const int y) { return (x + y - 1) / y; }

// The multiple of `step`, at most `limit`, that cuts `extent` into the fewest and most even blocks.
int even_block(const int extent, const int limit, const int step) {
  return ceil_div(ceil_div(extent, max(ceil_div(extent, limit), 1)), step) * step;
}

__kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void gemm_packed(${gemm.arguments()},
    const int a_along_k, const int b_along_k, const int mc, const int nc, const int kc,
    __global real* restrict scratch, const long a_room, const long b_room) {
  // Lay the groups over C so that the busiest has the least to multiply and to pack.
  const int groups = get_num_groups(0), group = get_group_id(0);
  const int panels_m = ceil_div(m, ${mr}), panels_n = ceil_div(n, ${nr});
  int groups_m = 1;
  long least = LONG_MAX;
  for (int down = 1; down <= groups; down++) {
    const long rows = ceil_div(panels_m, down) * ${mr}, columns = ceil_div(panels_n, groups / down) * ${nr};
    const long cost = rows * columns + ${2 * width} * (rows + columns);
    if (cost < least) { least = cost; groups_m = down; }
  }
  const int groups_n = groups / groups_m;
  const long place_m = group % groups_m, place_n = group / groups_m;
  if (place_n >= groups_n) return;
  const int m_begin = place_m * panels_m / groups_m * ${mr};
  const int n_begin = place_n * panels_n / groups_n * ${nr};
  const int m_end = min(m, (int)((place_m + 1) * panels_m / groups_m * ${mr}));
  const int n_end = min(n, (int)((place_n + 1) * panels_n / groups_n * ${nr}));
  if (m_begin >= m_end || n_begin >= n_end) return;

  __global real* packed_a = scratch + group * (a_room + b_room);
  __global real* packed_b = packed_a + a_room;
  const int block_m = even_block(m_end - m_begin, mc, ${mr});
  const int block_n = even_block(n_end - n_begin, nc, ${nr});
  const int block_k = even_block(k, kc, 16);
  for (int jc = n_begin; jc < n_end; jc += block_n) {
    const int columns = min(block_n, n_end - jc);
    int pc = 0;
    do {  // at least once, so that k = 0 still scales C
      const int depth = min(block_k, k - pc);
      pack_b(packed_b, b + b_offset + (b_along_k ? jc * b_ld + pc : pc * b_ld + jc), b_ld, b_along_k, columns, depth);
      for (int ic = m_begin; ic < m_end; ic += block_m) {
        const int rows = min(block_m, m_end - ic);
        pack_a(packed_a, a + a_offset + (a_along_k ? ic * a_ld + pc : pc * a_ld + ic), a_ld, a_along_k, rows, depth);
        for (int j = 0; j < columns; j += ${nr})
          for (int i = 0; i < rows; i += ${mr})
            micro_kernel(packed_a + i * depth, packed_b + j * depth, depth,
                         c + c_offset + (jc + j) * c_ld + ic + i, c_ld,
                         min(${mr}, rows - i), min(${nr}, columns - j), alpha, pc == 0 ? beta : 1);
      }
      pc += block_k;
    } while (pc < k);
  }
}
