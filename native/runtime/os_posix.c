/* os.h, and the parts of system.h that differ between systems, for all but Windows. */
#include "runtime/os.h"
#include "runtime/system.h"

#ifndef _WIN32
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *variable_or_null(const char *variable) {
  const char *value = getenv(variable);
  return value && *value ? value : NULL;
}

char *os_variable(const char *variable) {
  const char *value = variable_or_null(variable);
  return value ? strdup(value) : NULL;
}

char *os_absolute_path(const char *given) {
  const char *home = variable_or_null("HOME");
  const int is_in_home = home && strncmp(given, "~/", 2) == 0;
  char *folder = is_in_home || *given == '/' ? NULL : getcwd(NULL, 0);
  char *path = is_in_home ? formatted("%s%s", home, given + 1)
               : folder   ? formatted("%s/%s", folder, given)
                          : strdup(given);
  char *resolved = path ? realpath(path, NULL) : NULL;
  free(folder);
  if (resolved) free(path);
  return resolved ? resolved : path;
}

/* Returns the package's folder in one of the user's, as platformdirs finds it. */
static char *user_folder(const char *variable, const char *in_home) {
  const char *given = variable_or_null(variable), *home = variable_or_null("HOME");
  if (given) return formatted("%s/clgemm_tuner", given);
  return home ? formatted("%s/%s/clgemm_tuner", home, in_home) : NULL;
}

char *user_data_folder(void) { return user_folder("XDG_DATA_HOME", ".local/share"); }
char *user_cache_folder(void) { return user_folder("XDG_CACHE_HOME", ".cache"); }

int os_open_to_read(const char *path) {
  return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe would block */
}

int os_create_draft(const char *draft, const char *path) {
  struct stat old;
  const int exists = stat(path, &old) == 0;
  if (exists && access(path, W_OK)) return -1;
  const int file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
  if (file >= 0 && exists) fchmod(file, old.st_mode & 0777);
  return file;
}

/* The holder before this one may have deleted the file, and then its lock excludes nobody. */
static int is_still_at(const char *path, int file) {
  struct stat opened, named;
  return !fstat(file, &opened) && !stat(path, &named) && opened.st_ino == named.st_ino;
}

int os_try_lock(const char *path) {
  int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644);
  if (file < 0 && errno == EACCES) file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
  if (file < 0) return -1;
  const int error = flock(file, LOCK_EX | LOCK_NB) ? errno : 0;
  if (!error && is_still_at(path, file)) return file;
  close(file);
  errno = error ? error : EWOULDBLOCK;
  return -1;
}

/* A child that was forked meanwhile would keep the lock after `close`. */
void os_unlock(int file) { flock(file, LOCK_UN); }

int os_size_of(int file, unsigned long long *size) {
  struct stat status;
  if (fstat(file, &status)) return errno;
  *size = (unsigned long long)status.st_size;
  return S_ISREG(status.st_mode) ? 0 : EINVAL;
}

int os_rename(const char *draft, const char *path) { return rename(draft, path) ? errno : 0; }
int os_make_folder(const char *path) { return mkdir(path, 0777) && errno != EEXIST ? errno : 0; }
void os_remove(const char *path) { unlink(path); }

int os_is_trusted(int file) {
  struct stat status;
  return fstat(file, &status) == 0 && (status.st_uid == geteuid() || status.st_uid == 0) &&
         !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static int belongs_to(const char *path, uid_t user) {
  struct stat status;
  return stat(path, &status) == 0 && status.st_uid == user;
}

int is_own_file(const char *path) { return belongs_to(path, geteuid()); }
int is_roots_file(const char *path) { return belongs_to(path, 0); }

void os_list(const char *folder, void (*visit)(const char *name, void *state), void *state) {
  DIR *listing = opendir(folder);
  if (!listing) return;
  for (const struct dirent *entry; (entry = readdir(listing));) visit(entry->d_name, state);
  closedir(listing);
}

void os_lock_stderr(void) { flockfile(stderr); }
void os_unlock_stderr(void) { funlockfile(stderr); }

void at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
  pthread_atfork(before, in_parent, in_child);
}
#endif
