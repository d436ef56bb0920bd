#include "runtime/database.h"

#include <errno.h>
#include <stdlib.h>

#include "runtime/plans_file.h"

#define MOST_BYTES ((size_t)1 << 30)
#define ENDING ".plans"
#define FINGERPRINT_LENGTH 8 /* before the ending, in the names of both kinds of file */
#define NO_MEMORY "does not fit in memory"

static const char newer[] = "is from a newer release than this library";
static const char unsafe[] = "holds code, and other users may write it";

typedef struct loaded_file {
  bytes contents;
  plans_file plans;
  char fingerprint[FINGERPRINT_LENGTH + 1];
  struct loaded_file *next;
} loaded_file;

static int has_changed(const char *folder, const plans_source *source) {
  bytes contents = {0};
  char *path = formatted("%s/%s", folder, source->name);
  const int is_same = path && !read_file(path, source->size, &contents) &&
                      contents.size == source->size &&
                      crc32_of(contents.data, contents.size) == source->crc;
  free(path);
  free(contents.data);
  return !is_same;
}

static int is_source(const plans_file *plans, const char *name) {
  for (size_t i = 0; i < plans->source_count; i++)
    if (strcmp(plans->sources[i].name, name) == 0) return 1;
  return 0;
}

/* Returns whether one of the device's files has changed or gone, or another has appeared. */
static int is_stale(const char *folder, const loaded_file *file) {
  const plans_file *plans = &file->plans;
  int differs = 0;
  for (size_t i = 0; i < plans->source_count; i++)
    differs |= has_changed(folder, &plans->sources[i]);
  char *ending = formatted("-%s.json", file->fingerprint);
  char **others = ending ? names_in(folder, ending) : NULL;
  for (char **other = others; other && *other; other++) differs |= !is_source(plans, *other);
  free_names(others);
  free(ending);
  return differs;
}

/* Returns why the file cannot be used, or null. */
static const char *load(const char *folder, const char *path, loaded_file *file) {
  const int error = read_trusted_file(path, MOST_BYTES, &file->contents);
  if (error) return error == EPERM ? unsafe : "cannot be read";
  switch (parse_plans(file->contents, &file->plans)) {
    case PLANS_DAMAGED: return "is damaged";
    case PLANS_NEWER: return newer;
    case PLANS_NO_MEMORY: return NO_MEMORY;
    case PLANS_OK: break;
  }
  return is_stale(folder, file) ? "is stale, since the device's entries have changed" : NULL;
}

static void free_file(loaded_file *file) {
  free_plans(&file->plans);
  free(file->contents.data);
  free(file);
}

static int add_sections(clgt_database *to, const plans_file *plans) {
  const size_t count = (size_t)to->section_count, more = (size_t)plans->section_count;
  clgt_tables *all = realloc((void *)to->sections, (count + more) * sizeof *all);
  if (!all) return 0;
  memcpy(all + count, plans->sections, more * sizeof *all);
  to->sections = all;
  to->section_count += plans->section_count;
  return 1;
}

static int has_device(const database *database, const char *fingerprint) {
  for (const loaded_file *file = database->files; file; file = file->next)
    if (strcmp(file->fingerprint, fingerprint) == 0) return 1;
  return 0;
}

/* Adds the file, unless there is one for its device already. Returns why it cannot, or null. */
static const char *add_file(database *database, const char *folder, const char *path) {
  loaded_file *file = calloc(1, sizeof *file);
  if (!file) return NO_MEMORY;
  const size_t stem = strlen(path) - strlen(ENDING);
  if (stem > FINGERPRINT_LENGTH)
    memcpy(file->fingerprint, path + stem - FINGERPRINT_LENGTH, FINGERPRINT_LENGTH);
  const int is_needed = !has_device(database, file->fingerprint);
  const char *fault = is_needed ? load(folder, path, file) : NULL;
  if (is_needed && !fault && !add_sections(&database->for_lookup, &file->plans)) fault = NO_MEMORY;
  if (is_needed && !fault) {
    file->next = database->files;
    database->files = file;
  } else {
    free_file(file);
  }
  return fault;
}

static const char *advice_for(const char *fault) {
#ifdef _WIN32 /* a new file would get the same access list from its folder */
  if (fault == unsafe) return "move the database into your user profile";
#endif
  return fault == newer ? "build the library again" : "run `clgemm-tuner db compile`";
}

/* Adds this user's files, or else those of other users. In a shared folder it is normal that the
 * latter cannot be used, so only root's give a warning by default. */
static void add_files(database *database, const char *folder, char **names, int are_own) {
  for (char **name = names; name && *name; name++) {
    char *path = formatted("%s/%s", folder, *name);
    const char *fault =
        path && is_own_file(path) == are_own ? add_file(database, folder, path) : NULL;
    if (fault && (are_own || is_roots_file(path) || is_switched_on("CLGEMM_TUNER_LOG", 0)))
      say("warning: %s %s, so its tuned kernels are not used; %s", path, fault, advice_for(fault));
    free(path);
  }
}

void open_database(database *database) {
  memset(database, 0, sizeof *database);
  database->for_lookup.without_shipped = !is_switched_on("CLGEMM_TUNER_SHIPPED", 1);
  char *folder = path_in_variable("CLGEMM_TUNER_DATABASE");
  if (!folder) folder = user_data_folder();
  char **names = folder ? names_in(folder, ENDING) : NULL;
  add_files(database, folder, names, 1);
  add_files(database, folder, names, 0);
  free_names(names);
  free(folder);
}

void close_database(database *database) {
  for (loaded_file *file = database->files, *next; file; file = next) {
    next = file->next;
    free_file(file);
  }
  free((void *)database->for_lookup.sections);
}
