/* The kernels and plans that one device has in each context.
 *
 * Kernels keep their context alive, and OpenCL does not say when a program has released its own
 * reference. A context may hold much of a GPU's memory, so old ones are dropped as new ones come.
 */
#pragma once

#include "runtime/map.h"
#include "runtime/scratch.h"

typedef struct {
  cl_kernel kernel;
  size_t group_limit;
} built_kernel;

typedef struct context_cache {
  cl_context context; /* retained, so that no other context can get its address */
  map kernels;        /* of built_kernel, by clgt_kernel */
  map plans;          /* of bound_plan, by call */
  size_t cached_launches;
  double unused_since;        /* when another context took the first place */
  struct context_cache *next; /* that of a context which was used earlier */
} context_cache;

/* Moves the context's cache to the front of the list. Returns null if there is no memory for it. */
context_cache *cache_for(context_cache **list, cl_context context, scratch_pool *scratch);

void forget_plans(context_cache *cache);

/* Removes a cache from its list, and frees it with its context's scratch. */
void remove_cache(context_cache **link, scratch_pool *scratch);
