/* Nested graphs and model files, on any device. tests/python/graphs has the format and the finer points. */
#include "conformance.h"

/* y = x + offset, and total += y. The constant is a reversed view on the device. */
static keel_graph *accumulator(void) {
  keel_graph *graph = new_graph();
  const keel_value x = add_input(graph, "x", KEEL_F32, "rows 2"), total = add_state(graph, "total", KEEL_F32, "rows 2");
  const keel_value offset = add_constant(graph, slice(f32_vector(device, FLOATS(20, 10)), 0, -1, INT64_MIN, -1));
  const keel_value y = add_elementwise(graph, "add", x, offset);
  assert_ok(keel_graph_node(graph, "elementwise", ATTRS(text_attr("op", "add")), VALUES(total, y), &total,
                            &(keel_value){0}, 1));
  assert_ok(keel_graph_output(graph, "y", y));
  return graph;
}

static keel_graph *accumulator_twice(void) {
  keel_graph *graph = new_graph(), *inner = accumulator();
  keel_value values[] = {add_input(graph, "x", KEEL_F32, "n 2"), add_state(graph, "total", KEEL_F32, "n 2")};
  for (int i = 0; i < 2; ++i) {
    assert_ok(keel_graph_call(graph, inner, NONE, values, 1, (keel_value[]){KEEL_VALUE_NEW, values[1]}, values, 2));
  }
  assert_ok(keel_graph_output(graph, "y", values[0]));
  drop(inner);
  return graph;
}

static void assert_accumulates_twice(keel_op *op) {
  keel_tensor *y = zeros(device, SHAPE(1, 2)), *total = f32_tensor(device, SHAPE(1, 2), FLOATS(100, 200));
  run(op, TENSORS(f32_tensor(device, SHAPE(1, 2), FLOATS(1, 2))), TENSORS(y, total));
  assert_floats(y, FLOATS(21, 42));
  assert_floats(total, FLOATS(132, 264));
}

static const char *saved(keel_graph *graph) {
  const char *path = case_text("%s/model.keel", temporary_folder());
  assert_ok(keel_graph_save(graph, path, NONE));
  return path;
}

TEST(a_nested_graph_reads_its_inputs_and_updates_the_callers_state) {
  assert_accumulates_twice(compile(accumulator_twice(), device, NONE));
}

TEST(an_operator_from_a_file_needs_nothing_of_the_file) {
  const char *path = saved(accumulator_twice());
  keel_graph *graph = NULL;
  assert_ok(keel_graph_load(device, path, NONE, &graph));
  keel_op *op = compile(keep_graph(graph), device, NONE);
  drop(graph);
  assert_false(is_mapped(path));
  assert_accumulates_twice(op);
}

TEST(contents_in_memory_are_released_with_the_graph) {
  size_t bytes = 0;
  const char *file = read_file(saved(accumulator_twice()), &bytes);
  char *misaligned = memcpy((char *)case_memory(bytes + 1) + 1, file, bytes);
  struct owner *owner = new_owner();
  keel_graph *graph = NULL;
  assert_refused(keel_graph_load_memory(device, misaligned, bytes - 1, note_release, owner, NONE, &graph), "truncated");
  assert_ok(keel_graph_load_memory(device, misaligned, bytes, note_release, owner, NONE, &graph));
  keel_op *op = compile(keep_graph(graph), device, NONE);
  assert_int_equal(owner->releases, 0);
  drop(graph);
  assert_true(await_post(&owner->released));
  memset(misaligned, 0xFF, bytes);
  assert_accumulates_twice(op);
}

TEST(a_caller_can_size_a_loaded_graphs_state_and_read_its_metadata) {
  keel_graph *original = accumulator(), *graph = NULL;
  assert_ok(keel_graph_set_metadata(original, ATTRS(int_attr("context_length", 64), text_attr("note", "a\n\"b\""))));
  assert_ok(keel_graph_load(device, saved(original), NONE, &graph));
  const keel_schema *schema = NULL;
  assert_ok(keel_graph_schema(keep_graph(graph), &schema));
  assert_true(schema->input_count == 1 && schema->output_count == 2);
  assert_string_equal(schema->outputs[1].name, "total");
  assert_string_equal(schema->outputs[1].shape, "rows 2");
  assert_true(schema->outputs[1].flags == KEEL_PORT_IN_PLACE && schema->outputs[0].flags == 0);

  keel_tensor_type type;
  assert_ok(keel_graph_port_type(graph, "total", ATTRS(int_attr("rows", 7)), &type));
  assert_type(type, KEEL_F32, SHAPE(7, 2));
  assert_ok(keel_graph_port_type(graph, "total", NONE, &type));
  assert_type(type, KEEL_F32, SHAPE(-1, 2));
  assert_refused(keel_graph_port_type(graph, "total", ATTRS(int_attr("row", 7)), &type), "'row'");
  assert_fails(keel_graph_port_type(graph, "totl", NONE, &type), KEEL_NOT_FOUND, "totl");

  keel_facts *metadata = NULL;
  assert_ok(keel_graph_metadata(graph, &metadata));
  drop(graph);
  assert_int_equal(int_fact(keep_facts(metadata), "context_length"), 64);
  assert_string_equal(text_fact(metadata, "note"), "a\n\"b\"");
}
