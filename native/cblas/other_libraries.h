/* Finds the functions of the program's other libraries that have the same names as this one's. */
#pragma once

/* Returns the function in the BLAS that the program would use without this one, or null. */
void *function_of_other_blas(const char *name);

/* Returns the program's error handler, if the loader has not put it in the place of ours. */
void *hidden_handler(const char *name);
