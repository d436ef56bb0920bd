#include "runtime/call_log.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/map.h"
#include "runtime/system.h"

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static map printed; /* by the problem's text and the device's name */

void describe_problem(const clgt_problem *problem, char text[PROBLEM_TEXT_SIZE]) {
  int length = 0; /* all the sizes take less than half of the room */
  for (int i = 0; i < problem->size_count; i++)
    length +=
        snprintf(text + length, 40, "%.16s=%lld ", problem->sizes[i].name, problem->sizes[i].value);
  snprintf(text + length, (size_t)(PROBLEM_TEXT_SIZE - length), "%s", problem->options);
}

void log_choice(const clgt_call *call, const char *device, const char *variant, const char *match) {
  char text[PROBLEM_TEXT_SIZE];
  if (!is_switched_on("CLGEMM_TUNER_LOG", 0)) return;
  const clgt_problem problem = clgt_problem_of(call, clgt_form_of(call));
  describe_problem(&problem, text);
  char *title = formatted("%s %s on %s", call->routine, text, device);
  pthread_mutex_lock(&log_lock);
  int *is_printed = title ? map_value(&printed, title, strlen(title), sizeof *is_printed) : NULL;
  if (is_printed && !*is_printed) {
    say("%s: variant %s, match %s", title, variant, match);
    *is_printed = 1;
  }
  pthread_mutex_unlock(&log_lock);
  free(title);
}

void clear_call_log(void) {
  pthread_mutex_lock(&log_lock);
  map_clear(&printed, NULL);
  pthread_mutex_unlock(&log_lock);
}
