/* What each operating system does in its own way. os_posix.c and os_windows.c implement this, and
 * system.c builds on it. Paths are in UTF-8 on Windows. */
#pragma once

/* These return text from malloc, or null if there is no memory or no such thing. */
char *os_variable(const char *variable);   /* null if it is empty, too */
char *os_absolute_path(const char *given); /* with ~ expanded */

/* These return a descriptor, or -1 with errno set. */
int os_open_to_read(const char *path);
int os_create_draft(const char *draft, const char *path); /* on POSIX, with the mode of `path` */
int os_try_lock(const char *path); /* EWOULDBLOCK means that another process has the lock */
void os_unlock(int file);

/* These return 0, or an errno. */
int os_size_of(int file, unsigned long long *size); /* EINVAL unless it is a plain file */
int os_rename(const char *draft, const char *path);
int os_make_folder(const char *path); /* which may exist already */
void os_remove(const char *path);

/* Whether the file belongs to this user or to root, and nobody else may write it. */
int os_is_trusted(int file);

/* Calls `visit` with each name in the folder. */
void os_list(const char *folder, void (*visit)(const char *name, void *state), void *state);

void os_lock_stderr(void);
void os_unlock_stderr(void);
