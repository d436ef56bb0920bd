/* Preloaded, it lists the platforms backwards, as a loader that does not sort them might. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
  __typeof__(&clGetPlatformIDs) real = dlsym(RTLD_NEXT, __func__);
  cl_platform_id listed[64];
  cl_uint total = 0;
  const cl_int status = real(64, listed, &total);
  for (cl_uint i = 0; i < room && i < total; i++) platforms[i] = listed[total - 1 - i];
  if (count) *count = total;
  return status;
}
