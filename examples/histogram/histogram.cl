/* A histogram of bytes in two launches. Each work-group counts a share of the bytes into its own
 * row of `partial`, and a second launch adds the rows. The tuned parameters are:
 *
 *   GROUPS  the work-groups that count
 *   WGS     the work-items in each
 *   RUN     the consecutive bytes that a work-item takes at a time
 */
#define BINS 256

__kernel void count_bytes(const int n, __global const uchar* bytes, __global uint* partial) {
  __local uint counts[BINS];
  const int item = get_local_id(0);
  for (int bin = item; bin < BINS; bin += WGS) counts[bin] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (long first = get_global_id(0) * RUN; first < n; first += GROUPS * WGS * RUN)
    for (long i = first; i < first + RUN && i < n; i++) {
#if WGS == 1
      counts[bytes[i]]++;
#else
      atomic_inc(&counts[bytes[i]]);
#endif
    }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int bin = item; bin < BINS; bin += WGS) partial[get_group_id(0) * BINS + bin] = counts[bin];
}

__kernel void add_rows(__global const uint* partial, __global uint* histogram) {
  const int bin = get_global_id(0);
  uint count = 0;
  for (int row = 0; row < GROUPS; row++) count += partial[row * BINS + bin];
  histogram[bin] = count;
}
