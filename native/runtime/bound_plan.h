/* A bound plan is the launches of one call, with their kernels built and their sizes filled in. */
#pragma once

#include "lookup/internal.h"
#include "runtime/runtime.h"
#include "runtime/scratch.h"

typedef struct bound_launch {
  struct bound_launch *next;
  cl_kernel kernel; /* which the launches of other plans share */
  const clgt_choice_row *choice;
  unsigned dimensions, argument_count;
  size_t global_size[3], local_size[3];
  clgt_argument arguments[];
} bound_launch;

typedef struct {
  bound_launch *launches, *last;
  size_t launch_count, scratch_sizes[CLGT_MOST_SCRATCH];
  const char *variant, *match;
  int is_complete, has_run, has_scratch, writes_output_last;
} bound_plan;

cl_int add_launch(bound_plan *plan, const clgt_launch *launch, cl_kernel kernel);
void clear_bound_plan(bound_plan *plan);

/* Enqueues the launches, with the call's buffers and scalars. The caller must hold the device's
 * lock, since a kernel's arguments are shared. `refused` is set to a launch that the driver
 * refuses. */
cl_int enqueue_plan(const bound_plan *plan, const runtime_call *call, const queue_info *queue,
                    scratch_pool *pool, int has_slow_events, const bound_launch **refused);
