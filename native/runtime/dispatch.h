/* Chooses and builds the kernels of one device's calls, as runtime/dispatch.py does. */
#pragma once

#include <pthread.h>

#include "runtime/bound_plan.h"
#include "runtime/context_cache.h"
#include "runtime/device.h"

typedef struct dispatcher {
  struct dispatcher *next;
  cl_device_id id;
  pthread_mutex_t lock; /* for all that follows */
  int is_open, has_warned;
  device_info device;
  clgt_database database; /* with the choices that have failed on this device */
  context_cache *caches;
  scratch_pool scratch;
} dispatcher;

/* Returns null if there is no memory. The database's sections must outlive the dispatcher. */
dispatcher *new_dispatcher(cl_device_id id, const clgt_database *database);
cl_int dispatch(dispatcher *dispatcher, const queue_info *queue, const runtime_call *call);
void free_dispatcher(dispatcher *dispatcher);
