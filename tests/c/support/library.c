#include "library.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "runner.h"

static void *handle;
static ffi_arg (*next_interceptor)(struct function *function, void **arguments);

ffi_arg call_function(struct function *function, void **arguments) {
  if (next_interceptor) {
    ffi_arg (*const interceptor)(struct function *, void **) = next_interceptor;
    next_interceptor = NULL;
    return interceptor(function, arguments);
  }
  ffi_arg result = 0;
  ffi_call(&function->interface, FFI_FN(function->address), &result, arguments);
  return result;
}

void intercept_next_call(ffi_arg (*interceptor)(struct function *function, void **arguments)) {
  next_interceptor = interceptor;
}

void *load_library(void) {
  if (handle) return handle;
  const char *other = getenv("KEEL_TEST_LIBRARY"); /* Another build, such as one with libstdc++ linked in. */
  handle = dlopen(other ? other : LIBRARY_PATH, RTLD_NOW | RTLD_LOCAL);
  if (!handle) fail_with("%s", dlerror());
  for (struct function *function = functions; function < functions + function_count; ++function) {
    function->address = dlvsym(handle, function->name, function->version);
    if (!function->address) fail_with("%s", dlerror());
    assert_int_equal(
        ffi_prep_cif(&function->interface, FFI_DEFAULT_ABI, function->count, function->result, function->types),
        FFI_OK);
  }
  return handle;
}

void unload_library(void) {
  if (handle) assert_int_equal(dlclose(handle), 0);
  handle = NULL;
}

static void unload_deferred(void *unused) {
  (void)unused;
  unload_library();
}

void reload_library(void) {
  unload_library();
  defer(unload_deferred, NULL);
  load_library();
}
