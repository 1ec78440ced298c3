/* Single operators, on operands small enough to check by eye. The Python suite holds the numerical oracles. */
#include "conformance.h"

static keel_op *elementwise(const char *op) { return new_op(device, "elementwise", ATTRS(text_attr("op", op))); }

static keel_tensor *weight_on(keel_device *owner) { return f32_tensor(owner, SHAPE(2, 3), FLOATS(1, 0, -1, 2, 3, 4)); }

/* Checks a linear with the weight above, as an input unless it is a constant of `op`. */
static void check_linear(keel_op *op, keel_tensor *weight) {
  keel_tensor *y = zeros(device, SHAPE(2, 2));
  run(op, TENSORS(counting(device, SHAPE(2, 3)), weight), TENSORS(y));
  assert_floats(y, FLOATS(-2, 11, -2, 38));
}

TEST(elementwise_broadcasts_strided_inputs) {
  keel_tensor *y = zeros(device, SHAPE(3, 2));
  run(elementwise("mul"), TENSORS(transposed(counting(device, SHAPE(2, 3))), f32_vector(device, FLOATS(1, 10))),
      TENSORS(y));
  assert_floats(y, FLOATS(0, 30, 1, 40, 2, 50));
}

TEST(integers_wrap_and_keep_all_of_their_bits) {
  keel_tensor *a = i64_vector(device, INTS(INT64_MAX, (INT64_C(1) << 53) + 1));
  run(elementwise("add"), TENSORS(a, i64_vector(device, INTS(1, 2))), TENSORS(a));
  assert_memory_equal(contents(a), ((int64_t[]){INT64_MIN, (INT64_C(1) << 53) + 3}), byte_count(a));
}

TEST(casts_round_to_even_and_saturate) {
  /* Each of the first two lies halfway between two values of the narrower type. */
  keel_tensor *f16 = converted(f32_vector(device, FLOATS(2049, 2051, 1e6F)), KEEL_F16);
  assert_floats(converted(f16, KEEL_F32), FLOATS(2048, 2052, INFINITY));
  keel_tensor *bf16 = converted(f32_vector(device, FLOATS(257, 259, -1)), KEEL_BF16);
  assert_floats(converted(converted(bf16, KEEL_F64), KEEL_F32), FLOATS(256, 260, -1));
  keel_tensor *i8 = converted(f32_vector(device, FLOATS(-1.9F, 300, -300, NAN)), KEEL_I8);
  assert_memory_equal(contents(i8), ((int8_t[]){-1, 127, -128, 0}), 4);
}

TEST(fill_follows_its_mask) {
  keel_tensor *y = zeros(device, SHAPE(2, 2)), *mask = tensor_from(device, KEEL_BOOL, SHAPE(2), (uint8_t[]){0, 7});
  run(new_op(device, "fill", ATTRS(int_attr("value", -1))), TENSORS(counting(device, SHAPE(2, 2)), mask), TENSORS(y));
  assert_floats(y, FLOATS(0, -1, 2, -1));
  run(new_op(device, "fill", ATTRS(real_attr("value", 0.5), ints_attr("shape", INTS(2, 2)))), NONE, TENSORS(y));
  assert_floats(y, FLOATS(0.5F, 0.5F, 0.5F, 0.5F));
}

TEST(linear_takes_a_weight_of_any_float_type_and_strides) {
  keel_op *linear = new_op(device, "linear", NONE);
  check_linear(linear, weight_on(device));
  check_linear(linear, converted(weight_on(device), KEEL_F16));
  check_linear(linear, converted(weight_on(device), KEEL_BF16));
  check_linear(linear, transposed(f32_tensor(device, SHAPE(3, 2), FLOATS(1, 2, 0, 3, -1, 4))));
}

TEST(an_optional_input_may_be_null_or_left_off) {
  keel_op *linear = new_op(device, "linear", NONE);
  keel_tensor *x = f32_vector(device, FLOATS(0, 1, 2)), *weight = weight_on(device), *y = zeros(device, SHAPE(2));
  keel_tensor *bias = f32_vector(device, FLOATS(100, 200)), *residual = f32_vector(device, FLOATS(1000, 2000));
  run(linear, TENSORS(x, weight, bias), TENSORS(y));
  assert_floats(y, FLOATS(98, 211));
  run(linear, TENSORS(x, weight, NULL, residual), TENSORS(y));
  assert_floats(y, FLOATS(998, 2011));
  run(linear, TENSORS(x, weight, bias, residual), TENSORS(y));
  assert_floats(y, FLOATS(1098, 2211));
}

TEST(an_empty_sum_is_zero_and_an_empty_output_is_no_work) {
  keel_op *linear = new_op(device, "linear", NONE);
  keel_tensor *y = f32_tensor(device, SHAPE(1, 2), FLOATS(9, 9));
  run(linear, TENSORS(zeros(device, SHAPE(1, 0)), zeros(device, SHAPE(2, 0))), TENSORS(y));
  assert_floats(y, FLOATS(0, 0));
  run(linear, TENSORS(zeros(device, SHAPE(0, 3)), weight_on(device)), TENSORS(zeros(device, SHAPE(0, 2))));
}

TEST(rms_norm_may_write_over_its_inputs) {
  keel_op *norm = new_op(device, "rms_norm", ATTRS(real_attr("epsilon", 11), real_attr("weight_offset", 1)));
  keel_tensor *x = f32_vector(device, FLOATS(1, 3)), *residual = f32_vector(device, FLOATS(0, 4));
  run(norm, TENSORS(x, f32_vector(device, FLOATS(5, 11)), NULL, residual), TENSORS(x, residual));
  /* The sum is (1, 7), and sqrt(25 + 11) is 6. */
  assert_floats(residual, FLOATS(1, 7));
  assert_floats_near(x, FLOATS(1, 14), 1e-5);
}

TEST(gather_picks_rows_and_wraps_a_negative_index) {
  keel_tensor *y = zeros(device, SHAPE(3, 2)), *index = tensor_from(device, KEEL_I32, SHAPE(3), (int32_t[]){2, -3, 2});
  run(new_op(device, "gather", NONE), TENSORS(counting(device, SHAPE(3, 2)), index), TENSORS(y));
  assert_floats(y, FLOATS(4, 5, 0, 1, 4, 5));
}

TEST(an_attribute_is_honoured_or_refused_and_never_ignored) {
  keel_tensor *y = zeros(device, SHAPE(2, 1));
  run(new_op(device, "gather", ATTRS(int_attr("axis", 1))),
      TENSORS(counting(device, SHAPE(2, 2)), i64_vector(device, INTS(1))), TENSORS(y));
  assert_floats(y, FLOATS(1, 3));
}

TEST(softmax_gives_zeros_for_a_row_that_is_all_hidden) {
  keel_tensor *x = f32_tensor(device, SHAPE(2, 2), FLOATS(1000, 1000, -INFINITY, -INFINITY)),
              *y = zeros(device, SHAPE(2, 2));
  run(new_op(device, "softmax", NONE), TENSORS(x), TENSORS(y));
  assert_floats_near(y, FLOATS(0.5F, 0.5F, 0, 0), 1e-6);
}

TEST(a_cache_is_updated_in_place_and_padding_is_skipped) {
  keel_op *store = new_op(device, "reshape_and_cache", NONE);
  keel_tensor *k = f32_tensor(device, SHAPE(3, 1, 1), FLOATS(10, 20, 30)), *cache = counting(device, SHAPE(2, 2, 1, 1));
  run(store, TENSORS(k, NULL, i64_vector(device, INTS(3, -1, 0))), TENSORS(cache));
  assert_floats(cache, FLOATS(30, 1, 2, 10));
  assert_fails(keel_op_run(store, TENSORS(k, NULL, i64_vector(device, INTS(0, 1, 4))), TENSORS(cache), NULL, NULL),
               KEEL_OUT_OF_RANGE, "slots");
}

TEST(a_constant_may_come_from_the_device_or_the_host) {
  keel_device *owners[] = {device, open_host(1)};
  for (size_t i = 0; i < COUNT(owners); ++i) {
    keel_tensor *stored = f32_tensor(owners[i], SHAPE(4, 2), FLOATS(9, 9, 1, 2, 0, 3, -1, 4));
    keel_tensor *rows = slice(stored, 0, 1, 4, 1), *weight = transposed(rows);
    keel_op *linear = new_op(device, "linear", ATTRS(constant_attr("weight", weight)));
    drop(weight);
    drop(rows);
    drop(stored);
    check_linear(linear, NULL);
  }
}

TEST(a_constant_goes_back_to_its_owner_by_the_time_that_its_operator_is_gone) {
  struct owner *owner = new_owner();
  keel_tensor *weight = lend(device, weight_on(device), 0, owner);
  keel_op *linear = new_op(device, "linear", ATTRS(constant_attr("weight", weight)));
  drop(weight);
  assert_int_equal(owner->releases, op_fact(linear, "constant_bytes") == 0);
  check_linear(linear, NULL);
  drop(linear);
  assert_int_equal(owner->releases, 1);
}

TEST(an_input_that_is_a_constant_cannot_be_passed_again) {
  keel_tensor *weight = weight_on(device);
  keel_op *linear = new_op(device, "linear", ATTRS(constant_attr("weight", weight)));
  assert_refused(
      keel_op_run(linear, TENSORS(zeros(device, SHAPE(3)), weight), TENSORS(zeros(device, SHAPE(2))), NULL, NULL),
      "weight");
}

TEST(attributes_that_do_not_fit_the_schema_are_refused_by_name) {
  keel_op *op = POISON;
  assert_fails(keel_op_create(device, "rmsnorm", NONE, &op), KEEL_NOT_FOUND, "rmsnorm");
  assert_refused(keel_op_create(device, "rms_norm", ATTRS(real_attr("epsilom", 1e-5)), &op), "epsilom");
  assert_refused(keel_op_create(device, "rms_norm", ATTRS(text_attr("epsilon", "1e-5")), &op), "epsilon");
  assert_refused(keel_op_create(device, "rms_norm", ATTRS(real_attr("epsilon", -1)), &op), "epsilon");
  assert_refused(keel_op_create(device, "rms_norm", ATTRS(real_attr("epsilon", NAN)), &op), "epsilon");
  assert_refused(keel_op_create(device, "rms_norm", ATTRS(real_attr("epsilon", 1), real_attr("epsilon", 1)), &op),
                 "epsilon");
  assert_refused(keel_op_create(device, "rms_norm", ATTRS(constant_attr("weight", (keel_tensor *)queue)), &op),
                 "weight");
  assert_refused(keel_op_create(device, "gather", ATTRS(real_attr("axis", 0.5)), &op), "axis");
  assert_refused(keel_op_create(device, "fill", ATTRS(int_attr("value", (INT64_C(1) << 53) + 1)), &op), "value");
  assert_refused(keel_op_create(device, "activation", NONE, &op), "kind");
  assert_refused(keel_op_create(device, "activation", ATTRS(text_attr("kind", "swish")), &op), "swish");
  assert_null(op);
}

TEST(tensors_that_do_not_fit_the_schema_are_refused_by_name) {
  keel_op *linear = new_op(device, "linear", NONE);
  keel_tensor *x = zeros(device, SHAPE(3)), *weight = weight_on(device), *y = counting(device, SHAPE(2));
  assert_refused(keel_op_run(linear, TENSORS(x), TENSORS(y), queue, NULL), "weight");
  assert_refused(keel_op_run(linear, TENSORS(x, transposed(weight)), TENSORS(y), queue, NULL), "weight");
  assert_refused(keel_op_run(linear, TENSORS(x, weight, x), TENSORS(y), queue, NULL), "bias");
  assert_refused(keel_op_run(linear, TENSORS(new_tensor(device, KEEL_I32, SHAPE(3)), weight), TENSORS(y), queue, NULL),
                 "i32");
  assert_refused(keel_op_run(linear, TENSORS(x, weight), TENSORS(zeros(device, SHAPE(3))), queue, NULL), "y");
  assert_refused(keel_op_run(linear, TENSORS(x, weight), TENSORS(new_tensor(device, KEEL_F16, SHAPE(2))), queue, NULL),
                 "f16");
  assert_refused(keel_op_run(linear, TENSORS(x, weight), NONE, queue, NULL), "y");
  assert_int_equal(queue_fact(queue, "submitted"), 0);
  assert_int_equal(queue_fact(queue, "failed"), 0);
  assert_floats(y, FLOATS(0, 1));
}

TEST(overlap_is_refused_unless_the_schema_allows_it) {
  keel_op *add = elementwise("add"), *linear = new_op(device, "linear", NONE), *norm = new_op(device, "rms_norm", NONE);
  keel_tensor *square = counting(device, SHAPE(2, 2)), *other = zeros(device, SHAPE(2, 2)),
              *row = counting(device, SHAPE(3));
  assert_refused(keel_op_run(linear, TENSORS(square, other), TENSORS(square), NULL, NULL), "overlap");
  assert_refused(keel_op_run(add, TENSORS(square), TENSORS(transposed(square)), NULL, NULL), "overlap");
  assert_refused(keel_op_run(add, TENSORS(slice(row, 0, 0, 2, 1)), TENSORS(slice(row, 0, 1, 3, 1)), NULL, NULL),
                 "overlap");
  assert_refused(keel_op_run(add, TENSORS(square), TENSORS(transposed(lend(device, square, 0, NULL))), NULL, NULL),
                 "overlap");
  assert_refused(
      keel_op_run(norm, TENSORS(square, slice(row, 0, 0, 2, 1), NULL, square), TENSORS(other, other), NULL, NULL),
      "overlap");
  assert_refused(keel_op_run(add, TENSORS(square), TENSORS(view(other, SHAPE(2, 2), INTS(0, 1), 0)), NULL, NULL),
                 "overlap");
  run(add, TENSORS(square, square), TENSORS(square));
  assert_floats(square, FLOATS(0, 2, 4, 6));
}

TEST(a_run_is_checked_again_when_only_its_addresses_have_changed) {
  keel_op *linear = new_op(device, "linear", NONE);
  keel_tensor *x = counting(device, SHAPE(2, 2)), *weight = counting(device, SHAPE(2, 2)),
              *y = zeros(device, SHAPE(2, 2));
  run(linear, TENSORS(x, weight), TENSORS(y));
  assert_refused(keel_op_run(linear, TENSORS(x, weight), TENSORS(x), NULL, NULL), "overlap");
  assert_refused(
      keel_op_run(linear, TENSORS(x, weight), TENSORS(lend(device, y, KEEL_TENSOR_READ_ONLY, NULL)), NULL, NULL),
      "read-only");
}

TEST(column_blocks_of_one_matrix_do_not_overlap) {
  keel_tensor *matrix = counting(device, SHAPE(2, 4));
  keel_tensor *left = slice(matrix, 1, 0, 2, 1), *right = slice(matrix, 1, 2, 4, 1);
  run(elementwise("add"), TENSORS(left, left), TENSORS(right));
  assert_floats(matrix, FLOATS(0, 1, 0, 2, 4, 5, 8, 10));
}

TEST(inference_gives_the_types_that_a_run_needs) {
  keel_tensor_type outputs[2] = {{0}};
  keel_op *linear =
      new_op(device, "linear", ATTRS(constant_attr("weight", weight_on(device)), text_attr("dtype", "f16")));
  assert_ok(keel_op_infer(linear, TYPES({KEEL_BF16, 3, {7, 5, 3}}), outputs, 1));
  assert_type(outputs[0], KEEL_F16, SHAPE(7, 5, 2));
  assert_refused(keel_op_infer(linear, TYPES({KEEL_BF16, 2, {7, 4}}), outputs, 1), "weight");

  keel_op *norm = new_op(device, "rms_norm", NONE);
  const keel_tensor_type rows = {KEEL_F32, 2, {7, 4}}, gains = {KEEL_F32, 1, {4}}, absent = {0};
  assert_ok(keel_op_infer(norm, TYPES(rows, gains, absent, rows), outputs, 2));
  assert_type(outputs[1], KEEL_F32, SHAPE(7, 4));
}

TEST(inference_checks_the_outputs_that_are_updated_in_place) {
  keel_op *store = new_op(device, "reshape_and_cache", NONE);
  const keel_tensor_type k = {KEEL_F32, 3, {5, 2, 8}}, slots = {KEEL_I32, 1, {5}}, absent = {0};
  keel_tensor_type cache = {KEEL_F16, 4, {3, 16, 2, 8}};
  assert_ok(keel_op_infer(store, TYPES(k, absent, slots), &cache, 1));
  assert_type(cache, KEEL_F16, SHAPE(3, 16, 2, 8));
  cache.shape[3] = 9;
  assert_refused(keel_op_infer(store, TYPES(k, absent, slots), &cache, 1), "k_cache");
}

TEST(an_operator_has_the_schema_of_its_name) {
  const keel_schema *schema = NULL;
  assert_ok(keel_op_schema(new_op(device, "linear", NONE), &schema));
  assert_string_equal(schema->name, "linear");
  assert_string_equal(schema->inputs[1].name, "weight");
}
