/* Preloaded, it gives every device the identity in the variables DEVICE_name, DEVICE_vendor,
 * DEVICE_version and DEVICE_compute_units. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t room, void *value,
                       size_t *size) {
  __typeof__(&clGetDeviceInfo) real = dlsym(RTLD_NEXT, __func__);
  const char *text = what == CL_DEVICE_NAME      ? getenv("DEVICE_name")
                     : what == CL_DEVICE_VENDOR  ? getenv("DEVICE_vendor")
                     : what == CL_DEVICE_VERSION ? getenv("DEVICE_version")
                                                 : NULL;
  if (!text) {
    const cl_int status = real(device, what, room, value, size);
    if (!status && value && what == CL_DEVICE_MAX_COMPUTE_UNITS)
      *(cl_uint *)value = (cl_uint)atoi(getenv("DEVICE_compute_units"));
    return status;
  }
  if (value && room <= strlen(text)) return CL_INVALID_VALUE;
  if (value) strcpy(value, text);
  if (size) *size = strlen(text) + 1;
  return CL_SUCCESS;
}
