/* Pools the scratch buffers of calls as runtime/scratch.py does, within a quarter of the device's
 * memory. Calls on an in-order queue share one set. Any other call gets an idle set or a new one,
 * so that independent calls wait for each other only at that limit. */
#pragma once

#include "runtime/queue.h"

typedef struct scratch_set {
  cl_context context;
  cl_command_queue queue; /* that of its last call, if that is in order */
  cl_event last_use;
  cl_mem buffers[CLGT_MOST_SCRATCH];
  size_t sizes[CLGT_MOST_SCRATCH];
  struct scratch_set *next; /* a set that was used earlier */
} scratch_set;

typedef struct {
  scratch_set *sets;
  size_t limit;
} scratch_pool;

/* Returns a set with buffers of at least these sizes, or null and a status. If `after` is set, the
 * call must wait for that event. Call end_scratch_use before the next call takes a set. */
scratch_set *take_scratch(scratch_pool *pool, const queue_info *queue, const size_t *sizes,
                          cl_event *after, cl_int *status);

/* Notes the event that ends the set's call. With null, the set's buffers are not used again. */
void end_scratch_use(scratch_set *set, cl_event end);

void free_scratch(scratch_pool *pool, cl_context context);
