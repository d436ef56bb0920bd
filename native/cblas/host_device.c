#include "cblas/host_device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runtime/os.h"

#define MOST 64 /* platforms, and devices of a platform */
#define ANY (-1)

/* The types in the order in which they are preferred. */
static const struct {
  const char *name;
  cl_device_type bit;
} types[] = {{"gpu", CL_DEVICE_TYPE_GPU},
             {"accelerator", CL_DEVICE_TYPE_ALL & ~CL_DEVICE_TYPE_CPU & ~CL_DEVICE_TYPE_DEFAULT},
             {"cpu", CL_DEVICE_TYPE_ALL}};

typedef struct {
  int platform, device, type;
} device_choice;

/* Reads "gpu", an index, or PLATFORM:DEVICE. Returns 0 for any other text. */
static int read_choice(const char *text, device_choice *choice) {
  char word[16] = "", rest;
  *choice = (device_choice){ANY, ANY, ANY};
  if (!text || sscanf(text, " %15s", word) != 1) return 1;
  for (int i = 0; i < 3; i++)
    if (strcasecmp(word, types[i].name) == 0) choice->type = i;
  if (choice->type != ANY) return 1;
  if (sscanf(text, "%4d :%4d", &choice->platform, &choice->device) == 2)
    return choice->platform >= 0 && choice->device >= 0;
  choice->platform = ANY;
  return sscanf(text, "%4d %c", &choice->device, &rest) == 1 && choice->device >= 0;
}

static int type_of(cl_device_id device) {
  cl_device_type bits = CL_DEVICE_TYPE_CPU;
  clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof bits, &bits, NULL);
  int type = 0;
  while (type < 2 && !(bits & types[type].bit)) type++;
  return type;
}

/* A better device has a lower rank: by its type, then if it is discrete, and then by its size. */
static long long rank_of(cl_device_id device) {
  cl_bool is_unified = CL_FALSE;
  cl_uint units = 0;
  const int type = type_of(device);
  clGetDeviceInfo(device, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof is_unified, &is_unified, NULL);
  clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL);
  return ((2LL * type + (type == 0 && is_unified)) << 32) - units;
}

static long long count_of(cl_platform_id platform, cl_device_type type) {
  cl_uint count = 0;
  return clGetDeviceIDs(platform, type, 0, NULL, &count) ? 0 : count;
}

static long long weight_of(cl_platform_id platform) {
  return (count_of(platform, CL_DEVICE_TYPE_GPU) << 40) +
         (count_of(platform, CL_DEVICE_TYPE_CPU) << 20) + count_of(platform, CL_DEVICE_TYPE_ALL);
}

/* An index must mean what it does in Python. PyOpenCL's loader, ocl-icd, puts first the platforms
 * with the most GPUs, then CPUs, then devices. Other loaders, such as CUDA's, do not sort them. */
static int list_platforms(cl_platform_id platforms[MOST]) {
  const char *order = getenv("OCL_ICD_PLATFORM_SORT");
  cl_uint count = 0;
  if (clGetPlatformIDs(MOST, platforms, &count)) return 0;
  if (count > MOST) count = MOST;
  if (order && strcmp(order, "none") == 0) return (int)count;
  for (cl_uint next = 1; next < count; next++) {
    cl_platform_id platform = platforms[next];
    cl_uint at = next;
    for (; at > 0 && weight_of(platforms[at - 1]) < weight_of(platform); at--)
      platforms[at] = platforms[at - 1];
    platforms[at] = platform;
  }
  return (int)count;
}

/* Fills in the devices that match, the best first, and returns their count. */
static int matching_devices(device_choice choice, cl_device_id found[MOST]) {
  cl_platform_id platforms[MOST];
  cl_device_id devices[MOST];
  cl_uint device_count;
  const int platform_count = list_platforms(platforms);
  int count = 0;
  for (int p = 0; p < platform_count; p++) {
    if (choice.platform != ANY && choice.platform != p) continue;
    if (clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MOST, devices, &device_count)) continue;
    for (int d = 0; d < (int)device_count && d < MOST && count < MOST; d++) {
      if (choice.device != ANY && choice.device != d) continue;
      if (choice.type != ANY && choice.type != type_of(devices[d])) continue;
      int at = count++;
      for (; at > 0 && rank_of(found[at - 1]) > rank_of(devices[d]); at--)
        found[at] = found[at - 1];
      found[at] = devices[d];
    }
  }
  return count;
}

cl_command_queue open_host_queue(const char **fault) {
  device_choice choice;
  cl_device_id devices[MOST];
  *fault = "CLGEMM_TUNER_DEVICE is not gpu, cpu, an index or PLATFORM:DEVICE";
  char *text = os_variable("CLGEMM_TUNER_DEVICE");
  const int is_valid = read_choice(text, &choice);
  free(text);
  if (!is_valid) return NULL;
  const int count = matching_devices(choice, devices),
            is_chosen = choice.device != ANY || choice.type != ANY;
  *fault = count       ? "the OpenCL device cannot be opened"
           : is_chosen ? "no OpenCL device matches CLGEMM_TUNER_DEVICE"
                       : "no OpenCL driver offers a device";
  for (int i = 0; i < count; i++) {
    /* The context is never released, since Intel's runtime would invalidate the queue. */
    cl_context context = clCreateContext(NULL, 1, &devices[i], NULL, NULL, NULL);
    cl_command_queue queue = context ? clCreateCommandQueue(context, devices[i], 0, NULL) : NULL;
    if (queue) return queue;
    if (context) clReleaseContext(context);
  }
  return NULL;
}
