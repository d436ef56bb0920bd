/* os.h, and the parts of system.h that differ between systems, for Windows. Every path goes through
 * UTF-16, since the code page may not have the letters of a user's name. */
#include "runtime/os.h"
#include "runtime/system.h"

#ifdef _WIN32
#include <windows.h>
/* The rest need windows.h. */
#include <aclapi.h>
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <string.h>

/* A rename fails while the old file is open, and an open fails while a rename or a deletion is
 * under way. These are the waits of store/replacement.py. */
#define WRITER_WAIT_S 10
#define READER_WAIT_S 1
#define POLL_MS 5

#define SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)
#define CHANGING_RIGHTS \
  (FILE_WRITE_DATA | FILE_APPEND_DATA | WRITE_DAC | WRITE_OWNER | GENERIC_WRITE | GENERIC_ALL)

/* A driver's thread may still be running this library's code after a program has freed it. */
__attribute__((constructor)) static void stay_loaded(void) {
  static const wchar_t inside[1];
  HMODULE own;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN, inside,
                     &own);
}

static wchar_t *to_utf16(const char *text) {
  const int length = text ? MultiByteToWideChar(CP_UTF8, 0, text, -1, NULL, 0) : 0;
  wchar_t *wide = length ? malloc((size_t)length * sizeof *wide) : NULL;
  if (wide) MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, length);
  return wide;
}

static char *to_utf8(const wchar_t *wide) {
  const int size = wide ? WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL) : 0;
  char *text = size ? malloc((size_t)size) : NULL;
  if (text) WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, size, NULL, NULL);
  return text;
}

static int last_errno(void) {
  switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_NAME: return ENOENT;
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION:
    case ERROR_DELETE_PENDING: return EACCES;
    case ERROR_LOCK_VIOLATION: return EWOULDBLOCK;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: return EEXIST;
    case ERROR_DISK_FULL: return ENOSPC;
    default: return EIO;
  }
}

/* Waits a moment and returns 1 if the error may mean that the file is in use, and time is left. */
static int should_retry(int error, double last) {
  if (error != EACCES || monotonic_seconds() >= last) return 0;
  Sleep(POLL_MS);
  return 1;
}

static HANDLE handle_of(int file) { return (HANDLE)_get_osfhandle(file); }

static int open_file(const char *path, DWORD rights, DWORD sharing, DWORD disposition) {
  wchar_t *wide = to_utf16(path);
  HANDLE handle = INVALID_HANDLE_VALUE;
  int error = ENOMEM;
  for (const double last = monotonic_seconds() + READER_WAIT_S; wide;) {
    handle = CreateFileW(wide, rights, sharing, NULL, disposition, FILE_ATTRIBUTE_NORMAL, NULL);
    error = handle == INVALID_HANDLE_VALUE ? last_errno() : 0;
    if (!should_retry(error, last)) break;
  }
  free(wide);
  const int file = error ? -1 : _open_osfhandle((intptr_t)handle, _O_BINARY | _O_NOINHERIT);
  if (!error && file < 0) CloseHandle(handle);
  errno = error ? error : EMFILE;
  return file;
}

/* The C library's copy of the environment lacks what a program with another C library has set. */
char *os_variable(const char *variable) {
  wchar_t *name = to_utf16(variable);
  const DWORD room = name ? GetEnvironmentVariableW(name, NULL, 0) : 0;
  wchar_t *value = room ? calloc(room, sizeof *value) : NULL;
  const DWORD length = value ? GetEnvironmentVariableW(name, value, room) : 0;
  char *text = length && length < room ? to_utf8(value) : NULL;
  free(value);
  free(name);
  return text;
}

/* Returns a variable's value with an ending, or null if it is not set. */
static char *under(const char *variable, const char *ending) {
  char *folder = os_variable(variable), *path = folder ? formatted("%s%s", folder, ending) : NULL;
  free(folder);
  return path;
}

char *os_absolute_path(const char *given) {
  const int is_in_home = given[0] == '~' && (given[1] == '/' || given[1] == '\\');
  char *expanded = is_in_home ? under("USERPROFILE", given + 1) : NULL;
  wchar_t *wide = to_utf16(expanded ? expanded : given);
  wchar_t *full = wide ? _wfullpath(NULL, wide, 0) : NULL;
  char *path = to_utf8(full);
  free(full);
  free(wide);
  free(expanded);
  return path;
}

/* These are the folders that platformdirs gives. */
char *user_data_folder(void) { return under("LOCALAPPDATA", "/clgemm_tuner"); }
char *user_cache_folder(void) { return under("LOCALAPPDATA", "/clgemm_tuner/Cache"); }

int os_open_to_read(const char *path) {
  return open_file(path, GENERIC_READ, SHARE_ALL, OPEN_EXISTING);
}

static DWORD attributes_of(const char *path) {
  wchar_t *wide = to_utf16(path);
  const DWORD attributes = wide ? GetFileAttributesW(wide) : INVALID_FILE_ATTRIBUTES;
  free(wide);
  return attributes;
}

/* A new file gets its permissions from its folder, as the old one did. */
int os_create_draft(const char *draft, const char *path) {
  const DWORD old = attributes_of(path);
  if (old == INVALID_FILE_ATTRIBUTES || !(old & FILE_ATTRIBUTE_READONLY))
    return open_file(draft, GENERIC_WRITE, SHARE_ALL, CREATE_NEW);
  errno = EACCES;
  return -1;
}

/* filelock locks the first byte. It deletes the file afterwards, unless it is open as it is here.
 */
int os_try_lock(const char *path) {
  const int file = open_file(path, GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE,
                             OPEN_ALWAYS);
  if (file < 0 || LockFile(handle_of(file), 0, 0, 1, 0)) return file;
  const int error = last_errno();
  _close(file);
  errno = error;
  return -1;
}

void os_unlock(int file) { UnlockFile(handle_of(file), 0, 0, 1, 0); }

int os_size_of(int file, unsigned long long *size) {
  LARGE_INTEGER found;
  if (GetFileType(handle_of(file)) != FILE_TYPE_DISK) return EINVAL;
  if (!GetFileSizeEx(handle_of(file), &found)) return last_errno();
  *size = (unsigned long long)found.QuadPart;
  return 0;
}

int os_rename(const char *draft, const char *path) {
  wchar_t *from = to_utf16(draft), *to = to_utf16(path);
  int error = ENOMEM;
  for (const double last = monotonic_seconds() + WRITER_WAIT_S; from && to;) {
    error = MoveFileExW(from, to, MOVEFILE_REPLACE_EXISTING) ? 0 : last_errno();
    if (!should_retry(error, last)) break;
  }
  free(from);
  free(to);
  return error;
}

int os_make_folder(const char *path) {
  wchar_t *wide = to_utf16(path);
  const int error = !wide ? ENOMEM : CreateDirectoryW(wide, NULL) ? 0 : last_errno();
  free(wide);
  /* For a drive or a share, the error is not that it exists. */
  return error && attributes_of(path) == INVALID_FILE_ATTRIBUTES ? error : 0;
}

void os_remove(const char *path) {
  wchar_t *wide = to_utf16(path);
  if (wide) DeleteFileW(wide);
  free(wide);
}

/* Whether this is the user, or the owner of the user's new files, which may be a group. */
static int is_this_user(PSID account) {
  static const TOKEN_INFORMATION_CLASS roles[] = {TokenUser, TokenOwner};
  union {
    PSID account; /* both answers begin with it */
    char room[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
  } answer;
  HANDLE token;
  DWORD size;
  int is_same = 0;
  if (!OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token)) return 0;
  for (int i = 0; i < 2 && !is_same; i++)
    is_same = GetTokenInformation(token, roles[i], &answer, sizeof answer, &size) &&
              EqualSid(account, answer.account);
  CloseHandle(token);
  return is_same;
}

static int is_root(PSID account) {
  return IsWellKnownSid(account, WinBuiltinAdministratorsSid) ||
         IsWellKnownSid(account, WinLocalSystemSid);
}

static int is_trusted(PSID account) { return is_this_user(account) || is_root(account); }

static int lets_others_write(ACCESS_ALLOWED_ACE *rule) {
  static const SID_IDENTIFIER_AUTHORITY of_apps = {SECURITY_APP_PACKAGE_AUTHORITY};
  if (rule->Header.AceType != ACCESS_ALLOWED_ACE_TYPE || !(rule->Mask & CHANGING_RIGHTS)) return 0;
  PSID account = &rule->SidStart;
  /* A rule for a packaged app gives it nothing that its user lacks. */
  const int is_app = memcmp(GetSidIdentifierAuthority(account), &of_apps, sizeof of_apps) == 0;
  return !is_app && !is_trusted(account) && !IsWellKnownSid(account, WinCreatorOwnerRightsSid);
}

/* Returns whether the owner passes the test and, if `is_private`, whether others cannot write. */
static int has_owner(int file, int (*test)(PSID), int is_private) {
  PSECURITY_DESCRIPTOR security;
  PSID owner;
  PACL rules; /* null lets everybody do everything */
  if (GetSecurityInfo(handle_of(file), SE_FILE_OBJECT,
                      OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION, &owner, NULL, &rules,
                      NULL, &security))
    return 0;
  int passes = owner && test(owner) && (rules || !is_private);
  void *rule;
  for (DWORD i = 0; passes && is_private && i < rules->AceCount; i++)
    passes = GetAce(rules, i, &rule) && !lets_others_write(rule);
  LocalFree(security);
  return passes;
}

int os_is_trusted(int file) { return has_owner(file, is_trusted, 1); }

static int belongs_to(const char *path, int (*test)(PSID)) {
  const int file = open_file(path, READ_CONTROL, SHARE_ALL, OPEN_EXISTING);
  const int belongs = file >= 0 && has_owner(file, test, 0);
  if (file >= 0) _close(file);
  return belongs;
}

int is_own_file(const char *path) { return belongs_to(path, is_this_user); }
int is_roots_file(const char *path) { return belongs_to(path, is_root); }

void os_list(const char *folder, void (*visit)(const char *name, void *state), void *state) {
  char *pattern = formatted("%s/*", folder);
  wchar_t *wide = to_utf16(pattern);
  WIN32_FIND_DATAW entry;
  HANDLE listing = wide ? FindFirstFileW(wide, &entry) : INVALID_HANDLE_VALUE;
  free(wide);
  free(pattern);
  if (listing == INVALID_HANDLE_VALUE) return;
  do {
    char *name = to_utf8(entry.cFileName);
    if (name) visit(name, state);
    free(name);
  } while (FindNextFileW(listing, &entry));
  FindClose(listing);
}

void os_lock_stderr(void) { _lock_file(stderr); }

/* Standard error has a buffer here, unless it is a console. */
void os_unlock_stderr(void) {
  fflush(stderr);
  _unlock_file(stderr);
}

/* No process forks. */
void at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
  (void)before;
  (void)in_parent;
  (void)in_child;
}
#endif
