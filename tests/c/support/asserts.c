#include "asserts.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "objects.h"

void check_status(keel_status got, keel_status expected, const char *text, const char *call, const char *file,
                  int line) {
  if (got == expected && (got == KEEL_OK || strstr(keel_last_error(), text))) return;
  fail_at(file, line, "%s\n  expected %s \"%s\"\n  and gave %s \"%s\"", call, keel_status_name(expected), text,
          keel_status_name(got), got == KEEL_OK ? "" : keel_last_error());
}

void check_contains(const char *text, const char *part, const char *file, int line) {
  if (!strstr(text, part)) fail_at(file, line, "\"%s\" is not in \"%s\"", part, text);
}

void check_floats(keel_tensor *tensor, const float *expected, size_t count, double tolerance, const char *file,
                  int line) {
  _assert_int_equal(describe(tensor).dtype, KEEL_F32, file, line);
  _assert_int_equal(element_count(tensor), count, file, line);
  const float *got = contents(tensor);
  for (size_t i = 0; i < count; ++i) {
    if (got[i] == expected[i] || fabsf(got[i] - expected[i]) <= tolerance) continue;
    fail_at(file, line, "element %zu is %.9g, not %.9g", i, got[i], expected[i]);
  }
}

void check_same_bits(keel_tensor *left, keel_tensor *right, const char *file, int line) {
  _assert_int_equal(byte_count(left), byte_count(right), file, line);
  const size_t size = keel_dtype_size(describe(left).dtype), count = element_count(left);
  const char *first = contents(left), *second = contents(right);
  if (memcmp(first, second, count * size) == 0) return;
  size_t i = 0;
  while (memcmp(first + i * size, second + i * size, size) == 0) ++i;
  fail_at(file, line, "the tensors first differ at element %zu of %zu", i, count);
}

static void check_sizes(const int64_t *got, size_t got_rank, const int64_t *shape, size_t rank, const char *file,
                        int line) {
  if (got_rank != rank) fail_at(file, line, "the rank is %zu, not %zu", got_rank, rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    if (got[axis] != shape[axis])
      fail_at(file, line, "axis %zu has %" PRId64 ", not %" PRId64, axis, got[axis], shape[axis]);
  }
}

void check_shape(keel_tensor *tensor, const int64_t *shape, size_t rank, const char *file, int line) {
  const keel_tensor_desc desc = describe(tensor);
  check_sizes(desc.shape, desc.rank, shape, rank, file, line);
}

void check_type(keel_tensor_type type, keel_dtype dtype, const int64_t *shape, size_t rank, const char *file,
                int line) {
  _assert_string_equal(keel_dtype_name(type.dtype), keel_dtype_name(dtype), file, line);
  check_sizes(type.shape, type.rank, shape, rank, file, line);
}
