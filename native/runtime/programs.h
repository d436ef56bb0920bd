/* Builds kernels, through the cache on disk. */
#pragma once

#include "runtime/device.h"

/* Returns the kernel's source, from malloc, or null. */
char *source_of(const clgt_kernel *kernel);

/* Returns a new kernel, or null and a status. If `log` is not null, a failed build leaves the
 * compiler's log there, from malloc. */
cl_kernel build_kernel(cl_context context, const device_info *device, const clgt_kernel *kernel,
                       cl_int *status, char **log);
