## Sets `differs` unless the `size` bytes of `got` are repeats of the first `period` bytes of
## `pattern`. A work-group compares `run` words of one repeat. Only the last repeat may end in the
## middle of a word.
<%namespace name="shared" file="/common/shared.mako"/>\
${shared.kernel(items)}
void compare(__global const uint* got, __global const uint* pattern, const long size,
    const long period, __global int* differs) {
  const long before = get_group_id(1) * period, first = get_group_id(0) * ${run}L;
  const int bytes = min(min(period, size - before) - 4 * first, ${4 * run}L), words = bytes / 4;
  if (bytes <= 0) return;
  got += before / 4 + first;
  pattern += first;
  uint other = 0;
  for (int word = get_local_id(0); word < words; word += ${items}) other |= got[word] ^ pattern[word];
  for (int byte = 4 * words; byte < bytes; byte++)
    other |= ((__global const uchar*)got)[byte] ^ ((__global const uchar*)pattern)[byte];
  if (other) atomic_xchg(differs, 1);
}
