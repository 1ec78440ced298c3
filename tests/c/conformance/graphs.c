/* Graphs: symbols, constants, state, views, planned memory and fusion. */
#include "conformance.h"

static void add_output(keel_graph *graph, const char *name, keel_value value) {
  assert_ok(keel_graph_output(graph, name, value));
}

static keel_value add_slice(keel_graph *graph, keel_value value, int32_t axis, int64_t start, int64_t end,
                            int64_t step) {
  assert_ok(keel_graph_slice(graph, value, axis, start, end, step, &value));
  return value;
}

static keel_value add_reshape(keel_graph *graph, keel_value value, const char *shape) {
  assert_ok(keel_graph_reshape(graph, value, shape, &value));
  return value;
}

static keel_value add_transpose(keel_graph *graph, keel_value value) {
  assert_ok(keel_graph_permute(graph, value, INTS(1, 0), &value));
  return value;
}

/* state += addend, giving the new version. */
static keel_value accumulate(keel_graph *graph, keel_value state, keel_value addend) {
  keel_value updated = KEEL_VALUE_NONE;
  assert_ok(
      keel_graph_node(graph, "elementwise", ATTRS(text_attr("op", "add")), VALUES(state, addend), &state, &updated, 1));
  return updated;
}

static keel_tensor_type type_of(keel_graph *graph, keel_value value) {
  keel_tensor_type type;
  assert_ok(keel_graph_value_type(graph, value, &type));
  return type;
}

TEST(a_graph_runs_as_one_command_at_any_size_of_its_symbols) {
  keel_graph *graph = increments(3);
  keel_op *op = compile(graph, device, NONE);
  drop(graph);
  const int64_t sizes[] = {4, 1, 0, 4};
  for (size_t i = 0; i < COUNT(sizes); ++i) {
    keel_tensor *y = zeros(device, SHAPE(sizes[i]));
    assert_ok(keel_event_wait(submit(queue, op, TENSORS(counting(device, SHAPE(sizes[i]))), TENSORS(y)), PATIENCE));
    assert_floats(y, (const float[]){3, 4, 5, 6}, sizes[i]);
  }
  assert_int_equal(queue_fact(queue, "submitted"), COUNT(sizes));
  assert_int_equal(op_fact(op, "plans"), 3);
}

TEST(a_command_keeps_its_plan_while_many_other_shapes_are_planned) {
  enum { SHAPES = 300 };
  keel_op *op = compile(increments(2), device, NONE);
  keel_tensor *x = zeros(device, SHAPE(SHAPES)), *y = zeros(device, SHAPE(SHAPES));
  struct gate *gate = hold_queue(queue);
  for (int size = SHAPES; size > 0; --size)
    submit(queue, op, TENSORS(slice(x, 0, 0, size, 1)), TENSORS(slice(y, 0, 0, size, 1)));
  open_gate(gate);
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
  assert_floats(slice(y, 0, 0, SHAPES, SHAPES - 1), FLOATS(2, 2));
}

TEST(a_symbol_is_one_size_throughout_a_run) {
  keel_graph *graph = new_graph();
  const keel_value a = add_input(graph, "left", KEEL_F32, "tokens, 2"),
                   b = add_input(graph, "right", KEEL_F32, "tokens 1");
  add_output(graph, "sum", add_elementwise(graph, "add", a, b));
  keel_op *op = compile(graph, device, NONE);

  keel_tensor_type sum = {0};
  assert_ok(keel_op_infer(op, TYPES({KEEL_F32, 2, {5, 2}}, {KEEL_F32, 2, {5, 1}}), &sum, 1));
  assert_type(sum, KEEL_F32, SHAPE(5, 2));
  /* These would broadcast, were it not for the symbol. */
  keel_tensor *left = zeros(device, SHAPE(5, 2)), *y = zeros(device, SHAPE(5, 2));
  assert_refused(keel_op_run(op, TENSORS(left, zeros(device, SHAPE(1, 1))), TENSORS(y), NULL, NULL), "tokens");
  assert_refused(keel_op_run(op, TENSORS(left, left), TENSORS(y), NULL, NULL), "right");
  assert_refused(keel_op_run(op, TENSORS(left), TENSORS(y), NULL, NULL), "right");
}

TEST(a_compiled_graph_lists_its_inputs_then_its_outputs_and_state) {
  keel_graph *graph = new_graph();
  const keel_value total = add_state(graph, "total", KEEL_F32, "n"), x = add_input(graph, "x", KEEL_F32, "n");
  add_output(graph, "y", accumulate(graph, total, x));
  const keel_schema *schema = NULL;
  assert_ok(keel_op_schema(compile(graph, device, NONE), &schema));
  assert_int_equal(schema->input_count, 1);
  assert_int_equal(schema->output_count, 2);
  assert_string_equal(schema->inputs[0].name, "x");
  assert_string_equal(schema->inputs[0].shape, "n");
  assert_int_equal(schema->inputs[0].dtypes, KEEL_DTYPE_BIT(KEEL_F32));
  assert_string_equal(schema->outputs[0].name, "y");
  assert_string_equal(schema->outputs[1].name, "total");
  assert_int_equal(schema->outputs[1].flags, KEEL_PORT_IN_PLACE);
}

TEST(a_graph_says_when_it_has_gained_a_collective) {
  keel_graph *graph = new_graph();
  const keel_value x = add_input(graph, "x", KEEL_F32, "n");
  const keel_schema *schema = NULL;
  assert_ok(keel_graph_schema(graph, &schema));
  assert_int_equal(schema->flags, 0);
  add_node(graph, "all_reduce", NONE, VALUES(x));
  assert_ok(keel_graph_schema(graph, &schema));
  assert_int_equal(schema->flags, KEEL_SCHEMA_COLLECTIVE);
}

TEST(an_operator_and_a_queue_say_where_they_are) {
  keel_device *found = NULL;
  assert_ok(keel_op_device(new_op(device, "softmax", NONE), &found));
  assert_ptr_equal(keep_device(found), device);
  keel_facts *facts = NULL;
  assert_ok(keel_queue_facts(new_queue(device, NONE), &facts));
  assert_string_equal(text_fact(keep_facts(facts), "device"), text_fact(device_facts(device), "name"));
}

TEST(mistakes_are_refused_as_the_graph_is_built) {
  keel_graph *graph = new_graph();
  keel_value value = KEEL_VALUE_NONE;
  const keel_value x = add_input(graph, "x", KEEL_F32, "tokens 4"),
                   weight = add_constant(graph, zeros(device, SHAPE(2, 3)));
  assert_status(keel_graph_compile(graph, device, NONE, &(keel_op *){NULL}), KEEL_INVALID_ARGUMENT);
  assert_refused(keel_graph_node(graph, "linear", NONE, VALUES(x, weight), NULL, &value, 1), "weight");
  assert_fails(keel_graph_node(graph, "liner", NONE, VALUES(x), NULL, &value, 1), KEEL_NOT_FOUND, "liner");
  assert_refused(keel_graph_node(graph, "softmax", NONE, VALUES(x), &x, &value, 1), "state");
  assert_refused(keel_graph_state(graph, "x", KEEL_F32, "4", &value), "name");
  assert_refused(keel_graph_output(graph, "x", x), "name");
  assert_refused(keel_graph_reshape(graph, weight, "4 2", &value), "shape");

  add_output(graph, "y", add_elementwise(graph, "add", x, x));
  assert_refused(keel_graph_compile(graph, device, ATTRS(int_attr("fuze", 0)), &(keel_op *){NULL}), "fuze");
  assert_int_equal(op_fact(compile(graph, device, NONE), "nodes"), 1);
}

TEST(types_are_known_while_building_as_far_as_symbols_allow) {
  keel_graph *graph = new_graph();
  const keel_value x = add_input(graph, "x", KEEL_F16, "tokens 3");
  const keel_value y = add_node(graph, "linear", NONE, VALUES(x, add_constant(graph, zeros(device, SHAPE(8, 3)))));
  assert_type(type_of(graph, y), KEEL_F16, SHAPE(-1, 8));
  assert_type(type_of(graph, add_reshape(graph, y, "tokens -1 2")), KEEL_F16, SHAPE(-1, 4, 2));
  assert_type(type_of(graph, add_transpose(graph, add_slice(graph, y, -1, 1, INT64_MAX, 3))), KEEL_F16, SHAPE(3, -1));
  assert_type(type_of(graph, add_input(graph, "scalar", KEEL_I64, "")), KEEL_I64, NONE);
}

TEST(state_carries_over_from_run_to_run) {
  keel_graph *graph = new_graph();
  const keel_value before = add_state(graph, "total", KEEL_F32, "n"), x = add_input(graph, "x", KEEL_F32, "n");
  add_output(graph, "before", before);
  const keel_value after = accumulate(graph, before, x);
  add_output(graph, "squared", add_elementwise(graph, "mul", after, after));
  keel_op *op = compile(graph, device, NONE);

  keel_tensor *step = f32_vector(device, FLOATS(1, 2)), *total = zeros(device, SHAPE(2));
  keel_tensor *previous = zeros(device, SHAPE(2)), *squared = zeros(device, SHAPE(2));
  for (int i = 0; i < 3; ++i) submit(queue, op, TENSORS(step), TENSORS(previous, squared, total));
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
  assert_floats(previous, FLOATS(2, 4));
  assert_floats(total, FLOATS(3, 6));
  assert_floats(squared, FLOATS(9, 36));
  assert_refused(keel_op_run(op, TENSORS(total), TENSORS(previous, squared, total), NULL, NULL), "overlap");
}

TEST(an_earlier_version_of_state_cannot_be_used) {
  keel_graph *graph = new_graph();
  const keel_value stale = add_state(graph, "total", KEEL_F32, "2"), x = add_input(graph, "x", KEEL_F32, "2");
  const keel_value stale_view = add_slice(graph, stale, 0, 0, 1, 1);
  accumulate(graph, stale, x);
  keel_value value = KEEL_VALUE_NONE;
  assert_refused(keel_graph_node(graph, "softmax", NONE, VALUES(stale), NULL, &value, 1), "total");
  assert_refused(keel_graph_node(graph, "softmax", NONE, VALUES(stale_view), NULL, &value, 1), "total");
  assert_refused(keel_graph_node(graph, "softmax", NONE, VALUES(x), &stale, &value, 1), "total");
  assert_refused(keel_graph_output(graph, "y", stale), "total");
}

TEST(a_node_can_update_a_view_of_state) {
  keel_graph *graph = new_graph();
  const keel_value state = add_state(graph, "table", KEEL_F32, "2 3");
  accumulate(graph, add_slice(graph, state, 1, 1, 2, 1), add_input(graph, "x", KEEL_F32, "2 1"));
  keel_tensor *table = counting(device, SHAPE(2, 3));
  run(compile(graph, device, NONE), TENSORS(f32_tensor(device, SHAPE(2, 1), FLOATS(10, 20))), TENSORS(table));
  assert_floats(table, FLOATS(0, 11, 2, 3, 24, 5));
}

TEST(a_graph_reads_back_what_it_has_just_cached) {
  keel_graph *graph = new_graph();
  const keel_value k = add_input(graph, "k", KEEL_F32, "tokens 1 1"),
                   slots = add_input(graph, "slots", KEEL_I64, "tokens");
  keel_value cache = add_state(graph, "cache", KEEL_F32, "blocks 2 1 1");
  assert_ok(keel_graph_node(graph, "reshape_and_cache", NONE, VALUES(k, KEEL_VALUE_NONE, slots), (keel_value[]){cache},
                            &cache, 1));
  const keel_value wanted = add_constant(graph, i64_vector(device, INTS(3, 2)));
  add_output(graph, "y", add_node(graph, "gather", NONE, VALUES(add_reshape(graph, cache, "-1"), wanted)));

  keel_tensor *y = zeros(device, SHAPE(2)), *stored = counting(device, SHAPE(2, 2, 1, 1));
  run(compile(graph, device, NONE), TENSORS(f32_tensor(device, SHAPE(1, 1, 1), FLOATS(9)), i64_vector(device, INTS(3))),
      TENSORS(y, stored));
  assert_floats(y, FLOATS(9, 2));
  assert_floats(stored, FLOATS(0, 1, 2, 9));
}

TEST(views_of_inputs_results_and_constants_feed_nodes) {
  keel_graph *graph = new_graph();
  const keel_value x = add_input(graph, "x", KEEL_F32, "rows 3");
  const keel_value doubled = add_elementwise(graph, "add", x, x);
  const keel_value offsets =
      add_slice(graph, add_constant(graph, f32_vector(open_host(1), FLOATS(9, 100, 9, 200))), 0, 1, 4, 2);
  const keel_value ends = add_elementwise(graph, "add", add_slice(graph, doubled, 1, 2, INT64_MIN, -2), offsets);
  add_output(graph, "merged", add_reshape(graph, add_transpose(graph, ends), "-1"));
  add_output(graph, "last_row", add_slice(graph, x, 0, -1, INT64_MAX, 1));

  keel_op *op = compile(graph, device, NONE);
  keel_tensor *inputs[] = {counting(device, SHAPE(2, 3)),
                           transposed(f32_tensor(device, SHAPE(3, 2), FLOATS(0, 3, 1, 4, 2, 5)))};
  for (size_t i = 0; i < COUNT(inputs); ++i) {
    keel_tensor *merged = zeros(device, SHAPE(4)), *last_row = zeros(device, SHAPE(1, 3));
    run(op, TENSORS(inputs[i]), TENSORS(merged, last_row));
    assert_floats(merged, FLOATS(104, 110, 200, 206));
    assert_floats(last_row, FLOATS(3, 4, 5));
  }
}

TEST(an_input_whose_axes_the_graph_merges_must_be_dense) {
  keel_graph *graph = new_graph();
  const keel_value flat = add_reshape(graph, add_input(graph, "matrix", KEEL_F32, "rows 2"), "-1");
  add_output(graph, "y", add_elementwise(graph, "add", flat, flat));
  keel_op *op = compile(graph, device, NONE);
  keel_tensor *matrix = counting(device, SHAPE(2, 2)), *y = zeros(device, SHAPE(4));
  run(op, TENSORS(matrix), TENSORS(y));
  assert_floats(y, FLOATS(0, 2, 4, 6));
  assert_refused(keel_op_run(op, TENSORS(transposed(matrix)), TENSORS(y), NULL, NULL), "matrix");
}

TEST(any_value_may_be_an_output_and_still_be_used) {
  keel_graph *graph = new_graph();
  const keel_value x = add_input(graph, "x", KEEL_F32, "2"), sum = add_elementwise(graph, "add", x, x);
  add_output(graph, "same", x);
  add_output(graph, "constant", add_constant(graph, f32_vector(device, FLOATS(7, 8))));
  add_output(graph, "sum", sum);
  add_output(graph, "sum_again", sum);
  add_output(graph, "square", add_elementwise(graph, "mul", sum, sum));
  keel_tensor *outputs[5];
  for (size_t i = 0; i < COUNT(outputs); ++i) outputs[i] = slice(zeros(device, SHAPE(4)), 0, 3, 0, -2);
  run(compile(graph, device, NONE), TENSORS(f32_vector(device, FLOATS(1, 2))), outputs, COUNT(outputs));
  const float expected[][2] = {{1, 2}, {7, 8}, {2, 4}, {2, 4}, {4, 16}};
  for (size_t i = 0; i < COUNT(outputs); ++i) assert_floats(outputs[i], expected[i], 2);
}

TEST(nodes_that_reach_no_output_are_dropped) {
  keel_graph *graph = increments(2);
  add_node(graph, "gather", NONE,
           VALUES(add_constant(graph, zeros(device, SHAPE(1))), add_constant(graph, i64_vector(device, INTS(99)))));
  keel_op *op = compile(graph, device, NONE);
  assert_int_equal(op_fact(op, "nodes"), 2);
  run(op, TENSORS(zeros(device, SHAPE(1))), TENSORS(zeros(device, SHAPE(1))));
}

TEST(a_bad_index_inside_a_graph_fails_the_whole_command) {
  keel_graph *graph = new_graph();
  const keel_value rows =
      add_node(graph, "gather", NONE,
               VALUES(add_constant(graph, zeros(device, SHAPE(3, 2))), add_input(graph, "ids", KEEL_I64, "n")));
  add_output(graph, "y", add_elementwise(graph, "add", rows, rows));
  keel_event *event = submit(queue, compile(graph, device, NONE), TENSORS(i64_vector(device, INTS(3))),
                             TENSORS(zeros(device, SHAPE(1, 2))));
  assert_fails(keel_event_wait(event, PATIENCE), KEEL_OUT_OF_RANGE, "index");
}

TEST(a_tied_weight_serves_a_gather_and_a_linear) {
  keel_graph *graph = new_graph();
  const keel_value table = add_constant(graph, counting(open_host(1), SHAPE(3, 2)));
  const keel_value rows = add_node(graph, "gather", NONE, VALUES(table, add_input(graph, "ids", KEEL_I64, "n")));
  add_output(graph, "logits", add_node(graph, "linear", NONE, VALUES(rows, table)));
  keel_tensor *logits = zeros(device, SHAPE(2, 3));
  run(compile(graph, device, NONE), TENSORS(i64_vector(device, INTS(2, 0))), TENSORS(logits));
  assert_floats(logits, FLOATS(5, 23, 41, 1, 3, 5));
}

TEST(a_long_chain_reuses_its_planned_memory) {
  enum { LENGTH = 40, SIZE = 4096 };
  keel_tensor *y = zeros(device, SHAPE(SIZE));
  keel_op *chain = compile(increments(LENGTH), device, ATTRS(int_attr("fuse", 0)));
  assert_ok(keel_event_wait(submit(queue, chain, TENSORS(zeros(device, SHAPE(SIZE))), TENSORS(y)), PATIENCE));
  assert_floats(slice(y, 0, 0, SIZE, SIZE - 1), FLOATS(LENGTH, LENGTH));
  assert_in_range(queue_fact(queue, "workspace_bytes"), byte_count(y), 4 * byte_count(y));
}

TEST(planned_memory_is_not_reused_while_a_view_still_needs_it) {
  keel_graph *graph = new_graph();
  const keel_value x = add_input(graph, "x", KEEL_F32, "2");
  const keel_value kept = add_slice(graph, add_elementwise(graph, "add", x, x), 0, INT64_MAX, INT64_MIN, -1);
  keel_value power = x;
  for (int i = 0; i < 4; ++i) power = add_elementwise(graph, "mul", power, x);
  add_output(graph, "y", add_elementwise(graph, "add", power, kept));
  keel_tensor *y = zeros(device, SHAPE(2));
  run(compile(graph, device, NONE), TENSORS(f32_vector(device, FLOATS(2, 3))), TENSORS(y));
  assert_floats(y, FLOATS(32 + 6, 243 + 4));
}

TEST(reserving_plans_and_sets_memory_aside_without_running) {
  keel_op *chain = compile(increments(3), device, ATTRS(int_attr("fuse", 0)));
  keel_tensor *x = zeros(device, SHAPE(1000)), *y = zeros(device, SHAPE(1000));
  assert_ok(keel_op_reserve(chain, TENSORS(x), TENSORS(y), queue));
  const int64_t reserved = queue_fact(queue, "workspace_bytes");
  assert_true(reserved >= (int64_t)byte_count(x));
  assert_int_equal(op_fact(chain, "plans"), 1);
  assert_same_bits(y, x);

  assert_ok(keel_event_wait(submit(queue, chain, TENSORS(x), TENSORS(y)), PATIENCE));
  assert_int_equal(queue_fact(queue, "workspace_bytes"), reserved);
  assert_int_equal(op_fact(chain, "plans"), 1);
  assert_ok(keel_op_reserve(chain, TENSORS(x), TENSORS(y), NULL));
}

TEST(the_workspace_grows_under_commands_that_are_already_queued) {
  keel_op *chain = compile(increments(3), device, NONE);
  keel_tensor *results[5];
  for (size_t i = 0; i < COUNT(results); ++i) results[i] = zeros(device, SHAPE(INT64_C(4) << (3 * i)));
  keel_tensor *x = zeros(device, SHAPE(element_count(results[4])));
  for (size_t i = 0; i < COUNT(results); ++i)
    submit(queue, chain, TENSORS(slice(x, 0, 0, element_count(results[i]), 1)), TENSORS(results[i]));
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
  for (size_t i = 0; i < COUNT(results); ++i) assert_floats(slice(results[i], 0, -2, INT64_MAX, 1), FLOATS(3, 3));
}

/* A norm, two projections of it, `combine` on those, and a projection back with a residual. */
static void check_fusion_changes_nothing(const char *combine, keel_attr how) {
  keel_graph *graph = new_graph();
  const keel_value x = add_input(graph, "x", KEEL_F32, "tokens 24");
  const keel_value normed =
      add_node(graph, "rms_norm", NONE, VALUES(x, add_constant(graph, noise(device, 1, SHAPE(24)))));
  const keel_value gate =
      add_node(graph, "linear", NONE, VALUES(normed, add_constant(graph, noise(device, 2, SHAPE(37, 24)))));
  const keel_value up =
      add_node(graph, "linear", NONE, VALUES(normed, add_constant(graph, noise(device, 3, SHAPE(37, 24)))));
  const keel_value hidden = add_node(graph, combine, &how, 1, VALUES(gate, up));
  const keel_value down = add_constant(graph, converted(noise(device, 4, SHAPE(24, 37)), KEEL_BF16));
  add_output(graph, "y", add_node(graph, "linear", NONE, VALUES(hidden, down, KEEL_VALUE_NONE, x)));

  keel_op *fused = compile(graph, device, NONE), *unfused = compile(graph, device, ATTRS(int_attr("fuse", 0)));
  assert_int_equal(op_fact(unfused, "steps"), 5);
  assert_in_range(op_fact(fused, "steps"), 1, is_host(device) ? 4 : 5);
  for (int64_t tokens = 1; tokens < 30; tokens += 9) {
    keel_tensor *input = noise(device, 5, SHAPE(tokens, 24));
    keel_tensor *first = zeros(device, SHAPE(tokens, 24)), *second = counting(device, SHAPE(tokens, 24));
    run(fused, TENSORS(input), TENSORS(first));
    run(unfused, TENSORS(input), TENSORS(second));
    if (is_host(device)) assert_same_bits(first, second);
    assert_floats_near(first, contents(second), element_count(second), 1e-3);
  }
}

TEST(fusing_projections_changes_no_result) { check_fusion_changes_nothing("elementwise", text_attr("op", "mul")); }

TEST(fusing_a_gated_activation_changes_no_result) {
  check_fusion_changes_nothing("activation", text_attr("kind", "silu"));
}
