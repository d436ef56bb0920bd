## GEMM on tensor cores when m or n is small, in half, bfloat16 and int8. Reading the long operand is
## all that takes time, so it goes straight from global memory into the registers of `mma.sync`.
##
## A work-group computes `lines` lines of the long operand, x, by `few` lines of the short one, s.
## Its warps take runs of k in turn, and add their sums in order at the end. The order of the steps
## within an instruction does not matter if both operands have the same one. So each lane takes 16
## adjacent bytes of k, and gives the first 8 to one instruction and the others to the next.
##
## If x is contiguous across k, a lane reads adjacent lines at each of its steps, and transposes them
## in registers. Lines past the edge repeat the last ones, and are never stored.
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="storage" file="/common/storage.mako"/>\
<%namespace name="gemm" file="/abc/shared.mako"/>\
<%namespace name="ptx" file="/common/ptx.mako"/>\
<%namespace name="mma" file="/common/ptx_mma.mako"/>\
<%
  x, s = "ba" if short == "m" else "ab"
  long_count = "n" if short == "m" else "m"
  along_k = {"a": a_along_k, "b": b_along_k}
  bits, steps = storage.bits(element.size), 16 // element.size  # of a lane
  own_lines, run = lines // 8, 4 * steps * unroll
  is_turned = aligned and not along_k[x]
  word = storage.bits(own_lines * element.size) if is_turned else "uint4"  # that a lane reads of x
  sum_type = "int" if element.a_type == "int8" else "float"

  def own_line(index):
      return f"lane / 4 * {own_lines} + {index}" if is_turned else f"lane / 4 + {8 * index}"

  def pointer(name, line):
      return f"(__global const {bits}*){name} + {gemm.start(name)} + {line} * {f'{name}_ld' if along_k[name] else 1}"

  def vector(name, start, first):
      """This lane's steps of one line, from step `first` on."""
      if aligned and along_k[name]:
          return f"{'read_once_uint4' if name == x else 'read_cached'}({start} + p + {first}, p + {first} < k)"
      stride = 1 if along_k[name] else f"{name}_ld"
      each = (f"p + {j} < k ? {start}[(p + {j}) * {stride}] : ({bits})0" for j in range(first, first + steps))
      return f"as_uint4(({bits}{steps})({', '.join(each)}))"

  def sums(i, j):
      return [f"c{i}_{j}_{index}" for index in range(4)]
%>\
${gemm.define()}
${ptx.define()}
${ptx.define_load("read_cached", "uint4", "")}\
${ptx.define_load(f"read_once_{word}", word, ".L1::no_allocate.L2::128B")}\
${shared.kernel(32 * warps)}
void gemm_thin(${gemm.arguments()}) {
  __local ${sum_type} room[${warps}][${few}][${lines + 4}];
${gemm.take_part(a_along_k, b_along_k)}\
  const int item = get_local_id(0), warp = item / 32, lane = item % 32;
  const int passes = (${short} + ${few - 1}) / ${few};
  const int first_short = get_group_id(0) % passes * ${few}, first_long = get_group_id(0) / passes * ${lines};
% if is_turned:
  __global const ${bits}* from_x = ${pointer(x, f"min(first_long + {own_line(0)}, {long_count} - {own_lines})")};
% else:
%   for i in range(own_lines):
  __global const ${bits}* from_x${i} = ${pointer(x, f"min(first_long + {own_line(i)}, {long_count} - 1)")};
%   endfor
% endif
% for j in range(few // 8):
  __global const ${bits}* from_s${j} = ${pointer(s, f"min(first_short + lane / 4 + {8 * j}, {short} - 1)")};
  ${sum_type} ${", ".join(f"{sum} = 0" for i in range(lines // 16) for sum in sums(i, j))};
% endfor

  #pragma unroll 1
  for (int start = warp * ${run}; start < k; start += ${warps * run}) {
    const int p = start + lane % 4 * ${steps};
% for u in range(unroll):
%   if is_turned:
%     for step in range(4 * steps * u, 4 * steps * u + steps):
    const ${bits}${own_lines} step${step} = as_${bits}${own_lines}(read_once_${word}(from_x + (p + ${step}) * ${x}_ld, p + ${step} < k));
%     endfor
%   else:
%     for i in range(own_lines):
    const uint4 x${u}_${i} = ${vector(x, f"from_x{i}", 4 * steps * u)};
%     endfor
%   endif
% endfor
% for u in range(unroll):
%   for j in range(few // 8):
    const uint4 s${u}_${j} = ${vector(s, f"from_s{j}", 4 * steps * u)};
%   endfor
% endfor
    sync_warp();  // or the assembler would delay some loads until the first products
% for u in range(unroll):
%   for i in range(own_lines) if is_turned else ():
    const uint4 x${u}_${i} = as_uint4((${bits}${steps})(${", ".join(f"step{4 * steps * u + step}.s{i:x}" for step in range(steps))}));
%   endfor
%   for words in ("xy", "zw"):
%     for i in range(lines // 16):
%       for j in range(few // 8):
${mma.multiply(
    f"m16n8k{2 * steps}", element.a_type, sums(i, j),
    [f"x{u}_{2 * i + half}.{word}" for word in words for half in (0, 1)], [f"s{u}_{j}.{word}" for word in words],
)}\
%       endfor
%     endfor
%   endfor
% endfor
  }

% for i in range(lines // 16):
%   for j in range(few // 8):
%     for index, sum in enumerate(sums(i, j)):
  room[warp][lane % 4 * 2 + ${8 * j + index % 2}][${own_line(2 * i + index // 2)}] = ${sum};
%     endfor
%   endfor
% endfor
  barrier(CLK_LOCAL_MEM_FENCE);
  c += ${gemm.start("c")};
  #pragma unroll 1
  for (int result = item; result < ${lines * few}; result += ${32 * warps}) {
% if short == "n":
    const int of_x = result % ${lines}, of_s = result / ${lines}, row = first_long + of_x, column = first_short + of_s;
% else:
    const int of_s = result % ${few}, of_x = result / ${few}, row = first_short + of_s, column = first_long + of_x;
% endif
    if (row >= m || column >= n) continue;
    number sum = 0;
    #pragma unroll
    for (int giver = 0; giver < ${warps}; giver++) sum += (number)room[giver][of_s][of_x];
    ${gemm.update(1, "c + column * c_ld + row", "sum", "row", "column")};
  }
}
