#include "runtime/bound_plan.h"

#include <stdlib.h>

cl_int add_launch(bound_plan *plan, const clgt_launch *launch, cl_kernel kernel) {
  const size_t size = launch->argument_count * sizeof *launch->arguments;
  bound_launch *bound = malloc(sizeof *bound + size);
  if (!bound) return CL_OUT_OF_HOST_MEMORY;
  *bound = (bound_launch){.kernel = kernel,
                          .choice = launch->choice,
                          .dimensions = launch->dimensions,
                          .argument_count = launch->argument_count};
  memcpy(bound->global_size, launch->global_size, sizeof bound->global_size);
  memcpy(bound->local_size, launch->local_size, sizeof bound->local_size);
  memcpy(bound->arguments, launch->arguments, size);
  *(plan->last ? &plan->last->next : &plan->launches) = bound;
  plan->last = bound;
  plan->launch_count++;
  return CL_SUCCESS;
}

void clear_bound_plan(bound_plan *plan) {
  for (bound_launch *launch = plan->launches, *next; launch; launch = next) {
    next = launch->next;
    free(launch);
  }
  memset(plan, 0, sizeof *plan);
}

/* An operand that the call lacks, or a scratch buffer of size 0, is a null buffer. */
static cl_mem buffer_of(const clgt_argument *argument, const bound_plan *plan,
                        const runtime_call *call, const scratch_set *scratch) {
  if (argument->kind == CLGT_SCRATCH)
    return plan->scratch_sizes[argument->scratch] ? scratch->buffers[argument->scratch] : NULL;
  for (const named_buffer *one = call->buffers; one->name; one++)
    if (strcmp(one->name, argument->name) == 0) return one->buffer;
  return NULL;
}

static cl_int set_arguments(const bound_launch *launch, const bound_plan *plan,
                            const runtime_call *call, const scratch_set *scratch) {
  const clgt_call *given = call->call;
  cl_int status = CL_SUCCESS;
  for (unsigned i = 0; i < launch->argument_count && !status; i++) {
    clgt_argument argument = launch->arguments[i];
    if (argument.kind != CLGT_VALUE) {
      const cl_mem buffer = buffer_of(&argument, plan, call, scratch);
      status = clSetKernelArg(launch->kernel, i, sizeof buffer, &buffer);
      continue;
    }
    if (argument.name && strcmp(argument.name, "alpha") == 0)
      clgt_set_scalar(&argument, given->alpha, given->alpha_imaginary);
    else if (argument.name) clgt_set_scalar(&argument, given->beta, given->beta_imaginary);
    status = clSetKernelArg(launch->kernel, i, argument.size, &argument.value);
  }
  return status;
}

/* What the next command waits for. `own` is the last command's, and must be released. */
typedef struct {
  cl_event events[2];
  cl_uint count;
  cl_event own;
} wait_list;

static const cl_event *events_of(const wait_list *waits) {
  return waits->count ? waits->events : NULL;
}

static void wait_only_for(wait_list *waits, cl_event event) {
  if (waits->own) clReleaseEvent(waits->own);
  *waits = (wait_list){.events = {event}, .count = event != NULL, .own = event};
}

cl_int enqueue_plan(const bound_plan *plan, const runtime_call *call, const queue_info *queue,
                    scratch_pool *pool, int has_slow_events, const bound_launch **refused) {
  wait_list waits = {.events = {call->after}, .count = call->after != NULL};
  scratch_set *scratch = NULL;
  cl_int status = CL_SUCCESS;
  if (plan->has_scratch) {
    if (!(scratch =
              take_scratch(pool, queue, plan->scratch_sizes, &waits.events[waits.count], &status)))
      return status;
    waits.count += waits.events[waits.count] != NULL;
  }
  /* On some drivers, asking for a launch's event leaves the device idle for a moment. There the
   * call's event comes from a barrier instead, unless the queue is profiled. */
  const int needs_end = call->event || scratch;
  const int ends_in_launch = needs_end && (!has_slow_events || queue->is_profiled);
  for (const bound_launch *launch = plan->launches; launch && !status; launch = launch->next) {
    const int needs_event = !queue->is_in_order || (ends_in_launch && !launch->next);
    cl_event event = NULL;
    if ((status = set_arguments(launch, plan, call, scratch))) break;
    status = clEnqueueNDRangeKernel(queue->id, launch->kernel, launch->dimensions, NULL,
                                    launch->global_size, launch->local_size, waits.count,
                                    events_of(&waits), needs_event ? &event : NULL);
    if (status) *refused = launch;
    else wait_only_for(&waits, event);
  }
  if (!status && needs_end && !waits.own) {
    status =
        queue->is_in_order
            ? clEnqueueBarrierWithWaitList(queue->id, waits.count, events_of(&waits), &waits.own)
            : clEnqueueMarkerWithWaitList(queue->id, waits.count, events_of(&waits), &waits.own);
  }
  if (scratch) end_scratch_use(scratch, status ? NULL : waits.own);
  if (call->event && !status) *call->event = waits.own;
  else wait_only_for(&waits, NULL);
  return status;
}
