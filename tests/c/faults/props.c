/* The objects and checks that many scenarios need. */
#include "scenario.h"

enum { MOST_ELEMENTS = 1 << 16 };

static _Thread_local float elements[MOST_ELEMENTS];

void settle_release(void *unused) {
  (void)unused;
  --callbacks_due;
}

keel_status settle_callback(void *unused, keel_status status) {
  (void)status;
  settle_release(unused);
  return KEEL_OK;
}

static keel_status close_device(void *device) { return keel_device_close(device, PATIENCE); }

keel_device *some_device(const char *name, const keel_attr *options, size_t count) {
  MAKE(device, device, keel_device_open(name, options, count, &device));
  at_end_of_stage(close_device, device);
  return device;
}

static size_t count_elements(keel_tensor *tensor) {
  keel_tensor_desc desc = {.size = sizeof desc};
  MUST(keel_tensor_describe(tensor, &desc));
  size_t count = 1;
  for (size_t axis = 0; axis < desc.rank; ++axis) count *= desc.shape[axis];
  EXPECT(count <= MOST_ELEMENTS);
  return count;
}

keel_tensor *some_tensor(keel_device *device, float first, const int64_t *shape, size_t rank) {
  MAKE(tensor, tensor, keel_tensor_create(device, KEEL_F32, shape, rank, NONE, &tensor));
  const size_t count = count_elements(tensor);
  for (size_t i = 0; i < count; ++i) elements[i] = first + (float)i;
  MUST(keel_tensor_write(tensor, elements, count * sizeof(float)));
  return tensor;
}

static size_t read_elements(keel_tensor *tensor) {
  const size_t count = count_elements(tensor);
  MUST(keel_tensor_read(tensor, elements, count * sizeof(float)));
  return count;
}

void expect_progression(keel_tensor *tensor, float first, float step) {
  const size_t count = read_elements(tensor);
  for (size_t i = 0; i < count; ++i) {
    const float expected = first + step * (float)i;
    if (elements[i] != expected) complain("element %zu of %zu is %g, and not %g", i, count, elements[i], expected);
  }
}

void expect_same_bits_as_ever(keel_tensor *tensor, int line) {
  expect_as_ever(elements, read_elements(tensor) * sizeof(float), line, "a tensor");
}
