## GEMM for a batch of tiny matrices, `count` of them to a work-group. The work-group copies their A
## and B into local memory, with adjacent work-items on adjacent elements. Each work-item then
## computes item_m by item_n results of one matrix at a time, which are spread evenly over it. Rows
## and columns past the edge repeat the last one, and are never stored.
##
## Matrices that follow each other with no gap are copied as one run of aligned vectors, whatever
## their size. In local memory a matrix keeps its layout, with padding where work-items would
## otherwise read the same bank: a vector after a round size, or without vectors up to an odd size.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>\
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="gemm" file="/abc/shared.mako"/>\
<%namespace name="ptx" file="/common/ptx.mako"/>\
<%namespace name="copies" file="/common/ptx_cp_async.mako"/>\
${gemm.define(width, aligned=True)}
% if is_async:
${ptx.define()}
% endif
${gemm.define_copies(sorted({1, width}), is_async)}\
// A division by a small number, as one multiplication.
static inline uint reciprocal(const int divisor) { return 0x80000000u / MAX(divisor, 1) + 1; }
static inline int quotient(const int dividend, const uint inverse) { return mul_hi(2 * (uint)dividend, inverse); }

## Other compilers warn that they cannot unroll a loop that calls a built-in function.
<%def name="unrolled(count)" buffered="True">#pragma ${f"unroll {count}" if is_async else "nounroll"}</%def>\
${shared.kernel(items)}
void gemm_tiny(${gemm.arguments()},
    const int a_along_k, const int b_along_k, const int batch, const int count) {
  __local number room[${room}] __attribute__((aligned(16)));
${gemm.take_part("a_along_k", "b_along_k")}\
  const long first = (long)get_group_id(0) * count;
  const int item = get_local_id(0), matrices = MIN(count, batch - first);
% for x, lines, start in (("a", "m", 0), ("b", "n", f"(count * a_size / {width} + 2) * {width}")):
  const long ${x}_start = ${gemm.start(x, "first")};
  const int ${x}_rows = ${x}_along_k ? k : ${lines}, ${x}_all = ${lines} * k, ${x}_skew = ${x}_start % ${width};
  const int ${x}_pad = ${x}_along_k && k % 8 == 0 ? ${width} : 0, ${x}_gap = ${x}_all % 16 == 0 ? ${width} : 0;
  const bool ${x}_is_dense = ${x}_ld == ${x}_rows && ${x}_stride == ${x}_all && !(${x}_skew && (${x}_pad || ${x}_gap));
  const int ${x}_pitch = ${x}_is_dense ? ${x}_rows + ${x}_pad : ${x}_rows | ${x}_along_k;
  const int ${x}_columns = ${x}_along_k ? ${lines} : k;
  const int ${x}_size = ${x}_is_dense ? ${x}_pitch * ${x}_columns + ${x}_gap : ${x}_pitch * ${x}_columns | 1;
  const int ${x}_line = ${x}_along_k ? ${x}_pitch : 1, ${x}_step = ${x}_along_k ? 1 : ${x}_pitch;
  __local number* const ${x}_room = room + ${start} + ${x}_skew;
  {
    const uint by_rows = reciprocal(${x}_rows), by_all = reciprocal(${x}_all);
    const int end = matrices * ${x}_all;
    ${x} += ${x}_start;
    if (${x}_is_dense) {
      ${unrolled(2)}
      for (int index = item * ${width} - ${x}_skew; index < end; index += ${items * width}) {
        __local number* to = ${x}_room + index + quotient(index, by_rows) * ${x}_pad + quotient(index, by_all) * ${x}_gap;
        if (index >= 0 && index + ${width} <= end) copy${width}${arithmetic.of(x)}(to, ${x} + index, 1, 1);
        else for (int lane = 0; lane < ${width}; lane++) copy1${arithmetic.of(x)}(to + lane, ${x} + index + lane, index + lane >= 0 && index + lane < end, 1);
      }
    } else {
      ${unrolled(4)}
      for (int index = item; index < end; index += ${items}) {
        const int matrix = quotient(index, by_all), within = index - matrix * ${x}_all;
        const int column = quotient(within, by_rows), row = within - column * ${x}_rows;
        copy1${arithmetic.of(x)}(${x}_room + matrix * ${x}_size + column * ${x}_pitch + row, ${x} + matrix * ${x}_stride + column * ${x}_ld + row, 1, 1);
      }
    }
  }
% endfor
  const int down = (m + ${item_m - 1}) / ${item_m}, across = (n + ${item_n - 1}) / ${item_n};
  const uint by_down = reciprocal(down), by_across = reciprocal(across);
% if is_async:
  ${copies.commit()}
  ${copies.wait(0)}
% endif
  barrier(CLK_LOCAL_MEM_FENCE);

  #pragma nounroll
  for (int seat = item; seat < matrices * down * across; seat += ${items}) {
    const int columns = quotient(seat, by_down), row = seat - columns * down;
    const int matrix = quotient(columns, by_across), column = columns - matrix * across;
% for i in range(item_m):
    __local const number* a${i} = a_room + matrix * a_size + MIN(row + ${i} * down, m - 1) * a_line;
% endfor
% for j in range(item_n):
    __local const number* b${j} = b_room + matrix * b_size + MIN(column + ${j} * across, n - 1) * b_line;
    number ${", ".join(f"c{i}_{j} = 0" for i in range(item_m))};
% endfor
<%call expr="shared.unrolled('k', 4)">\
% for i in range(item_m):
      const number from_a${i} = conjugated1(a${i}[p * a_step], a_conjugate);
% endfor
% for j in range(item_n):
      const number from_b${j} = conjugated1(b${j}[p * b_step], b_conjugate);
%   for i in range(item_m):
      c${i}_${j} = add_times1(c${i}_${j}, from_a${i}, from_b${j});
%   endfor
% endfor
</%call>\
    __global written* own_c = c + ${gemm.start("c", "(first + matrix)")} + column * c_ld + row;
% for j in range(item_n):
%   for i in range(item_m):
    if (row + ${i} * down < m && column + ${j} * across < n)
      ${gemm.update(1, f"own_c + {j} * across * c_ld + {i} * down", f"c{i}_{j}", f"row + {i} * down", f"column + {j} * across", "(first + matrix)")};
%   endfor
% endfor
  }
}
