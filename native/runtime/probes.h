/* Finds a device's features as runtime/features.py does, by running each one's probe. */
#pragma once

#include "runtime/device.h"

/* Returns the bits for clgt_device.features. A driver's results are kept on disk. */
unsigned long long features_of(cl_context context, const device_info *device);
