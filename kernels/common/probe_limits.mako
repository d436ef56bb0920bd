## Each kernel uses all of one of the device's reported limits, and writes consecutive numbers to
## `found`.
% if limit == "group":
__kernel void probe_group(__global uint* found) {
  const uint item = get_local_id(1) * get_local_size(0) + get_local_id(0);
  barrier(CLK_LOCAL_MEM_FENCE);
  found[item] = item;
}
% elif limit == "local":
__kernel void probe_local(__global uint* found) {
  volatile __local uint words[${words}];
  for (uint word = 0; word < ${words}; word++) words[word] = word;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint word = 0; word < ${words}; word++) found[word] = words[word];
}
% else:
## There are two launches, so that an address that wraps around overwrites the mark of another.
__kernel void probe_buffer(__global uint* found, __global uint* buffer, const long words,
                           const int reads) {
  const long mark = get_global_id(0), word = words - 1 - mark * (words / get_global_size(0));
  if (reads) found[mark] = buffer[word];
  else buffer[word] = mark;
}
% endif
