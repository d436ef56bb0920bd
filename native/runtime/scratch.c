#include "runtime/scratch.h"

#include <stdlib.h>

#define MOST_SETS 256

static int is_idle(const scratch_set *set) {
  cl_int state = CL_COMPLETE; /* a command that failed has a state below that */
  if (set->last_use)
    clGetEventInfo(set->last_use, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
  return state <= CL_COMPLETE;
}

/* Returns the size that the set would have after growing to hold these buffers too. */
static size_t size_with(const scratch_set *set, const size_t *sizes) {
  size_t sum = 0;
  for (int i = 0; i < CLGT_MOST_SCRATCH; i++)
    sum += sizes && sizes[i] > set->sizes[i] ? sizes[i] : set->sizes[i];
  return sum;
}

/* OpenCL keeps a buffer until the calls that use it have ended. */
static void release_buffer(scratch_set *set, int i) {
  if (set->buffers[i]) clReleaseMemObject(set->buffers[i]);
  set->buffers[i] = NULL;
  set->sizes[i] = 0;
}

static void release_buffers(scratch_set *set) {
  for (int i = 0; i < CLGT_MOST_SCRATCH; i++) release_buffer(set, i);
}

static void remove_set(scratch_set **link) {
  scratch_set *set = *link;
  *link = set->next;
  release_buffers(set);
  if (set->last_use) clReleaseEvent(set->last_use);
  free(set);
}

/* Returns the link to the set that the call should use, or null if it should get a new one. */
static scratch_set **set_for(scratch_pool *pool, const queue_info *queue, const size_t *sizes) {
  static const scratch_set empty;
  scratch_set **link, **oldest = NULL;
  for (link = &pool->sets; *link; link = &(*link)->next)
    if ((*link)->queue == queue->id && (*link)->context == queue->context && queue->is_in_order)
      return link;
  size_t busy_size = size_with(&empty, sizes), usable_count = 0;
  for (link = &pool->sets; *link; link = &(*link)->next) {
    const int is_busy = !is_idle(*link), is_usable = (*link)->context == queue->context;
    if (is_usable && !is_busy) return link;
    if (is_usable) oldest = link;
    busy_size += is_busy ? size_with(*link, NULL) : 0;
    usable_count += (size_t)is_usable;
  }
  return busy_size > pool->limit || usable_count >= MOST_SETS ? oldest : NULL;
}

/* Drops other sets, the idle ones first, until the pool's first set can grow within the limit. */
static void make_room(scratch_pool *pool, const size_t *sizes) {
  scratch_set *set = pool->sets;
  if (size_with(set, sizes) > pool->limit) release_buffers(set);
  size_t total = size_with(set, sizes);
  for (const scratch_set *other = set->next; other; other = other->next)
    total += size_with(other, NULL);
  for (int drops_busy = 0; drops_busy < 2; drops_busy++)
    for (scratch_set **link = &set->next; *link && total > pool->limit;) {
      if (!drops_busy && !is_idle(*link)) {
        link = &(*link)->next;
        continue;
      }
      total -= size_with(*link, NULL);
      remove_set(link);
    }
}

static cl_int grow(scratch_pool *pool, const size_t *sizes) {
  scratch_set *set = pool->sets;
  cl_int status = CL_SUCCESS;
  if (size_with(set, sizes) > size_with(set, NULL)) make_room(pool, sizes);
  for (int i = 0; i < CLGT_MOST_SCRATCH && !status; i++) {
    if (sizes[i] <= set->sizes[i]) continue;
    release_buffer(set, i);
    set->buffers[i] = clCreateBuffer(set->context, CL_MEM_READ_WRITE, sizes[i], NULL, &status);
    set->sizes[i] = status ? 0 : sizes[i];
  }
  return status == CL_INVALID_BUFFER_SIZE ? CL_MEM_OBJECT_ALLOCATION_FAILURE : status;
}

scratch_set *take_scratch(scratch_pool *pool, const queue_info *queue, const size_t *sizes,
                          cl_event *after, cl_int *status) {
  scratch_set **link = set_for(pool, queue, sizes), *set = link ? *link : calloc(1, sizeof *set);
  *after = NULL;
  *status = CL_OUT_OF_HOST_MEMORY;
  if (!set) return NULL;
  if (link) *link = set->next;
  set->next = pool->sets;
  set->context = queue->context;
  pool->sets = set;
  if ((*status = grow(pool, sizes))) return NULL;
  if (!(queue->is_in_order && set->queue == queue->id) && !is_idle(set)) {
    /* OpenCL need not start a command until its queue is flushed. */
    cl_command_queue other = NULL;
    clGetEventInfo(set->last_use, CL_EVENT_COMMAND_QUEUE, sizeof other, &other, NULL);
    if (other) clFlush(other);
    *after = set->last_use;
  }
  set->queue = queue->is_in_order ? queue->id : NULL;
  return set;
}

void end_scratch_use(scratch_set *set, cl_event end) {
  if (end) clRetainEvent(end);
  else release_buffers(set);
  if (set->last_use) clReleaseEvent(set->last_use);
  set->last_use = end;
}

void free_scratch(scratch_pool *pool, cl_context context) {
  for (scratch_set **link = &pool->sets; *link;) {
    if ((*link)->context == context) remove_set(link);
    else link = &(*link)->next;
  }
}
