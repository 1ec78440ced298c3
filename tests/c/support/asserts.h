/* Assertions about Keel's statuses, messages and tensors. */
#ifndef TESTS_ASSERTS_H
#define TESTS_ASSERTS_H

#include <keel/keel.h>

#include "runner.h"

/* The call gives `status`, and keel_last_error() contains `text`. */
#define assert_fails(call, status, text) check_status(call, status, text, #call, __FILE__, __LINE__)
#define assert_refused(call, text) check_status(call, KEEL_INVALID_ARGUMENT, text, #call, __FILE__, __LINE__)
#define assert_status(call, status) check_status(call, status, "", #call, __FILE__, __LINE__)
#define assert_ok(call) check_status(call, KEEL_OK, "", #call, __FILE__, __LINE__)

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)

/* The elements of an f32 tensor are exactly these, in row-major order. */
#define assert_floats(tensor, ...) check_floats(tensor, __VA_ARGS__, 0.0, __FILE__, __LINE__)
#define assert_floats_near(tensor, ...) check_floats(tensor, __VA_ARGS__, __FILE__, __LINE__)
#define assert_same_bits(left, right) check_same_bits(left, right, __FILE__, __LINE__)
#define assert_shape(tensor, ...) check_shape(tensor, __VA_ARGS__, __FILE__, __LINE__)
#define assert_type(type, ...) check_type(type, __VA_ARGS__, __FILE__, __LINE__)

void check_status(keel_status got, keel_status expected, const char *text, const char *call, const char *file,
                  int line);
void check_contains(const char *text, const char *part, const char *file, int line);
void check_floats(keel_tensor *tensor, const float *expected, size_t count, double tolerance, const char *file,
                  int line);
void check_same_bits(keel_tensor *left, keel_tensor *right, const char *file, int line);
void check_shape(keel_tensor *tensor, const int64_t *shape, size_t rank, const char *file, int line);
void check_type(keel_tensor_type type, keel_dtype dtype, const int64_t *shape, size_t rank, const char *file, int line);

#endif
