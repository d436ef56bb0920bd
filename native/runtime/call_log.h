/* With CLGEMM_TUNER_LOG, prints one line for each distinct problem on each device. */
#pragma once

#include "lookup/internal.h"

#define PROBLEM_TEXT_SIZE 1024

/* Writes the sizes and options of the call's problem, such as "n=100 precision=32". */
void describe_problem(const clgt_problem *problem, char text[PROBLEM_TEXT_SIZE]);

void log_choice(const clgt_call *call, const char *device, const char *variant, const char *match);
void clear_call_log(void);
