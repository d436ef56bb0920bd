#include "runtime/dispatch.h"

#include <stdlib.h>

#include "runtime/call_log.h"
#include "runtime/pocl_threads.h"
#include "runtime/probes.h"
#include "runtime/programs.h"
#include "runtime/system.h"

#define MOST_CACHED_LAUNCHES 10000
#define MOST_ATTEMPTS 8 /* for each limit on the size of a work-group */

dispatcher *new_dispatcher(cl_device_id id, const clgt_database *database) {
  dispatcher *d = calloc(1, sizeof *d);
  if (!d) return NULL;
  d->id = id;
  d->database = *database;
  clRetainDevice(id); /* it may be a sub-device */
  pthread_mutex_init(&d->lock, NULL);
  return d;
}

static cl_int open_device(dispatcher *d, cl_context context) {
  const cl_int status = describe_device(d->id, &d->device);
  if (status) {
    free_device_info(&d->device);
    return status;
  }
  pin_pocl_threads(context, &d->device);
  d->device.described.features = features_of(context, &d->device);
  d->scratch.limit = (size_t)(d->device.described.global_bytes / 4);
  d->is_open = 1;
  return CL_SUCCESS;
}

static void forget_all_plans(dispatcher *d) {
  for (context_cache *cache = d->caches; cache; cache = cache->next) forget_plans(cache);
}

void free_dispatcher(dispatcher *d) {
  while (d->caches) remove_cache(&d->caches, &d->scratch);
  if (d->is_open) free_device_info(&d->device);
  free((void *)d->database.failed);
  clReleaseDevice(d->id);
  pthread_mutex_destroy(&d->lock);
  free(d);
}

static void warn_once(dispatcher *d, const char *action, const char *kernel, cl_int status,
                      const char *log) {
  const clgt_device *device = &d->device.described;
  if (d->has_warned) return;
  d->has_warned = 1;
  say("warning: driver %s of %s cannot %s the kernel %s (OpenCL error %d), so other kernels are "
      "used instead%s%s",
      device->driver, device->name, action, kernel, status, log && *log ? "\n" : "",
      log ? log : "");
}

static cl_int build(dispatcher *d, cl_context context, const clgt_kernel *kernel,
                    built_kernel *built) {
  cl_int status;
  char *log = NULL;
  built->kernel = build_kernel(context, &d->device, kernel, &status, &log);
  if (!built->kernel) warn_once(d, "build", kernel->name, status, log);
  free(log);
  if (!built->kernel) return status ? status : CL_BUILD_PROGRAM_FAILURE;
  built->group_limit = SIZE_MAX;
  if (!d->device.is_nvidia) /* NVIDIA's driver reports a lower limit than it accepts */
    clGetKernelWorkGroupInfo(built->kernel, d->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof(size_t),
                             &built->group_limit, NULL);
  return CL_SUCCESS;
}

static cl_int bind_launch(dispatcher *d, context_cache *cache, const clgt_launch *launch,
                          bound_plan *plan) {
  built_kernel *built =
      map_value(&cache->kernels, &launch->kernel, sizeof launch->kernel, sizeof *built);
  if (!built) return CL_OUT_OF_HOST_MEMORY;
  const cl_int status =
      built->kernel ? CL_SUCCESS : build(d, cache->context, launch->kernel, built);
  if (status) return status;
  const size_t *group = launch->local_size;
  if (group[0] * group[1] * group[2] <= built->group_limit)
    return add_launch(plan, launch, built->kernel);
  warn_once(d, "launch", launch->kernel->name, CL_INVALID_WORK_GROUP_SIZE, NULL);
  return CL_INVALID_WORK_GROUP_SIZE;
}

/* Builds all parts of an answer. If a kernel fails, `failed` is set to its choice. */
static cl_int bind_answer(dispatcher *d, context_cache *cache, clgt_answer *answer,
                          bound_plan *plan, const clgt_choice_row **failed) {
  for (unsigned i = 0; i < answer->scratch_count; i++)
    plan->has_scratch |= (plan->scratch_sizes[i] = answer->scratch[i].size) != 0;
  plan->variant = answer->variant;
  plan->match = answer->match;
  plan->writes_output_last = answer->writes_output_last;
  do {
    for (const clgt_launch *launch = answer->launches;
         launch < answer->launches + answer->launch_count; launch++) {
      const cl_int status = bind_launch(d, cache, launch, plan);
      if (status && status != CL_OUT_OF_HOST_MEMORY) *failed = launch->choice;
      if (status) return status;
    }
  } while (clgt_next_part(answer));
  plan->has_scratch &= plan->launches != NULL;
  return CL_SUCCESS;
}

static cl_int status_for(clgt_status status, const clgt_device *device, const clgt_call *call) {
  if (status == CLGT_BAD_CALL) return RUNTIME_BAD_CALL;
  if (status == CLGT_NOT_EXPORTED) return RUNTIME_NOT_BUILT_IN;
  const char *extension = clgt_form_of(call)->extension;
  return extension && !strstr(device->extensions, extension) ? RUNTIME_NO_DOUBLE
                                                             : RUNTIME_NO_KERNEL;
}

static cl_int look_up_and_bind(dispatcher *d, context_cache *cache, const clgt_device *device,
                               const clgt_call *call, bound_plan *plan,
                               const clgt_choice_row **failed) {
  clgt_answer *answer = malloc(sizeof *answer); /* too large for a small thread's stack */
  if (!answer) return CL_OUT_OF_HOST_MEMORY;
  const clgt_status found = clgt_lookup_in(&d->database, device, call, answer);
  const cl_int status =
      found ? status_for(found, device, call) : bind_answer(d, cache, answer, plan, failed);
  if (status) clear_bound_plan(plan);
  plan->is_complete = !status;
  free(answer);
  return status;
}

/* Returns the call's plan, from the cache if it is there. */
static bound_plan *plan_for(dispatcher *d, cl_context context, const clgt_device *device,
                            const clgt_call *call, const clgt_choice_row **failed, cl_int *status) {
  clgt_call key;
  memcpy(&key, call, sizeof key);
  /* A plan depends on the scalars only through whether alpha is 0. */
  key.alpha = call->alpha != 0 || call->alpha_imaginary != 0;
  key.alpha_imaginary = key.beta = key.beta_imaginary = 0;
  context_cache *cache = cache_for(&d->caches, context, &d->scratch);
  if (cache && cache->cached_launches > MOST_CACHED_LAUNCHES) forget_plans(cache);
  bound_plan *plan = cache ? map_value(&cache->plans, &key, sizeof key, sizeof *plan) : NULL;
  *status = plan ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
  if (plan && !plan->is_complete) {
    *status = look_up_and_bind(d, cache, device, &key, plan, failed);
    cache->cached_launches += 1 + plan->launch_count;
  }
  return *status ? NULL : plan;
}

/* Excludes the choice from later look-ups. Returns 0 if there is no memory for that. */
static int exclude(dispatcher *d, const clgt_choice_row *choice) {
  const size_t count = (size_t)d->database.failed_count;
  const clgt_choice_row **failed =
      realloc((void *)d->database.failed, (count + 1) * sizeof *failed);
  if (!failed) return 0;
  failed[d->database.failed_count++] = choice;
  d->database.failed = failed;
  forget_all_plans(d);
  return 1;
}

static int is_kernel_error(cl_int status) {
  return status == CL_INVALID_WORK_GROUP_SIZE || status == CL_INVALID_WORK_ITEM_SIZE ||
         status == CL_OUT_OF_RESOURCES;
}

typedef enum {
  CALL_ENDED,    /* it has succeeded, or must not be tried again */
  KERNEL_FAILED, /* before any output was written, and is now excluded */
  NO_KERNEL_LEFT
} outcome;

static outcome attempt(dispatcher *d, const queue_info *queue, const clgt_device *device,
                       const runtime_call *call, cl_int *status) {
  const clgt_choice_row *failed = NULL;
  const bound_launch *refused = NULL;
  cl_int latest;
  bound_plan *plan = plan_for(d, queue->context, device, call->call, &failed, &latest);
  if (latest == RUNTIME_NO_KERNEL) return NO_KERNEL_LEFT;
  *status = latest;
  if (!plan) return failed && exclude(d, failed) ? KERNEL_FAILED : CALL_ENDED;

  *status = enqueue_plan(plan, call, queue, &d->scratch, d->device.is_nvidia, &refused);
  if (!*status && !plan->has_run) log_choice(call->call, device->name, plan->variant, plan->match);
  plan->has_run |= !*status;
  if (!refused || !is_kernel_error(*status)) return CALL_ENDED;
  warn_once(d, "launch", plan->variant, *status, NULL);
  const int is_output_unchanged = plan->writes_output_last || refused == plan->launches;
  return exclude(d, refused->choice) && is_output_unchanged ? KERNEL_FAILED : CALL_ENDED;
}

/* Tries the best kernels, and then those for devices with smaller and smaller work-groups. */
static cl_int attempts(dispatcher *d, const queue_info *queue, const runtime_call *call) {
  const long long group_limits[] = {d->device.described.max_group_size, 256, 1};
  const int failed_before = d->database.failed_count;
  clgt_device device = d->device.described;
  cl_int status = RUNTIME_NO_KERNEL;
  for (size_t i = 0; i < sizeof group_limits / sizeof *group_limits; i++) {
    if (group_limits[i] < device.max_group_size) device.max_group_size = group_limits[i];
    outcome last = KERNEL_FAILED;
    for (int count = 0; count < MOST_ATTEMPTS && last == KERNEL_FAILED; count++)
      last = attempt(d, queue, &device, call, &status);
    if (last == CALL_ENDED) return status;
  }
  /* If every kernel fails, the cause is the driver or the context, so a later call tries again. */
  d->database.failed_count = failed_before;
  forget_all_plans(d);
  return status;
}

cl_int dispatch(dispatcher *d, const queue_info *queue, const runtime_call *call) {
  pthread_mutex_lock(&d->lock);
  cl_int status = d->is_open ? CL_SUCCESS : open_device(d, queue->context);
  if (!status) status = attempts(d, queue, call);
  pthread_mutex_unlock(&d->lock);
  return status;
}
