#include "runtime/runtime.h"

#include <stdlib.h>

#include "generated/library.h"
#include "runtime/call_log.h"
#include "runtime/database.h"
#include "runtime/dispatch.h"
#include "runtime/recorder.h"

/* All that the library holds between one runtime_clear and the next. */
typedef struct {
  int users; /* the calls that are running, and 1 while it is the current state */
  database database;
  dispatcher *dispatchers;
} library_state;

/* This guards `current`, and the `users` and `dispatchers` of every state. */
static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;
static library_state *current;

/* Returns the device's dispatcher in the current state, or null if there is no memory. */
static dispatcher *dispatcher_for(cl_device_id device) {
  if (!current) {
    if (!(current = calloc(1, sizeof *current))) return NULL;
    current->users = 1;
    open_database(&current->database);
  }
  dispatcher **link = &current->dispatchers;
  while (*link && (*link)->id != device) link = &(*link)->next;
  if (!*link) *link = new_dispatcher(device, &current->database.for_lookup);
  return *link;
}

static void stop_using(library_state *state) {
  pthread_mutex_lock(&state_lock);
  const int is_unused = --state->users == 0;
  pthread_mutex_unlock(&state_lock);
  if (!is_unused) return;
  for (dispatcher *one = state->dispatchers, *next; one; one = next) {
    next = one->next;
    free_dispatcher(one);
  }
  close_database(&state->database);
  free(state);
}

cl_int runtime_enqueue(cl_command_queue id, const runtime_call *call) {
  queue_info queue;
  cl_int status = describe_queue(id, &queue);
  if (status) return status;
  pthread_mutex_lock(&state_lock);
  dispatcher *chosen = dispatcher_for(queue.device);
  library_state *state = current;
  if (chosen) state->users++;
  pthread_mutex_unlock(&state_lock);
  if (!chosen) return CL_OUT_OF_HOST_MEMORY;
  status = dispatch(chosen, &queue, call);
  stop_using(state);
  if (!status) record_call(call->call);
  return status;
}

const char *clgemm_tuner_version(void) { return LIBRARY_VERSION; }

void runtime_clear(void) {
  pthread_mutex_lock(&state_lock);
  library_state *state = current;
  current = NULL;
  pthread_mutex_unlock(&state_lock);
  if (state) stop_using(state);
  clear_call_log();
  finish_recording();
}
