/* Messages, environment variables, files, folders, the clock and checksums. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __MINGW_PRINTF_FORMAT /* there, "printf" means Microsoft's, which lacks %zu */
#define LIKE_PRINTF __attribute__((format(__MINGW_PRINTF_FORMAT, 1, 2)))
#else
#define LIKE_PRINTF __attribute__((format(printf, 1, 2)))
#endif

/* Memory from malloc. That of a file is followed by a zero, which `size` does not count. */
typedef struct {
  char *data;
  size_t size;
} bytes;

/* Prints one line to standard error, after "clgemm_tuner: ". */
LIKE_PRINTF void say(const char *format, ...);

/* These return text from malloc, or null if there is no memory or no such path. */
LIKE_PRINTF char *formatted(const char *format, ...);
char *path_in_variable(const char *variable); /* absolute, and with ~ expanded */
char *user_data_folder(void);
char *user_cache_folder(void);

/* Returns whether a variable is set to something other than a "no", or `usual` if it is unset. */
int is_switched_on(const char *variable, int usual);

/* These return 0, or an errno. read_trusted_file is for code. It gives EPERM unless the file
 * belongs to this user or to root, and nobody else may write it. */
int read_file(const char *path, size_t most, bytes *contents);
int read_trusted_file(const char *path, size_t most, bytes *contents);
int replace_file(const char *path, const bytes *parts, int count);
int make_folders(const char *path);

int is_own_file(const char *path);
int is_roots_file(const char *path);

/* Returns the sorted names in a folder that end like this and are not hidden, followed by null.
 * Returns null if there are none. */
char **names_in(const char *folder, const char *ending);
void free_names(char **names);

/* Takes the lock that store/sharing.py takes. Returns what to unlock, or -1 with errno set. */
int lock_file(const char *path);
void unlock_file(int lock);

/* Does what pthread_atfork does, on a system where processes fork. */
void at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

double monotonic_seconds(void);
uint32_t crc32_of(const void *data, size_t size); /* as zlib computes it */
