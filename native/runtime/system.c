#include "runtime/system.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

#include "generated/library.h"
#include "runtime/os.h"

#define LOCK_TIMEOUT_S 30

void say(const char *format, ...) {
  va_list values;
  va_start(values, format);
  os_lock_stderr();
  fputs("clgemm_tuner: ", stderr);
  vfprintf(stderr, format, values);
  fputc('\n', stderr);
  os_unlock_stderr();
  va_end(values);
}

char *formatted(const char *format, ...) {
  char *text;
  va_list values;
  va_start(values, format);
  const int length = vasprintf(&text, format, values);
  va_end(values);
  return length < 0 ? NULL : text;
}

char *path_in_variable(const char *variable) {
  char *given = os_variable(variable), *path = given ? os_absolute_path(given) : NULL;
  free(given);
  return path;
}

int is_switched_on(const char *variable, int usual) {
  static const char *const words_for_no[] = WORDS_FOR_NO;
  char *value = os_variable(variable);
  int is_on = value ? 1 : usual;
  for (const char *const *word = words_for_no; value && *word; word++)
    if (strcasecmp(value, *word) == 0) is_on = 0;
  free(value);
  return is_on;
}

static int read_open_file(int file, size_t most, int holds_code, bytes *contents) {
  unsigned long long whole;
  const int error = os_size_of(file, &whole);
  if (error) return error;
  if (holds_code && !os_is_trusted(file)) return EPERM;
  if (whole > most) return EFBIG;
  const size_t size = (size_t)whole;
  if (!(contents->data = malloc(size + 1))) return ENOMEM;
  while (contents->size < size) {
    const ssize_t count = read(file, contents->data + contents->size, size - contents->size);
    if (count > 0) contents->size += (size_t)count;
    else if (count == 0) break;
    else if (errno != EINTR) return errno;
  }
  contents->data[contents->size] = 0;
  return 0;
}

static int open_and_read(const char *path, size_t most, int holds_code, bytes *contents) {
  *contents = (bytes){0};
  const int file = os_open_to_read(path);
  if (file < 0) return errno;
  const int error = read_open_file(file, most, holds_code, contents);
  close(file);
  if (error) {
    free(contents->data);
    *contents = (bytes){0};
  }
  return error;
}

int read_file(const char *path, size_t most, bytes *contents) {
  return open_and_read(path, most, 0, contents);
}
int read_trusted_file(const char *path, size_t most, bytes *contents) {
  return open_and_read(path, most, 1, contents);
}

static int write_all(int file, bytes part) {
  for (size_t done = 0; done < part.size;) {
    const ssize_t count = write(file, part.data + done, part.size - done);
    if (count >= 0) done += (size_t)count;
    else if (errno != EINTR) return errno;
  }
  return 0;
}

int replace_file(const char *path, const bytes *parts, int count) {
  static atomic_uint drafts;
  char *draft = formatted("%s.%ld-%u.draft", path, (long)getpid(), drafts++);
  if (!draft) return ENOMEM;
  os_remove(draft); /* which a killed process with this number may have left */
  const int file = os_create_draft(draft, path);
  int error = file < 0 ? errno : 0;
  if (file >= 0) {
    for (int i = 0; i < count && !error; i++) error = write_all(file, parts[i]);
    if (close(file) && !error) error = errno;
    if (!error) error = os_rename(draft, path);
    if (error) os_remove(draft);
  }
  free(draft);
  return error;
}

int make_folders(const char *path) {
  char *copy = formatted("%s/", path);
  int error = copy ? 0 : ENOMEM;
  for (char *end = copy; !error && (end = strchr(end + 1, '/'));) {
    *end = 0;
    error = os_make_folder(copy);
    *end = '/';
  }
  free(copy);
  return error;
}

typedef struct {
  const char *ending;
  char **names;
  size_t count;
} name_list;

static void add_if_matching(const char *name, void *state) {
  name_list *list = state;
  const size_t length = strlen(name), tail = strlen(list->ending);
  if (*name == '.' || length <= tail || strcmp(name + length - tail, list->ending)) return;
  char **longer = realloc(list->names, (list->count + 2) * sizeof *longer);
  if (!longer) return;
  list->names = longer;
  if ((longer[list->count] = strdup(name))) longer[++list->count] = NULL;
}

static int compare_names(const void *one, const void *other) {
  return strcmp(*(char *const *)one, *(char *const *)other);
}

char **names_in(const char *folder, const char *ending) {
  name_list list = {ending, NULL, 0};
  os_list(folder, add_if_matching, &list);
  if (list.names) qsort(list.names, list.count, sizeof *list.names, compare_names);
  return list.names;
}

void free_names(char **names) {
  for (char **name = names; name && *name; name++) free(*name);
  free(names);
}

int lock_file(const char *path) {
  for (const double last = monotonic_seconds() + LOCK_TIMEOUT_S; monotonic_seconds() < last;) {
    const int file = os_try_lock(path);
    if (file >= 0 || errno != EWOULDBLOCK) return file;
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
  }
  errno = ETIMEDOUT;
  return -1;
}

void unlock_file(int lock) {
  os_unlock(lock);
  close(lock);
}

double monotonic_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Row i has the remainder of each byte that i more bytes follow, so that 8 are taken at once. */
static uint32_t crc_table[8][256];

static void fill_crc_table(void) {
  for (uint32_t byte = 0; byte < 256; byte++) {
    uint32_t remainder = byte;
    for (int bit = 0; bit < 64; bit++) {
      remainder = remainder >> 1 ^ (remainder & 1 ? 0xEDB88320u : 0);
      if (bit % 8 == 7) crc_table[bit / 8][byte] = remainder;
    }
  }
}

uint32_t crc32_of(const void *data, size_t size) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  const unsigned char *at = data;
  uint32_t crc = UINT32_MAX;
  pthread_once(&once, fill_crc_table);
  for (; size >= 8; at += 8, size -= 8) {
    const uint32_t before = crc;
    crc = 0;
    for (int i = 0; i < 8; i++)
      crc ^= crc_table[7 - i][(at[i] ^ (i < 4 ? before >> 8 * i : 0)) & 255];
  }
  for (; size; at++, size--) crc = crc >> 8 ^ crc_table[0][(crc ^ *at) & 255];
  return ~crc;
}
