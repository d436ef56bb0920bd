## Pins the threads of a CPU driver on x86-64 Linux. The thread that runs work-group i gets
## the i-th of `masks` as its affinity. Each thread then waits a limited time for the others, so
## that none runs two work-groups.
#define SCHED_YIELD 24
#define SCHED_SETAFFINITY 203

static inline void system_call(long number, const long first, const long second, const long third) {
  __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
}

__kernel void pin_threads(__global const ulong* masks, const int words, volatile __global int* arrived) {
  system_call(SCHED_SETAFFINITY, 0, 8 * words, (long)(masks + get_group_id(0) * words));
  atomic_inc(arrived);
  for (int turn = 0; turn < 100000 && *arrived < get_num_groups(0); turn++) system_call(SCHED_YIELD, 0, 0, 0);
}
