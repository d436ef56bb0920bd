#include "cblas/other_libraries.h"

#include <stddef.h>

#ifdef _WIN32
#include <windows.h>

/* Returns what a module exports under this name. This package's own libraries do not count. */
static void *exported(HMODULE module, const char *name) {
  if (!module || GetProcAddress(module, "clgemm_tuner_version")) return NULL;
  const union {
    FARPROC function;
    void *address;
  } found = {GetProcAddress(module, name)};
  return found.address;
}

/* Windows has no order of libraries and no system's BLAS, so the usual names are tried. */
void *function_of_other_blas(const char *name) {
  static const char *const files[] = {"libopenblas.dll", "openblas.dll", "libblas.dll"};
  void *symbol = NULL;
  for (size_t i = 0; i < sizeof files / sizeof *files && !symbol; i++)
    symbol = exported(LoadLibraryExA(files[i], NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS), name);
  return symbol;
}

/* A DLL always calls its own handler, so a program has to export the one that it wants. */
void *hidden_handler(const char *name) { return exported(GetModuleHandleW(NULL), name); }
#else
#include <dlfcn.h>

void *function_of_other_blas(const char *name) {
  static char inside;
  Dl_info ours, its;
  void *symbol = dlsym(RTLD_NEXT, name);
  /* A BLAS that a module has loaded for itself, as NumPy's do, is not among the next libraries. */
  void *library = symbol ? NULL : dlopen("libblas.so.3", RTLD_LAZY);
  if (library) symbol = dlsym(library, name);
  if (!symbol || !dladdr(symbol, &its) || !dladdr(&inside, &ours)) return NULL;
  return its.dli_fbase == ours.dli_fbase ? NULL : symbol;
}

/* Returns the handler that preloading this library has hidden, as it hides Octave's, or null. Those
 * of BLAS and LAPACK themselves do not count, since they may end the program. */
void *hidden_handler(const char *name) {
  static const char *const of_blas_or_lapack[] = {"dgemm_", "cblas_dgemm", "ilaver_"};
  Dl_info its, other;
  void *handler = dlsym(RTLD_NEXT, name);
  void *library =
      handler && dladdr(handler, &its) ? dlopen(its.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  if (!library) return NULL;
  for (size_t i = 0; i < sizeof of_blas_or_lapack / sizeof *of_blas_or_lapack; i++) {
    void *symbol = dlsym(library, of_blas_or_lapack[i]);
    if (symbol && dladdr(symbol, &other) && other.dli_fbase == its.dli_fbase) handler = NULL;
  }
  dlclose(library);
  return handler;
}
#endif
