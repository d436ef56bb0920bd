/* The OpenCL code that an exported header needs: it describes a device, builds kernels, and enqueues
 * the launches of an answer. It exits on any error, where a library would return the error. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "clgemm_tuner.h"

/* These queries belong to the extension cl_nv_device_attribute_query. */
enum { COMPUTE_CAPABILITY_MAJOR_NV = 0x4000, COMPUTE_CAPABILITY_MINOR_NV = 0x4001 };

typedef struct {
  cl_device_id id;
  cl_context context;
  cl_command_queue queue;
  clgt_device device;
  char architecture[32];
} host;

typedef struct {
  const char *name;
  cl_mem buffer;
} operand;

static void require(cl_int status, const char *what) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "%s failed with OpenCL error %d\n", what, status);
  exit(1);
}

static void *allocate(size_t size) {
  void *memory = calloc(size + 1, 1);
  require(memory ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY, "calloc");
  return memory;
}

static void *device_info(cl_device_id id, cl_device_info what) {
  size_t size;
  require(clGetDeviceInfo(id, what, 0, NULL, &size), "clGetDeviceInfo");
  void *value = allocate(size);
  require(clGetDeviceInfo(id, what, size, value, NULL), "clGetDeviceInfo");
  return value;
}

/* Builds the program, and returns null if that fails. A probe may fail, so its log is not shown. */
static cl_program built(const host *host, cl_program program, const char *options, int is_probe) {
  if (!program) return NULL;
  if (clBuildProgram(program, 1, &host->id, options, NULL, NULL) == CL_SUCCESS) return program;
  char log[8192] = "";
  clGetProgramBuildInfo(program, host->id, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
  if (!is_probe) fprintf(stderr, "%s\n", log);
  clReleaseProgram(program);
  return NULL;
}

static cl_program build(const host *host, const clgt_kernel *kernel, int is_probe) {
  size_t size = clgt_source(kernel, NULL, 0);
  char *text = (char *)allocate(size);
  clgt_source(kernel, text, size);
  cl_program program = clCreateProgramWithSource(host->context, 1, (const char **)&text, &size, NULL);
  program = built(host, program, kernel->options, is_probe);
  free(text);
  if (!program || !kernel->step) return program;

  require(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL), "sizing");
  char *binary = (char *)allocate(size);
  require(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL), "saving");
  clReleaseProgram(program);
  size_t new_size = clgt_after_build(kernel, binary, size, NULL, 0);
  text = (char *)allocate(new_size);
  clgt_after_build(kernel, binary, size, text, new_size);
  program = clCreateProgramWithBinary(host->context, 1, &host->id, &new_size,
                                      (const unsigned char **)&text, NULL, NULL);
  free(binary);
  free(text);
  return built(host, program, kernel->options, is_probe);
}

static int probe_passes(const host *host, cl_program program, const char *name,
                        const clgt_probe_launch *launch) {
  cl_int status;
  char *contents = (char *)memcpy(allocate(launch->size), launch->initial, launch->size);
  cl_mem buffer = clCreateBuffer(host->context, CL_MEM_COPY_HOST_PTR, launch->size, contents, &status);
  require(status, "clCreateBuffer");
  cl_kernel kernel = clCreateKernel(program, name, &status);
  require(status, name);
  require(clSetKernelArg(kernel, 0, sizeof buffer, &buffer), "clSetKernelArg");
  status = clEnqueueNDRangeKernel(host->queue, kernel, 1, NULL, &launch->global_size,
                                  &launch->local_size, 0, NULL, NULL);
  if (status == CL_SUCCESS)
    status = clEnqueueReadBuffer(host->queue, buffer, CL_TRUE, 0, launch->size, contents, 0, NULL, NULL);
  const int passes = status == CL_SUCCESS && !memcmp(contents, launch->expected, launch->size);
  clReleaseKernel(kernel);
  clReleaseMemObject(buffer);
  free(contents);
  return passes;
}

/* Fills in host->device. The memory that this allocates is never freed. */
static void describe(host *host) {
#define INFO(type, what) ((type *)device_info(host->id, what))
  clgt_device *device = &host->device;
  const cl_device_type type = *INFO(cl_device_type, CL_DEVICE_TYPE);
  char *platform = (char *)allocate(256);
  clGetPlatformInfo(*INFO(cl_platform_id, CL_DEVICE_PLATFORM), CL_PLATFORM_NAME, 256, platform, NULL);
  memset(device, 0, sizeof *device);
  device->name = INFO(char, CL_DEVICE_NAME);
  device->vendor = INFO(char, CL_DEVICE_VENDOR);
  device->platform = platform;
  device->driver = INFO(char, CL_DRIVER_VERSION);
  device->version = INFO(char, CL_DEVICE_VERSION);
  device->kind = type & CL_DEVICE_TYPE_GPU ? "gpu" : type & CL_DEVICE_TYPE_CPU ? "cpu" : "accelerator";
  device->extensions = INFO(char, CL_DEVICE_EXTENSIONS);
  device->compute_units = *INFO(cl_uint, CL_DEVICE_MAX_COMPUTE_UNITS);
  device->max_group_size = (long long)*INFO(size_t, CL_DEVICE_MAX_WORK_GROUP_SIZE);
  const size_t *shape = INFO(size_t, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  for (int i = 0; i < 3; i++) device->max_group_shape[i] = (long long)shape[i];
  device->local_bytes = (long long)*INFO(cl_ulong, CL_DEVICE_LOCAL_MEM_SIZE);
  device->global_bytes = (long long)*INFO(cl_ulong, CL_DEVICE_GLOBAL_MEM_SIZE);
  device->max_buffer_bytes = (long long)*INFO(cl_ulong, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  device->vector_bytes = 4 * *INFO(cl_uint, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT);
  if (strstr(device->extensions, "cl_nv_device_attribute_query")) {
    snprintf(host->architecture, sizeof host->architecture, "sm_%u%u",
             *INFO(cl_uint, COMPUTE_CAPABILITY_MAJOR_NV), *INFO(cl_uint, COMPUTE_CAPABILITY_MINOR_NV));
    device->architecture = host->architecture;
  }
#undef INFO
  for (unsigned i = 0; i < CLGT_PROBES; i++) {
    const clgt_kernel *probe = clgt_probe(device, i);
    cl_program program = probe ? build(host, probe, 1) : NULL;
    if (!program) continue;
    if (probe_passes(host, program, probe->name, clgt_launch_of_probe(i))) device->features |= 1ull << i;
    clReleaseProgram(program);
  }
}

/* Returns a device whose name contains `wanted`, preferring a GPU. */
static cl_device_id chosen_device(const char *wanted) {
  cl_platform_id platforms[16];
  cl_device_id ids[64], any = NULL;
  cl_uint platform_count, count;
  require(clGetPlatformIDs(16, platforms, &platform_count), "finding a platform");
  for (cl_uint i = 0; i < platform_count && i < 16; i++) {
    if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 64, ids, &count) != CL_SUCCESS) continue;
    for (cl_uint j = 0; j < count && j < 64; j++) {
      if (!strstr((char *)device_info(ids[j], CL_DEVICE_NAME), wanted)) continue;
      if (*(cl_device_type *)device_info(ids[j], CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) return ids[j];
      if (!any) any = ids[j];
    }
  }
  require(any ? CL_SUCCESS : CL_DEVICE_NOT_FOUND, "finding a device");
  return any;
}

static void open_host(host *host, const char *name) {
  cl_int status;
  host->id = chosen_device(name);
  host->context = clCreateContext(NULL, 1, &host->id, NULL, NULL, &status);
  require(status, "clCreateContext");
  host->queue = clCreateCommandQueue(host->context, host->id, 0, &status);
  require(status, "clCreateCommandQueue");
  describe(host);
}

/* The programs that have been built, each with its kernel. */
typedef struct built_kernel {
  const clgt_kernel *source;
  cl_kernel kernel;
  struct built_kernel *next;
} built_kernel;

static cl_kernel kernel_for(const host *host, const clgt_kernel *source, built_kernel **cache) {
  for (const built_kernel *one = *cache; one; one = one->next)
    if (one->source == source) return one->kernel;
  cl_int status;
  cl_program program = build(host, source, 0);
  require(program ? CL_SUCCESS : CL_BUILD_PROGRAM_FAILURE, source->name);
  built_kernel *one = (built_kernel *)allocate(sizeof *one);
  one->source = source;
  one->kernel = clCreateKernel(program, source->name, &status);
  require(status, "clCreateKernel");
  clReleaseProgram(program);
  one->next = *cache;
  *cache = one;
  return one->kernel;
}

static void enqueue(const host *host, cl_kernel kernel, const clgt_launch *one,
                    const operand *operands, const cl_mem *scratch) {
  for (unsigned i = 0; i < one->argument_count; i++) {
    const clgt_argument *argument = &one->arguments[i];
    cl_mem buffer = argument->kind == CLGT_SCRATCH ? scratch[argument->scratch] : NULL;
    for (const operand *its = operands; argument->kind == CLGT_OPERAND && its->name; its++)
      if (strcmp(its->name, argument->name) == 0) buffer = its->buffer;
    require(argument->kind == CLGT_VALUE ? clSetKernelArg(kernel, i, argument->size, &argument->value)
                                         : clSetKernelArg(kernel, i, sizeof buffer, &buffer),
            "clSetKernelArg");
  }
  require(clEnqueueNDRangeKernel(host->queue, kernel, one->dimensions, NULL, one->global_size,
                                 one->local_size, 0, NULL, NULL), one->kernel->name);
}

/* Builds and enqueues all parts of an answer. The list `operands` ends with a null name. A library
 * would keep the kernels and the scratch buffers for later calls. */
static void launch(const host *host, const clgt_answer *answer, const operand *operands) {
  cl_int status = CL_SUCCESS;
  cl_mem scratch[CLGT_MOST_SCRATCH] = {NULL};
  built_kernel *cache = NULL;
  for (unsigned i = 0; i < answer->scratch_count; i++) {
    const size_t size = answer->scratch[i].size;
    if (size) scratch[i] = clCreateBuffer(host->context, CL_MEM_READ_WRITE, size, NULL, &status);
    require(status, "allocating scratch");
  }
  clgt_answer part = *answer;
  do {
    for (const clgt_launch *one = part.launches; one < part.launches + part.launch_count; one++)
      enqueue(host, kernel_for(host, one->kernel, &cache), one, operands, scratch);
  } while (clgt_next_part(&part));
  for (unsigned i = 0; i < answer->scratch_count; i++)
    if (scratch[i]) clReleaseMemObject(scratch[i]);
  for (built_kernel *next; cache; cache = next) {
    next = cache->next;
    clReleaseKernel(cache->kernel);
    free(cache);
  }
}
