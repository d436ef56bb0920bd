#include "runtime/probes.h"

#include <stdlib.h>

#include "runtime/disk_cache.h"
#include "runtime/programs.h"

/* PROBE_DECLINED means that the probe ran, and wrote zeros to say that the feature is missing. */
typedef enum { PROBE_UNDECIDED, PROBE_FAILED, PROBE_DECLINED, PROBE_PASSED } probe_result;

static probe_result check_result(const char *contents, const clgt_probe_launch *launch) {
  if (memcmp(contents, launch->expected, launch->size) == 0) return PROBE_PASSED;
  for (size_t i = 0; i < launch->size; i++)
    if (contents[i]) return PROBE_FAILED;
  return PROBE_DECLINED;
}

static probe_result launch_probe(cl_context context, cl_device_id device, cl_kernel kernel,
                                 const clgt_probe_launch *launch) {
  char *contents = malloc(launch->size);
  if (!contents) return PROBE_UNDECIDED;
  memcpy(contents, launch->initial, launch->size);
  /* The queue is a new one, because the caller's may be waiting for an event. */
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, launch->size, contents, NULL);
  probe_result result = PROBE_UNDECIDED;
  if (queue && buffer && !clSetKernelArg(kernel, 0, sizeof buffer, &buffer) &&
      !clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &launch->global_size, &launch->local_size, 0,
                              NULL, NULL) &&
      !clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, launch->size, contents, 0, NULL, NULL))
    result = check_result(contents, launch);
  if (buffer) clReleaseMemObject(buffer);
  if (queue) clReleaseCommandQueue(queue);
  free(contents);
  return result;
}

/* A failed build is the normal sign of a missing feature. Other errors may not happen again. */
static probe_result run_probe(cl_context context, const device_info *device, unsigned i) {
  cl_int status;
  cl_kernel kernel =
      build_kernel(context, device, clgt_probe(&device->described, i), &status, NULL);
  if (!kernel)
    return status == CL_BUILD_PROGRAM_FAILURE || status == CL_INVALID_BINARY ? PROBE_FAILED
                                                                             : PROBE_UNDECIDED;
  const probe_result result = launch_probe(context, device->id, kernel, clgt_launch_of_probe(i));
  clReleaseKernel(kernel);
  if (result < PROBE_DECLINED)
    say("warning: the probe %s builds on %s but fails, so the kernels that need its feature are "
        "not used",
        clgt_probe(&device->described, i)->name, device->described.name);
  return result;
}

/* Returns a key that covers the driver and every probe that applies, or null if none does. */
static char *key_for(const device_info *device) {
  char *key = NULL;
  for (unsigned i = 0; i < CLGT_PROBES; i++) {
    const clgt_kernel *probe = clgt_probe(&device->described, i);
    if (!probe) continue;
    char *source = source_of(probe);
    char *longer =
        source ? formatted("%s\nprobe %u\n%s", key ? key : device->driver_key, i, source) : NULL;
    free(source);
    free(key);
    if (!(key = longer)) break;
  }
  return key;
}

unsigned long long features_of(cl_context context, const device_info *device) {
  unsigned long long features = 0;
  char *key = key_for(device);
  const bytes cached = key ? load_cached(key) : (bytes){0};
  if (cached.size == sizeof features) {
    memcpy(&features, cached.data, sizeof features);
  } else {
    int is_decided = 1, has_compiler = 0;
    for (unsigned i = 0; i < CLGT_PROBES; i++) {
      const probe_result result =
          clgt_probe(&device->described, i) ? run_probe(context, device, i) : PROBE_FAILED;
      features |= (unsigned long long)(result == PROBE_PASSED) << i;
      has_compiler |= result >= PROBE_DECLINED;
      is_decided &= result != PROBE_UNDECIDED;
    }
    /* If no probe has run as it should, the compiler may be broken for now. */
    if (key && has_compiler && is_decided)
      store_cached(key, (bytes){(char *)&features, sizeof features});
  }
  free(cached.data);
  free(key);
  return features;
}
