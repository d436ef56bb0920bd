#include "runtime/record_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "generated/library.h"
#include "runtime/system.h"

#define MOST_BYTES ((size_t)1 << 30)
#define MOST_COLUMNS 64
#define NOT_A_RECORD "it holds something other than a record of calls"

static const char *const first_columns[] = RECORD_FIRST_COLUMNS;
#define FIRST_COUNT ((int)(sizeof first_columns / sizeof *first_columns))

/* The columns of the problems, which beta and count follow, and the rows by their cells' text. */
typedef struct {
  char *columns[MOST_COLUMNS];
  int column_count;
  map rows;
} record;

/* A text that grows. If memory runs out, it fails and grows no further. */
typedef struct {
  bytes text;
  size_t room;
  int has_failed;
} text_buffer;

static void append(text_buffer *to, const char *first, const char *second) {
  const size_t size = to->text.size + strlen(first) + strlen(second);
  if (size >= to->room && !to->has_failed) {
    char *larger = realloc(to->text.data, to->room = 2 * size + 1);
    if (larger) to->text.data = larger;
    else to->has_failed = 1;
  }
  if (to->has_failed) return;
  strcat(strcpy(to->text.data + to->text.size, first), second);
  to->text.size = size;
}

/* Cuts off and returns the text before the first separator, as strsep does, which Windows lacks. */
static char *next_piece(char **text, const char *separators) {
  char *piece = *text, *end = piece ? strpbrk(piece, separators) : NULL;
  if (end) *end++ = 0;
  *text = end;
  return piece;
}

/* Splits a text in place. Returns the number of pieces, or -1 if there are too many. */
static int split(char *text, const char *separator, char **pieces) {
  int count = 0;
  while (text && count < MOST_COLUMNS) pieces[count++] = next_piece(&text, separator);
  return text ? -1 : count;
}

static int column_named(const record *r, const char *name) {
  for (int i = 0; i < r->column_count; i++)
    if (strcmp(r->columns[i], name) == 0) return i;
  return -1;
}

/* Adds a column if it is new. Those after the first ones are kept in alphabetical order. */
static int add_column(record *r, const char *name) {
  if (column_named(r, name) >= 0) return 1;
  char *copy = r->column_count < MOST_COLUMNS - 2 ? strdup(name) : NULL;
  if (!copy) return 0;
  int i = r->column_count++;
  for (; i > FIRST_COUNT && strcmp(r->columns[i - 1], name) > 0; i--)
    r->columns[i] = r->columns[i - 1];
  r->columns[i] = copy;
  return 1;
}

static int add_row(record *r, char **names, char **values, int count, call_count calls) {
  const char *cells[MOST_COLUMNS] = {0};
  text_buffer line = {0};
  for (int i = 0; i < count; i++) cells[column_named(r, names[i])] = values[i];
  for (int i = 0; i < r->column_count; i++) append(&line, cells[i] ? cells[i] : "", ",");
  call_count *sum =
      line.has_failed ? NULL : map_value(&r->rows, line.text.data, line.text.size, sizeof *sum);
  if (sum) add_count(sum, calls);
  free(line.text.data);
  return sum != NULL;
}

/* Adds the columns of the new problems or, once those are complete, their rows. */
static int add_new(record *r, const map *calls, int as_rows) {
  int is_added = 1;
  for (const map_item *item = calls->first; item && is_added; item = item->next) {
    char *text = strdup(item->key), *names[MOST_COLUMNS], *values[MOST_COLUMNS];
    const int count = split(text, " ", values);
    is_added = count > 0;
    for (int i = 0; i < count; i++) {
      names[i] = next_piece(&values[i], "=");
      is_added &= add_column(r, names[i]);
    }
    if (as_rows && is_added)
      is_added = add_row(r, names, values, count, *(const call_count *)item->value);
    free(text);
  }
  return is_added;
}

/* Returns the next line that is not empty, or null. */
static char *next_line(char **text) {
  char *line;
  do line = next_piece(text, "\r\n");
  while (line && !*line);
  return line;
}

static int add_old(record *r, char *text) {
  char *names[MOST_COLUMNS], *cells[MOST_COLUMNS], *line, *end;
  if (strncmp(text, "\xEF\xBB\xBF", 3) == 0) text += 3;
  const int count = split(next_line(&text), ",", names) - 2; /* of the problem's columns */
  if (count < FIRST_COUNT || strcmp(names[count], "beta") || strcmp(names[count + 1], "count"))
    return 0;
  for (int i = 0; i < count; i++)
    if (i < FIRST_COUNT ? strcmp(names[i], first_columns[i]) != 0 : !add_column(r, names[i]))
      return 0;
  while ((line = next_line(&text))) {
    if (split(line, ",", cells) != count + 2) return 0;
    const call_count calls = {strtoll(cells[count + 1], &end, 10), *cells[count]};
    if (*end || end == cells[count + 1] || !add_row(r, names, cells, count, calls)) return 0;
  }
  return 1;
}

static int write_record(const record *r, const char *path) {
  text_buffer file = {0};
  for (int i = 0; i < r->column_count; i++) append(&file, r->columns[i], ",");
  append(&file, "beta,count", "\n");
  for (const map_item *row = r->rows.first; row; row = row->next) {
    const call_count *calls = row->value;
    char ending[32];
    snprintf(ending, sizeof ending, "%.1s,%lld\n", &calls->beta, calls->count);
    append(&file, row->key, ending);
  }
  const int error = file.has_failed ? ENOMEM : replace_file(path, &file.text, 1);
  free(file.text.data);
  return error;
}

static const char *merge_into(const char *path, const map *calls, record *r, bytes *old) {
  int error = read_file(path, MOST_BYTES, old);
  if (error && error != ENOENT) return error == EINVAL ? "it is not a plain file" : strerror(error);
  for (int i = 0; i < FIRST_COUNT; i++)
    if (!add_column(r, first_columns[i])) return strerror(ENOMEM);
  if (!add_new(r, calls, 0)) return strerror(ENOMEM);
  if (old->size && (strlen(old->data) != old->size || !add_old(r, old->data))) return NOT_A_RECORD;
  error = add_new(r, calls, 1) ? write_record(r, path) : ENOMEM;
  return error ? strerror(error) : NULL;
}

const char *add_calls(const char *path, const map *calls) {
  record r = {0};
  bytes old = {0};
  char *lock_path = formatted("%s.lock", path);
  const int lock = lock_path ? lock_file(lock_path) : -1;
  const char *fault = lock < 0 ? strerror(errno) : merge_into(path, calls, &r, &old);
  if (lock >= 0) unlock_file(lock);
  for (int i = 0; i < r.column_count; i++) free(r.columns[i]);
  map_clear(&r.rows, NULL);
  free(old.data);
  free(lock_path);
  return fault;
}
