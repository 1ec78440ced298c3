/*
 * Loads the built library and calls it. No suite links to libkeel: generate_calls.py defines every keel_ function as a
 * call of call_function(), which goes through dlvsym and libffi.
 */
#ifndef TESTS_LIBRARY_H
#define TESTS_LIBRARY_H

#include <ffi.h>
#include <keel/keel.h>

#define MAX_PARAMETERS 12

struct parameter {
  const char *name;
  const char *type; /* As the header spells it. */
};

struct function {
  const char *name;
  const char *version;
  ffi_type *result;
  unsigned count;
  struct parameter parameters[MAX_PARAMETERS];
  ffi_type *types[MAX_PARAMETERS];
  ffi_cif interface;
  void *address;
};

extern struct function functions[];
extern const size_t function_count;

/* `arguments` points to each argument. Every result is an integer or a pointer. */
ffi_arg call_function(struct function *function, void **arguments);

/* Sends the next call to `interceptor` instead. Only for a suite that calls Keel from one thread. */
void intercept_next_call(ffi_arg (*interceptor)(struct function *function, void **arguments));

/* Sends calls to another loaded copy of the library. When the case or scope ends, they go back to the present one. */
void use_library(void *copy);

const char *library_path(void);
/* Gives the dlopen handle, loading the library if need be. */
void *load_library(void);
void unload_library(void);

/* Loads the library anew, so that it reads its settings again, and unloads it when the case ends. */
void reload_library(void);

#endif
