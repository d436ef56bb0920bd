#include "runtime/context_cache.h"

#include <stdlib.h>

#include "runtime/bound_plan.h"
#include "runtime/system.h"

/* Any further context is kept while it is in use, so that many threads can each have their own. */
#define KEPT_CONTEXTS 4
#define IDLE_SECONDS 1.0

static void drop_plan(void *plan) { clear_bound_plan(plan); }

static void drop_kernel(void *value) {
  const built_kernel *built = value;
  if (built->kernel) clReleaseKernel(built->kernel);
}

void forget_plans(context_cache *cache) {
  map_clear(&cache->plans, drop_plan);
  cache->cached_launches = 0;
}

void remove_cache(context_cache **link, scratch_pool *scratch) {
  context_cache *cache = *link;
  *link = cache->next;
  forget_plans(cache);
  free_scratch(scratch, cache->context);
  map_clear(&cache->kernels, drop_kernel);
  clReleaseContext(cache->context);
  free(cache);
}

static void remove_idle_caches(context_cache **link, scratch_pool *scratch, double now) {
  for (int place = 0; *link; place++) {
    if (place >= KEPT_CONTEXTS && now - (*link)->unused_since > IDLE_SECONDS)
      remove_cache(link, scratch);
    else link = &(*link)->next;
  }
}

context_cache *cache_for(context_cache **list, cl_context context, scratch_pool *scratch) {
  if (*list && (*list)->context == context) return *list;
  const double now = monotonic_seconds();
  if (*list) (*list)->unused_since = now;
  context_cache **link = list;
  while (*link && (*link)->context != context) link = &(*link)->next;
  const int is_new = !*link;
  context_cache *cache = is_new ? calloc(1, sizeof *cache) : *link;
  if (!cache) return NULL;
  if (is_new) clRetainContext(cache->context = context);
  else *link = cache->next;
  cache->next = *list;
  *list = cache;
  if (is_new) remove_idle_caches(list, scratch, now);
  return cache;
}
