/* Views, and copies between any two layouts. */
#include "conformance.h"

static keel_tensor *reshaped(keel_tensor *tensor, const int64_t *shape, size_t rank) {
  keel_tensor *result = NULL;
  assert_ok(keel_tensor_reshape(tensor, shape, rank, &result));
  return keep_tensor(result);
}

TEST(slices_follow_pythons_rules) {
  keel_tensor *tensor = counting(device, SHAPE(6));
  assert_floats(slice(tensor, 0, 1, 5, 2), FLOATS(1, 3));
  assert_floats(slice(tensor, -1, -2, INT64_MAX, 1), FLOATS(4, 5));
  assert_floats(slice(tensor, 0, -100, 2, 1), FLOATS(0, 1));
  assert_floats(slice(tensor, 0, INT64_MAX, INT64_MIN, -2), FLOATS(5, 3, 1));
  assert_floats(slice(tensor, 0, 4, 1, -1), FLOATS(4, 3, 2));
  assert_floats(slice(tensor, 0, 2, 6, INT64_MAX), FLOATS(2));
  assert_floats(slice(tensor, 0, 2, INT64_MIN, INT64_MIN), FLOATS(2));
  assert_shape(slice(tensor, 0, 4, 2, 1), SHAPE(0));
  assert_shape(slice(tensor, 0, 6, 9, 1), SHAPE(0));
}

TEST(permuting_reorders_the_axes) {
  keel_tensor *tensor = counting(device, SHAPE(2, 3, 2));
  keel_tensor *permuted = NULL;
  assert_ok(keel_tensor_permute(tensor, INTS(2, 0, 1), &permuted));
  assert_shape(keep_tensor(permuted), SHAPE(2, 2, 3));
  assert_floats(permuted, FLOATS(0, 2, 4, 6, 8, 10, 1, 3, 5, 7, 9, 11));
  assert_refused(keel_tensor_permute(tensor, INTS(0, 0, 1), &permuted), "axes");
  assert_status(keel_tensor_permute(tensor, INTS(1, 0), &permuted), KEEL_INVALID_ARGUMENT);
}

TEST(reshaping_keeps_the_order_and_never_copies) {
  keel_tensor *tensor = counting(device, SHAPE(2, 6));
  assert_shape(reshaped(tensor, SHAPE(-1, 2, 2)), SHAPE(3, 2, 2));

  keel_tensor *columns = slice(tensor, 1, 0, 4, 1);
  keel_tensor *split = reshaped(columns, SHAPE(2, 2, 2));
  assert_floats(split, FLOATS(0, 1, 2, 3, 6, 7, 8, 9));
  assert_ok(keel_tensor_fill(split, -1, NULL, NULL));
  assert_floats(tensor, FLOATS(-1, -1, -1, -1, 4, 5, -1, -1, -1, -1, 10, 11));

  keel_tensor *refused = NULL;
  assert_refused(keel_tensor_reshape(columns, SHAPE(8), &refused), "strides");
  assert_refused(keel_tensor_reshape(tensor, SHAPE(5, -1), &refused), "shape");
  assert_refused(keel_tensor_reshape(tensor, SHAPE(-1, -1), &refused), "shape");
}

TEST(a_view_may_repeat_reverse_and_overlap_elements) {
  keel_tensor *tensor = counting(device, SHAPE(6));
  assert_floats(view(tensor, SHAPE(2, 2), NONE, 1), FLOATS(1, 2, 3, 4));
  assert_floats(view(tensor, SHAPE(2, 3), INTS(0, 2), 0), FLOATS(0, 2, 4, 0, 2, 4));
  assert_floats(view(tensor, SHAPE(2, 2), INTS(-3, 1), 4), FLOATS(4, 5, 1, 2));
  assert_floats(view(tensor, SHAPE(3, 2), INTS(1, 1), 0), FLOATS(0, 1, 1, 2, 2, 3));
}

TEST(a_view_may_reach_all_of_the_storage_and_no_more) {
  keel_tensor *middle = slice(counting(device, SHAPE(6)), 0, 2, 4, 1);
  assert_floats(view(middle, SHAPE(6), NONE, -2), FLOATS(0, 1, 2, 3, 4, 5));
  keel_tensor *refused = NULL;
  assert_refused(keel_tensor_view(middle, (int64_t[]){5}, INTS(1), 0, &refused), "storage");
  assert_refused(keel_tensor_view(middle, (int64_t[]){4}, INTS(-1), 0, &refused), "storage");
  assert_refused(keel_tensor_view(middle, (int64_t[]){1}, INTS(1), -3, &refused), "storage");
}

TEST(writing_to_a_view_touches_only_its_elements) {
  keel_tensor *tensor = zeros(device, SHAPE(2, 3));
  assert_ok(
      keel_tensor_write(transposed(slice(tensor, 1, 2, INT64_MIN, -2)), (float[]){1, 2, 3, 4}, 4 * sizeof(float)));
  assert_floats(tensor, FLOATS(3, 0, 1, 4, 0, 2));
}

static void check_strided_copy(keel_device *to, keel_device *from, keel_queue *on) {
  keel_tensor *source = transposed(slice(counting(from, SHAPE(2, 3)), 1, INT64_MAX, INT64_MIN, -1));
  keel_tensor *target = zeros(to, SHAPE(3, 4));
  assert_ok(keel_tensor_copy(slice(target, 1, 1, 4, 2), source, on, NULL));
  if (on) assert_ok(keel_queue_synchronize(on, PATIENCE));
  assert_floats(target, FLOATS(0, 2, 0, 5, 0, 1, 0, 4, 0, 0, 0, 3));
}

TEST(strided_copies_work_within_the_device_and_to_and_from_the_host) {
  keel_device *host = open_host(1);
  keel_queue *queues[] = {queue, NULL};
  for (size_t i = 0; i < COUNT(queues); ++i) {
    check_strided_copy(device, device, queues[i]);
    check_strided_copy(device, host, queues[i]);
    check_strided_copy(host, device, queues[i]);
  }
}

TEST(a_queued_copy_reads_its_source_when_its_turn_comes) {
  keel_device *host = open_host(1);
  keel_tensor *source = zeros(host, SHAPE(2, 2)), *middle = zeros(device, SHAPE(2, 2)),
              *target = zeros(host, SHAPE(2, 2));
  struct gate *gate = hold_queue(queue);
  assert_ok(keel_tensor_copy(middle, transposed(source), queue, NULL));
  assert_ok(keel_tensor_copy(target, middle, queue, NULL));
  assert_ok(keel_tensor_write(source, (float[]){1, 2, 3, 4}, 4 * sizeof(float)));
  open_gate(gate);
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
  assert_floats(target, FLOATS(1, 3, 2, 4));
}

TEST(a_large_odd_sized_copy_transposes_every_element) {
  enum { ROWS = 301, COLUMNS = 517 };
  keel_tensor *target = zeros(device, SHAPE(COLUMNS, ROWS));
  assert_ok(keel_tensor_copy(target, transposed(counting(device, SHAPE(ROWS, COLUMNS))), NULL, NULL));
  float *expected = case_memory(byte_count(target));
  for (int column = 0; column < COLUMNS; ++column) {
    for (int row = 0; row < ROWS; ++row) expected[column * ROWS + row] = (float)(row * COLUMNS + column);
  }
  assert_floats(target, expected, (size_t)ROWS * COLUMNS);
}

TEST(a_copy_neither_converts_nor_broadcasts) {
  keel_tensor *target = counting(device, SHAPE(2, 2));
  assert_refused(keel_tensor_copy(target, new_tensor(device, KEEL_I32, SHAPE(2, 2)), queue, NULL), "i32");
  assert_refused(keel_tensor_copy(target, zeros(device, SHAPE(2)), queue, NULL), "source");
  assert_refused(keel_tensor_copy(target, zeros(open_host(1), SHAPE(4)), queue, NULL), "source");
  assert_floats(target, FLOATS(0, 1, 2, 3));
}

TEST(a_copy_onto_part_of_its_source_is_refused) {
  keel_tensor *tensor = counting(device, SHAPE(4));
  assert_refused(keel_tensor_copy(slice(tensor, 0, 1, 4, 1), slice(tensor, 0, 0, 3, 1), NULL, NULL), "overlap");
  assert_ok(keel_tensor_copy(slice(tensor, 0, 2, 4, 1), slice(tensor, 0, 0, 2, 1), NULL, NULL));
  assert_floats(tensor, FLOATS(0, 1, 0, 1));
}
