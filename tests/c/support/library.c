#include "library.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "awkward.h"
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
  const struct calm calm = begin_awkwardness();
  ffi_call(&function->interface, FFI_FN(function->address), &result, arguments);
  end_awkwardness(&calm, function->name);
  return result;
}

void intercept_next_call(ffi_arg (*interceptor)(struct function *function, void **arguments)) {
  next_interceptor = interceptor;
}

static void bind_functions(void *copy) {
  handle = copy;
  for (struct function *function = functions; function < functions + function_count; ++function) {
    function->address = dlvsym(handle, function->name, function->version);
    if (!function->address) fail_with("%s", dlerror());
    assert_int_equal(
        ffi_prep_cif(&function->interface, FFI_DEFAULT_ABI, function->count, function->result, function->types),
        FFI_OK);
  }
}

void use_library(void *copy) {
  if (handle) defer(bind_functions, handle);
  bind_functions(copy);
}

const char *library_path(void) {
  const char *other = getenv("KEEL_TEST_LIBRARY"); /* Another build, such as one with libstdc++ linked in. */
  return other ? other : LIBRARY_PATH;
}

void *load_library(void) {
  if (handle) return handle;
  void *loaded = dlopen(library_path(), RTLD_NOW | RTLD_LOCAL);
  if (!loaded) fail_with("%s", dlerror());
  bind_functions(loaded);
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
