/* Storage: allocating, describing, reading, writing, wrapping and filling. */
#include "conformance.h"

TEST(a_new_tensor_is_dense_and_aligned) {
  keel_tensor *tensor = new_tensor(device, KEEL_F16, SHAPE(2, 3, 5));
  const keel_tensor_desc desc = describe(tensor);
  assert_int_equal(desc.dtype, KEEL_F16);
  assert_int_equal(desc.flags, 0);
  assert_shape(tensor, SHAPE(2, 3, 5));
  assert_memory_equal(desc.strides, ((int64_t[]){15, 5, 1}), 3 * sizeof(int64_t));
  /* Elsewhere, the memory may be a handle and not an address. */
  assert_int_equal(((is_host(device) ? (uintptr_t)desc.memory : 0) + desc.offset) % 64, 0);
}

TEST(a_tensor_gives_the_context_that_made_it) {
  keel_device *owner = NULL;
  assert_ok(keel_tensor_device(slice(zeros(device, SHAPE(4)), 0, 1, 3, 1), &owner));
  assert_ptr_equal(keep_device(owner), device);
}

TEST(every_type_keeps_every_bit_through_a_write_a_copy_and_a_read) {
  /* As floats, these bytes include subnormals and NaNs with payloads. */
  uint8_t bytes[33 * 8];
  for (size_t i = 0; i < sizeof bytes; ++i) bytes[i] = i < 16 ? 0xFF : i < 32 ? i % 8 == 0 : (uint8_t)(i * 37);
  uint8_t truths[33];
  for (size_t i = 0; i < sizeof truths; ++i) truths[i] = i % 3 == 0;

  for (keel_dtype dtype = KEEL_F32; dtype <= KEEL_BOOL; ++dtype) {
    const uint8_t *data = dtype == KEEL_BOOL ? truths : bytes;
    keel_tensor *source = tensor_from(device, dtype, SHAPE(3, 11), data);
    keel_tensor *target = transposed(new_tensor(device, dtype, SHAPE(11, 3)));
    assert_ok_if_supported(keel_tensor_copy(target, source, NULL, NULL), target);
    assert_memory_equal(contents(target), data, byte_count(target));
  }
}

TEST(scalars_and_tensors_of_the_highest_rank_work) {
  keel_tensor *scalar = new_tensor(device, KEEL_F32, NONE);
  assert_ok(keel_tensor_fill(scalar, 7, NULL, NULL));
  assert_floats(scalar, FLOATS(7));

  const int64_t shape[KEEL_MAX_RANK] = {2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2};
  keel_tensor *target = zeros(device, shape, KEEL_MAX_RANK);
  assert_ok(keel_tensor_copy(target, counting(device, shape, KEEL_MAX_RANK), NULL, NULL));
  assert_floats(target, FLOATS(0, 1, 2, 3));
}

TEST(work_on_an_empty_tensor_succeeds) {
  keel_tensor *empty = new_tensor(device, KEEL_F32, SHAPE(3, 0));
  assert_ok(keel_tensor_write(empty, NONE));
  assert_ok(keel_tensor_read(empty, NONE));
  assert_ok(keel_tensor_copy(empty, new_tensor(open_host(1), KEEL_F32, SHAPE(3, 0)), queue, NULL));
  assert_ok(keel_event_wait(submit_fill(queue, empty, 1), PATIENCE));
}

TEST(sizes_past_the_limits_are_refused) {
  keel_tensor *tensor = POISON;
  const int64_t ones[KEEL_MAX_RANK + 1] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
  assert_fails(keel_tensor_create(device, KEEL_U8, ones, COUNT(ones), NONE, &tensor), KEEL_LIMIT_EXCEEDED, "rank");
  assert_fails(keel_tensor_create(device, KEEL_U8, SHAPE(KEEL_MAX_TENSOR_BYTES + 1), NONE, &tensor),
               KEEL_LIMIT_EXCEEDED, "shape");
  /* The product is 2^64, which wraps to 0. */
  assert_fails(keel_tensor_create(device, KEEL_U8, SHAPE(INT64_C(1) << 32, INT64_C(1) << 32), NONE, &tensor),
               KEEL_LIMIT_EXCEEDED, "shape");
  assert_null(tensor);
}

TEST(running_out_of_memory_is_an_error_that_passes) {
  keel_tensor *tensor = POISON;
  assert_status(keel_tensor_create(device, KEEL_U8, SHAPE(KEEL_MAX_TENSOR_BYTES), NONE, &tensor), KEEL_OUT_OF_MEMORY);
  assert_null(tensor);
  assert_floats(counting(device, SHAPE(2)), FLOATS(0, 1));
}

TEST(an_unknown_tensor_option_is_refused_by_name) {
  keel_tensor *tensor = NULL;
  assert_refused(keel_tensor_create(device, KEEL_F32, SHAPE(1), ATTRS(int_attr("pinnned", 1)), &tensor), "pinnned");
}

TEST(reads_and_writes_need_the_exact_size) {
  keel_tensor *tensor = counting(device, SHAPE(2));
  float data[3] = {9, 9, 9};
  assert_refused(keel_tensor_read(tensor, data, sizeof data), "bytes");
  assert_refused(keel_tensor_write(tensor, data, sizeof data[0]), "bytes");
  assert_true(data[0] == 9);
  assert_floats(tensor, FLOATS(0, 1));
}

TEST(reads_and_writes_wait_for_no_queue) {
  keel_tensor *tensor = zeros(device, SHAPE(2));
  hold_queue(queue);
  submit_fill(queue, tensor, 5);
  assert_ok(keel_tensor_write(tensor, (float[]){1, 2}, 2 * sizeof(float)));
  assert_floats(tensor, FLOATS(1, 2));
  assert_ok(keel_queue_cancel(queue));
}

TEST(fill_converts_its_value_to_each_type) {
  const struct {
    keel_dtype dtype;
    double value;
    const void *expected;
  } fills[] = {
      {KEEL_F32, -INFINITY, &(float){-INFINITY}},
      {KEEL_F16, 1.5, &(uint16_t){0x3E00}},
      {KEEL_BF16, 1.5, &(uint16_t){0x3FC0}},
      {KEEL_F64, 0.1, &(double){0.1}},
      {KEEL_I8, -100, &(int8_t){-100}},
      {KEEL_U8, 200, &(uint8_t){200}},
      {KEEL_I32, 16777217, &(int32_t){16777217}},
      {KEEL_I64, 0x1p40, &(int64_t){INT64_C(1) << 40}},
      {KEEL_BOOL, 1, &(uint8_t){1}},
  };
  for (size_t i = 0; i < COUNT(fills); ++i) {
    keel_tensor *tensor = new_tensor(device, fills[i].dtype, SHAPE(19));
    assert_ok(keel_event_wait(submit_fill(queue, tensor, fills[i].value), PATIENCE));
    const size_t size = keel_dtype_size(fills[i].dtype);
    const char *data = contents(tensor);
    for (size_t element = 0; element < 19; ++element)
      assert_memory_equal(data + element * size, fills[i].expected, size);
  }
}

TEST(wrapped_memory_is_shared_and_not_copied) {
  keel_tensor *original = counting(device, SHAPE(2, 3));
  keel_tensor *column = lend(device, slice(original, 1, 1, 2, 1), 0, NULL);
  assert_floats(column, FLOATS(1, 4));
  assert_ok(keel_tensor_fill(column, 9, NULL, NULL));
  assert_floats(original, FLOATS(0, 9, 2, 3, 9, 5));
}

TEST(wrapped_memory_goes_back_once_after_its_last_view) {
  struct owner *owner = new_owner();
  keel_tensor *wrapped = lend(device, counting(device, SHAPE(4)), 0, owner);
  keel_tensor *tail = slice(wrapped, 0, 2, 4, 1);
  drop(wrapped);
  assert_floats(tail, FLOATS(2, 3));
  assert_int_equal(owner->releases, 0);
  drop(tail);
  assert_int_equal(owner->releases, 1);
}

TEST(a_command_holds_wrapped_memory_until_it_ends) {
  struct owner *owner = new_owner();
  keel_tensor *original = zeros(device, SHAPE(2));
  keel_tensor *wrapped = lend(device, original, 0, owner);
  struct gate *gate = hold_queue(queue);
  keel_event *filled = submit_fill(queue, wrapped, 3);
  drop(wrapped);
  assert_int_equal(owner->releases, 0);

  open_gate(gate);
  assert_ok(keel_event_wait(filled, PATIENCE));
  assert_int_equal(owner->releases, 1);
  assert_floats(original, FLOATS(3, 3));
}

static void release_tensor(void *tensor) { keel_tensor_release(tensor); }

TEST(a_release_callback_may_release_handles) {
  struct owner *owner = new_owner();
  keel_tensor *inner = lend(device, zeros(device, SHAPE(2)), 0, owner);
  const keel_tensor_desc desc = describe(inner);
  keel_tensor *outer = NULL;
  assert_ok(keel_tensor_retain(inner));
  assert_ok(keel_tensor_wrap(device, &desc, release_tensor, inner, &outer));
  drop(inner);

  struct gate *gate = hold_queue(queue);
  keel_event *filled = submit_fill(queue, outer, 1);
  assert_ok(keel_tensor_release(outer));
  open_gate(gate);
  assert_ok(keel_event_wait(filled, PATIENCE));
  assert_int_equal(owner->releases, 1);
}

TEST(a_read_only_tensor_and_its_views_refuse_every_write) {
  keel_tensor *locked = lend(device, counting(device, SHAPE(2)), KEEL_TENSOR_READ_ONLY, NULL);
  keel_tensor *reversed = slice(locked, 0, INT64_MAX, INT64_MIN, -1);
  keel_tensor *other = zeros(device, SHAPE(2));
  keel_op *add = new_op(device, "elementwise", ATTRS(text_attr("op", "add")));
  assert_int_equal(describe(reversed).flags, KEEL_TENSOR_READ_ONLY);
  assert_refused(keel_tensor_write(locked, (float[]){5, 5}, 2 * sizeof(float)), "read-only");
  assert_refused(keel_tensor_fill(reversed, 5, NULL, NULL), "read-only");
  assert_refused(keel_tensor_copy(reversed, other, queue, NULL), "read-only");
  assert_refused(keel_op_run(add, TENSORS(other), TENSORS(locked), queue, NULL), "read-only");
  run(add, TENSORS(locked, reversed), TENSORS(other));
  assert_floats(other, FLOATS(1, 1));
}

TEST(a_descriptor_from_a_later_version_works_while_its_new_fields_are_zero) {
  struct {
    keel_tensor_desc known;
    int64_t later;
  } desc = {.known.size = sizeof desc};
  assert_ok(keel_tensor_describe(counting(device, SHAPE(2)), &desc.known));
  assert_int_equal(desc.later, 0);

  keel_tensor *tensor = NULL;
  desc.known.size = sizeof desc;
  assert_ok(keel_tensor_wrap(device, &desc.known, NULL, NULL, &tensor));
  assert_floats(keep_tensor(tensor), FLOATS(0, 1));
  desc.later = 1;
  assert_fails(keel_tensor_wrap(device, &desc.known, NULL, NULL, &tensor), KEEL_UNSUPPORTED, "desc");
}
