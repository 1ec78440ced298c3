#include "vendor.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const keel_services *services;
struct vendor vendor;
static keel_library *library;

void serve(const keel_services *keel) {
  services = keel;
  library = NULL; /* A plugin that stayed loaded has that of an earlier Keel. */
}

keel_status load_vendor(void) {
  static const keel_symbol symbols[] = {
#define AS_SYMBOL(name, fallbacks, flags) {"mockrt_" #name, fallbacks, offsetof(struct vendor, mockrt_##name), flags},
      VENDOR_SYMBOLS(AS_SYMBOL)
#undef AS_SYMBOL
  };
  static const keel_library_spec spec = {
      .size = sizeof spec,
      .name = "mockrt",
      .files = "libmockrt-next.so:libmockrt.so",
      .folders = "$MOCKRT_HOME/lib:.:" MOCKRT_FOLDER, /* The loader must skip the relative one. */
      .setting = "KEEL_MOCKRT_PATH",
      .flags = KEEL_LIBRARY_PINNED,
      .symbols = symbols,
      .symbol_count = sizeof symbols / sizeof symbols[0],
  };
  /* Other threads may be calling through `vendor` by the time that Keel counts the devices again. */
  return library ? KEEL_OK : services->library_open(services, &spec, &vendor, &library);
}

int64_t begin_call(const struct device *device) {
  const int64_t started_ns = services->now_ns();
  const mockrt_status status = vendor.mockrt_set_device(device->index); /* If this fails, so does the call. */
  services->library_called(library, SYMBOL_set_device, started_ns, status != MOCKRT_OK);
  return services->now_ns();
}

keel_status end_call(enum vendor_symbol symbol, int64_t started_ns, mockrt_status status) {
  services->library_called(library, symbol, started_ns, status != MOCKRT_OK && status != MOCKRT_TIMED_OUT);
  switch (status) {
    case MOCKRT_OK:
      return KEEL_OK;
    case MOCKRT_NO_MEMORY:
      return refuse(KEEL_OUT_OF_MEMORY, "mockrt: %s", vendor.mockrt_last_error());
    case MOCKRT_BAD_INDEX:
      return refuse(KEEL_OUT_OF_RANGE, "mockrt: %s", vendor.mockrt_last_error());
    case MOCKRT_TIMED_OUT:
      return refuse(KEEL_TIMEOUT, "mockrt: %s", vendor.mockrt_last_error());
    default:
      return refuse(KEEL_DEVICE_ERROR, "mockrt: %s", vendor.mockrt_last_error());
  }
}

keel_status refuse(keel_status status, const char *format, ...) {
  char message[256];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  return services->fail(status, message);
}

mockrt_tensor to_tensor(const keel_layout *layout, keel_buffer buffer) {
  static const mockrt_type types[] = {
      [KEEL_F32] = MOCKRT_F32, [KEEL_F16] = MOCKRT_F16, [KEEL_BF16] = MOCKRT_BF16,
      [KEEL_F64] = MOCKRT_F64, [KEEL_I8] = MOCKRT_I8,   [KEEL_U8] = MOCKRT_U8,
      [KEEL_I32] = MOCKRT_I32, [KEEL_I64] = MOCKRT_I64, [KEEL_BOOL] = MOCKRT_BOOL,
  };
  mockrt_tensor tensor = {
      .address = (char *)((intptr_t)buffer.memory + buffer.offset),
      .type = types[layout->type.dtype],
      .rank = layout->type.rank,
  };
  memcpy(tensor.shape, layout->type.shape, tensor.rank * sizeof tensor.shape[0]);
  memcpy(tensor.strides, layout->strides, tensor.rank * sizeof tensor.strides[0]);
  return tensor;
}
