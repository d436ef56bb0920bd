## GEMM for CPUs, following BLIS. A work-group is one work-item, which computes a rectangle of C. It
## packs blocks of A and B into its own part of the scratch buffer, and runs a micro-kernel over
## them. The template that uses this defines `pack_a`, `pack_b` and `micro_kernel`.
##
## With `in_scratch`, the sums of a band of C are kept in the scratch buffer, tile after tile, and
## each tile is written to C once. Otherwise the micro-kernel adds to C itself, which gets its
## epilogue panel by panel, while the last results are still in the cache.
##
## If C is a `triangle`, the rectangles have equal shares of it, and tiles outside it are skipped.
<%namespace name="shared" file="/common/shared.mako"/>
<%namespace name="gemm" file="/abc/shared.mako"/>

<%def name="each_result(first_row, end_row, first_column, end_column)">\
    for (int column = ${first_column}; column < ${end_column}; column++) {
      int row = ${first_row};
% for w in sorted({width, 1}, reverse=True):
      #pragma nounroll
      for (; row + ${w} <= ${end_row}; row += ${w}) ${caller.body(w, "own_c + column * c_ld + row")};
% endfor
    }
</%def>

## A block along k is a multiple of `step_k`, and a packed line of it takes `packed_depth` numbers.
## With `reports`, the packing functions return `of_a` and `of_b`, for the micro-kernel's
## `more_arguments`. The statements `before` and `after` surround the loops. With `from_integers`, the
## sums in the scratch buffer are ints, although `number` is float.
<%def name="define(name, step_k=16, packed_depth='depth', reports=False, more_arguments='', before='', after='', from_integers=False)">\
<% mr = vectors_m * width %>\
int ceil_div(const int x, const int y) { return (x + y - 1) / y; }

// The multiple of `step`, at most `limit`, that cuts `extent` into the fewest and most even blocks.
int even_block(const int extent, const int limit, const int step) {
  return ceil_div(ceil_div(extent, MAX(ceil_div(extent, limit), 1)), step) * step;
}

// Lays the groups over the batch, down C and across it, so that the busiest has the least to
// multiply and to pack.
int3 best_grid(const int groups, const int batch, const int panels_m, const int panels_n) {
  int3 best = 1;
  float least = INFINITY;
  for (int teams = MIN(batch, groups); teams > 0; teams--)
    for (int down = 1; down <= groups / teams; down++) {
      const int across = groups / teams / down;
      const float rows = ceil_div(panels_m, down) * ${mr}, columns = ceil_div(panels_n, across) * ${nr};
      const float cost = ceil_div(batch, teams) * (rows * columns + ${2 * width} * (rows + columns));
      if (cost < least) least = cost, best = (int3)(down, across, teams);
    }
  return best;
}

% if triangle:
#define IS_OUTSIDE(i, rows, j, columns) (is_upper ? (i) >= (j) + (columns) : (i) + (rows) <= (j))

// Cuts a lower trapezoid with so many rows and columns, so that `share` of its area is above the cut.
float rows_above(const float share, const float rows, const float columns) {
  const float corner = columns * columns / 2, area = share * (rows * columns - corner);
  return area <= corner ? sqrt(2 * area) : area / columns + columns / 2;
}

// The nearest multiple of `step` from `first` to `end`. The first and the last cut are at those two.
int cut(const int index, const int count, const float at, const int step, const int first, const int end) {
  return index == 0 ? first : index == count ? end : MAX(MIN((int)(at / step + 0.5f) * step, end), first);
}

int first_column(const int index, const int count, const int n, const int is_upper) {
  const float shorter = rows_above((float)(is_upper ? index : count - index) / count, n, n);
  return cut(index, count, is_upper ? shorter : n - shorter, ${nr}, 0, n);
}

int first_row(const int index, const int count, const int n, const int left, const int right, const int is_upper) {
  const float rows = rows_above((float)(is_upper ? count - index : index) / count, is_upper ? right : n - left, right - left);
  return is_upper ? cut(index, count, right - rows, ${mr}, 0, right) : cut(index, count, left + rows, ${mr}, left / ${mr} * ${mr}, n);
}

% endif
${shared.kernel(1)}
void ${name}(${gemm.arguments()},
    const int a_along_k, const int b_along_k, const int batch,
    const int mc, const int nc, const int kc, const int band,
    __global number* restrict scratch, const long a_room, const long b_room, const long c_room) {
${gemm.take_part("a_along_k", "b_along_k")}\
  const int group = get_group_id(0), panels_m = ceil_div(m, ${mr}), panels_n = ceil_div(n, ${nr});
  const int3 grid = best_grid(get_num_groups(0), batch, panels_m, panels_n);
  const long place_m = group % grid.x, place_n = group / grid.x % grid.y, team = group / grid.x / grid.y;
% if triangle:
  const int n_begin = first_column(place_n, grid.y, n, is_upper), n_end = first_column(place_n + 1, grid.y, n, is_upper);
  const int m_begin = first_row(place_m, grid.x, n, n_begin, n_end, is_upper);
  const int m_end = first_row(place_m + 1, grid.x, n, n_begin, n_end, is_upper);
% else:
  const int m_begin = place_m * panels_m / grid.x * ${mr};
  const int n_begin = place_n * panels_n / grid.y * ${nr};
  const int m_end = MIN(m, (int)((place_m + 1) * panels_m / grid.x * ${mr}));
  const int n_end = MIN(n, (int)((place_n + 1) * panels_n / grid.y * ${nr}));
% endif
  if (team >= grid.z || m_begin >= m_end || n_begin >= n_end) return;

  __global number* packed_a = scratch + (get_group_id(2) * get_num_groups(0) + group) * (a_room + b_room + c_room);
  __global number* packed_b = packed_a + a_room;
  // With one block along k, each tile is complete at once, so there is no need for bands.
  const int block_c = even_block(m_end - m_begin, k <= kc ? m_end - m_begin + ${mr} : band, ${mr});
  const int block_m = even_block(block_c, mc, ${mr});
  const int block_n = even_block(n_end - n_begin, nc, ${nr});
  const int block_k = even_block(k, kc, ${step_k});
${before}\
  for (long matrix = team * batch / grid.z; matrix < (team + 1) * batch / grid.z; matrix++)
  for (int jc = n_begin; jc < n_end; jc += block_n)
  for (int top = m_begin; top < m_end; top += block_c) {
    const int columns = MIN(block_n, n_end - jc), height = MIN(block_c, m_end - top);
    __global const stored* own_a = a + ${gemm.start("a", "matrix")} + top * (a_along_k ? a_ld : 1);
    __global const stored* own_b = b + ${gemm.start("b", "matrix")} + jc * (b_along_k ? b_ld : 1);
    __global written* own_c = c + ${gemm.start("c", "matrix")} + jc * c_ld + top;
    const number one = ${"(number)(1, 0)" if element.is_complex else 1}, first_beta = ${0 if in_scratch else "beta"};
    int pc = 0;
    do {  // at least once, so that k = 0 still scales C
      const int depth = MIN(block_k, k - pc);
      ${"const int of_b = " * reports}pack_b(packed_b, own_b + pc * (b_along_k ? 1 : b_ld), b_ld, b_along_k, b_conjugate, columns, depth);
      for (int ic = 0; ic < height; ic += block_m) {
        const int rows = MIN(block_m, height - ic);
% if triangle:
        if (IS_OUTSIDE(top + ic, rows, jc, columns)) continue;
% endif
        ${"const int of_a = " * reports}pack_a(packed_a, own_a + (a_along_k ? ic * a_ld + pc : pc * a_ld + ic), a_ld, a_along_k, a_conjugate, rows, depth);
        for (int j = 0; j < columns; j += ${nr}) {
          for (int i = 0; i < rows; i += ${mr}) {
% if triangle:
            if (IS_OUTSIDE(top + ic + i, ${mr}, jc + j, ${nr})) continue;
% endif
            const int tile_rows = MIN(${mr}, rows - i), tile_columns = MIN(${nr}, columns - j);
% if in_scratch:
            __global number* sums = packed_b + b_room + (k <= kc ? 0 : j * block_c + (ic + i) * ${nr});
%   if prefetch_c:
            if (pc + block_k >= k)
              for (int column = 0; column < tile_columns; column++) {
%     for row in [*range(0, mr, 64 // element.output_size), mr - 1]:
                PREFETCH(own_c + (j + column) * c_ld + ic + i + ${row});
%     endfor
              }
%   endif
% endif
            micro_kernel(packed_a + i * ${packed_depth} * ${element.parts}, packed_b + j * ${packed_depth}, depth,
                         ${f"sums, {mr}" if in_scratch else "own_c + j * c_ld + ic + i, c_ld"},
                         tile_rows, tile_columns, alpha, pc == 0 ? first_beta : one${more_arguments});
% if in_scratch:
            if (pc + block_k < k) continue;
<%call expr="each_result('ic + i', 'ic + i + tile_rows', 'j', 'j + tile_columns')" args="w, place">\
<%
  sum = f"get{w}(sums + (column - j) * {mr} + row - ic - i)"
  if from_integers:
      sum = f"CONVERT_VECTOR(float, {w}, as_int{w}({sum}))" if w > 1 else f"(float)as_int({sum})"
%>\
${gemm.update(w, place, sum, "top + row", "jc + column", "matrix")}\
</%call>\
% endif
          }
% if epilogue and not in_scratch:
          if (pc + block_k < k) continue;
<%call expr="each_result('ic', 'ic + rows', 'j', f'MIN(j + {nr}, columns)')" args="w, place">\
store${w}(${gemm.ended(w, f"reload{w}({place})", "top + row", "jc + column", "matrix")}, ${place})\
</%call>\
% endif
        }
      }
      pc += block_k;
    } while (pc < k);
  }
${after}\
}
</%def>
