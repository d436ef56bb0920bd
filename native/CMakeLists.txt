# The native library of clgemm_tuner. It needs the files that `db export --format library` generates.
cmake_minimum_required(VERSION 3.16)
project(clgemm_native C)

set(CLGEMM_EXPORT "${PROJECT_SOURCE_DIR}" CACHE PATH "The folder that holds generated/")
option(CLGEMM_CLBLAST "Build libclblast, which needs CLBlast's headers and a C++ compiler" ON)
option(CLGEMM_WERROR "Treat warnings as errors" OFF)
if(CLGEMM_EXPORT STREQUAL PROJECT_SOURCE_DIR AND NOT EXISTS "${CLGEMM_EXPORT}/generated")
  message(FATAL_ERROR "generated/ is missing. Run `make native` in a checkout, or build the project "
                      "that `clgemm-tuner db export --format library --output DIR` writes.")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

if(MSVC)
  message(FATAL_ERROR "Microsoft's compiler cannot build this library. Use MinGW-w64.")
endif()

find_package(OpenCL)
if(NOT OpenCL_FOUND)
  message(FATAL_ERROR "OpenCL's headers or its loader are missing. Install them (apt install ocl-icd-opencl-dev).")
endif()
find_package(Threads REQUIRED)
include(GNUInstallDirs)

set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
if(NOT CMAKE_LIBRARY_OUTPUT_DIRECTORY)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
endif()

# `make native` generates these only after it knows that the headers are installed.
set(generated "${CLGEMM_EXPORT}/generated")
set_source_files_properties(
  "${generated}/blas.c" "${generated}/clblast_c.c" "${generated}/clblast.cpp" PROPERTIES GENERATED ON)
set_property(DIRECTORY PROPERTY CLEAN_NO_CUSTOM ON)

add_library(clgemm_runtime OBJECT
  blas/call.c runtime/bound_plan.c runtime/call_log.c runtime/context_cache.c runtime/database.c
  runtime/device.c runtime/disk_cache.c runtime/dispatch.c runtime/lookup.c runtime/map.c
  runtime/os_posix.c runtime/os_windows.c
  runtime/plans_file.c runtime/pocl_threads.c runtime/probes.c runtime/programs.c
  runtime/record_file.c runtime/recorder.c runtime/runtime.c runtime/scratch.c runtime/system.c
  runtime/validation.c)
target_include_directories(clgemm_runtime PUBLIC "${PROJECT_SOURCE_DIR}" "${CLGEMM_EXPORT}")
target_compile_definitions(clgemm_runtime PUBLIC _GNU_SOURCE CL_TARGET_OPENCL_VERSION=120 CLGT_FUNCTION=extern)
target_compile_options(clgemm_runtime PUBLIC -Wall -Wextra -pedantic $<$<BOOL:${CLGEMM_WERROR}>:-Werror>)
target_link_libraries(clgemm_runtime PUBLIC OpenCL::OpenCL Threads::Threads m)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  # A driver's thread may still be running this library's code after a program has closed it.
  target_link_options(clgemm_runtime PUBLIC LINKER:-z,nodelete LINKER:--as-needed)
elseif(WIN32)
  # The DLLs need none of MinGW's own. Visibility has no effect in a DLL, so the names are listed.
  set(exports "${PROJECT_BINARY_DIR}/exports.txt")
  file(WRITE "${exports}"
    "{ global: CLBlast*; _ZN7clblast*; cblas_*; [a-z]*_; RowMajorStrg; clgemm_tuner_version; local: *; };")
  target_link_options(clgemm_runtime PUBLIC -static "LINKER:--version-script=${exports}")
  set(CMAKE_SHARED_LIBRARY_PREFIX "")
endif()

add_library(clgemm_blas SHARED
  cblas/arguments.c cblas/auxiliary.c cblas/host.c cblas/host_device.c cblas/other_libraries.c
  cblas/transfers.c "${generated}/blas.c")
target_link_libraries(clgemm_blas PRIVATE clgemm_runtime ${CMAKE_DL_LIBS})
install(TARGETS clgemm_blas)

if(CLGEMM_CLBLAST)
  find_path(CLBLAST_INCLUDE_DIR clblast_c.h)
  if(NOT CLBLAST_INCLUDE_DIR)
    message(FATAL_ERROR "CLBlast's headers are missing. Install them (apt install libclblast-dev), name "
                        "their folder with -DCLBLAST_INCLUDE_DIR=, or give -DCLGEMM_CLBLAST=OFF.")
  endif()
  enable_language(CXX)
  add_library(clblast SHARED
    clblast/caches.c clblast/checks.c clblast/routines.c
    "${generated}/clblast_c.c" "${generated}/clblast.cpp")
  set_target_properties(clblast PROPERTIES CXX_STANDARD 11)
  target_include_directories(clblast SYSTEM PRIVATE "${CLBLAST_INCLUDE_DIR}")
  target_compile_options(clblast PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions>)
  target_link_libraries(clblast PRIVATE clgemm_runtime)
  install(TARGETS clblast)
  if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    # With CLBlast's soname, preloading this would keep CLBlast itself from being loaded, and a
    # program that uses its internal symbols, as its own tests do, would not start.
    set_target_properties(clblast PROPERTIES SUFFIX .so.1 NO_SONAME ON)
    set(link "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libclblast.so")
    add_custom_command(TARGET clblast POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink libclblast.so.1 "${link}")
    install(FILES "${link}" TYPE LIB)
  endif()
endif()
