#include "runtime/recorder.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "runtime/call_log.h"
#include "runtime/record_file.h"
#include "runtime/system.h"

#define VARIABLE "CLGEMM_TUNER_RECORD"
#define WRITE_EVERY_S 1.0
/* A child process, such as a pool's worker, may end without running its exit handlers. So it writes
 * each of its first calls at once. */
#define UNBUFFERED_CALLS_IN_CHILD 1000
#define WAIT_AT_EXIT_S 5

static atomic_int is_off; /* so that a call takes no lock unless it is recorded */
static pthread_mutex_t recorder_lock = PTHREAD_MUTEX_INITIALIZER; /* for all that follows */
static char *path;
static map unwritten;
static double write_at;
static long long unbuffered_calls;

static void write_counts(void) {
  const char *fault = unwritten.first && !is_off ? add_calls(path, &unwritten) : NULL;
  if (fault) {
    say("warning: calls are not being recorded in %s: %s; set " VARIABLE " to another file", path,
        fault);
    is_off = 1;
  }
  map_clear(&unwritten, NULL);
  write_at = monotonic_seconds() + WRITE_EVERY_S;
}

static void lock_recorder(void) { pthread_mutex_lock(&recorder_lock); }
static void unlock_recorder(void) { pthread_mutex_unlock(&recorder_lock); }

/* The parent writes the counts that it had collected. */
static void start_in_child(void) {
  map_clear(&unwritten, NULL);
  unbuffered_calls = UNBUFFERED_CALLS_IN_CHILD;
  unlock_recorder();
}

static void count(const clgt_call *call) {
  char sizes[PROBLEM_TEXT_SIZE], cells[PROBLEM_TEXT_SIZE + 64];
  const clgt_problem problem = clgt_problem_of(call, clgt_form_of(call));
  describe_problem(&problem, sizes);
  snprintf(cells, sizeof cells, "routine=%.32s %s", problem.routine, sizes);
  call_count *calls = map_value(&unwritten, cells, strlen(cells), sizeof *calls);
  const char beta = !problem.has_beta                              ? 0
                    : call->beta != 0 || call->beta_imaginary != 0 ? '1'
                                                                   : '0';
  if (calls) add_count(calls, (call_count){1, beta});
  if (unbuffered_calls-- > 0 || monotonic_seconds() >= write_at) write_counts();
}

void record_call(const clgt_call *call) {
  if (is_off) return;
  lock_recorder();
  if (!path) path = path_in_variable(VARIABLE);
  if (path) count(call);
  else is_off = 1;
  unlock_recorder();
}

__attribute__((constructor)) static void prepare_for_forks(void) {
  at_fork(lock_recorder, unlock_recorder, start_in_child);
}

/* The wait is limited, since a signal's handler may have called `exit` while its thread was
 * counting. */
__attribute__((destructor)) static void write_at_exit(void) {
  if (pthread_mutex_timedlock(&recorder_lock,
                              &(struct timespec){.tv_sec = time(NULL) + WAIT_AT_EXIT_S}))
    return;
  write_counts();
  unbuffered_calls = LLONG_MAX; /* later exit handlers may still make calls */
  unlock_recorder();
}

void finish_recording(void) {
  lock_recorder();
  write_counts();
  free(path);
  path = NULL;
  is_off = 0;
  write_at = 0;
  unlock_recorder();
}
