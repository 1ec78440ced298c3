/* A valid call of every exported function, for the sweep to spoil. Arguments must not themselves call Keel. */
#include "sweep.h"

static keel_value graph_input;

static void ignore_line(void *user, int32_t level, const char *message) { (void)user, (void)level, (void)message; }

static keel_status pass_on(void *user, keel_status status) {
  (void)user;
  return status;
}

static keel_status plan_nothing(const keel_kernel_args *args, keel_tiling *tiling) {
  (void)args, (void)tiling;
  return KEEL_OK;
}

static keel_status run_nothing(const keel_kernel_args *args, int64_t phase, int64_t tile) {
  (void)args, (void)phase, (void)tile;
  return KEEL_OK;
}

static const keel_port scalar = {.name = "y", .shape = "", .dtypes = KEEL_DTYPE_BIT(KEEL_F32)};
static const keel_schema idle_schema = {
    .size = sizeof idle_schema, .name = "test.idle", .outputs = &scalar, .output_count = 1};
static const keel_custom_op idle = {
    .size = sizeof idle, .schema = &idle_schema, .plan = plan_nothing, .run_tile = run_nothing};

static void make_live_handles(void) {
  assert_ok(keel_registration_create(&idle, &live.registration));
  keep_registration(live.registration);
  live.device = open_host(1);
  live.facts = device_facts(live.device);
  live.tensor = counting(live.device, SHAPE(2, 3));
  live.op = new_op(live.device, "elementwise", ATTRS(text_attr("op", "add")));
  live.queue = new_queue(live.device, NONE);
  live.event = record(live.queue);
  assert_ok(keel_event_wait(live.event, PATIENCE));
  assert_ok(keel_event_export(live.event, NONE, &live.share));
  keep_share(live.share);
  assert_ok(keel_group_join(live.device, "sweep", 0, 1, NONE, PATIENCE, &live.group));
  keep_group(live.group);
  live.graph = new_graph();
  graph_input = add_input(live.graph, "x", KEEL_F32, "rows 4");
  assert_ok(keel_log_subscribe(KEEL_LOG_ERROR, ignore_line, NULL, &live.subscription));
  keep_subscription(live.subscription);
  assert_ok(keel_trace_create(ATTRS(int_attr("capacity", 65536)), &live.trace));
  keep_trace(live.trace);
}

int main(void) {
  setenv("KEEL_ASCEND_PATH", BUILD_FOLDER "/../cann/lib64", true);
  return run_cases(make_live_handles);
}

TEST(every_exported_function_has_a_case) {
  assert_true(function_count > 0);
  for (size_t i = 0; i < function_count; ++i) {
    if (!has_case(case_text("sweep_%s", functions[i].name))) fail_with("%s has no case", functions[i].name);
  }
}

/* Functions that cannot fail answer an absurd argument with a placeholder. */

SWEEP_TEST(keel_version) { assert_int_equal(keel_version(), KEEL_VERSION); }

SWEEP_TEST(keel_version_string) {
  assert_string_equal(keel_version_string(),
                      case_text("%d.%d.%d", KEEL_VERSION_MAJOR, KEEL_VERSION_MINOR, KEEL_VERSION_PATCH));
}

SWEEP_TEST(keel_last_error) {
  assert_refused(keel_graph_create(NULL), "out_graph");
  assert_contains(keel_last_error(), "NULL");
}

static const int32_t absurd_codes[] = {-1, 1000, INT32_MIN, INT32_MAX};

SWEEP_TEST(keel_status_name) {
  assert_string_equal(keel_status_name(KEEL_TIMEOUT), "KEEL_TIMEOUT");
  for (size_t i = 0; i < COUNT(absurd_codes); ++i)
    assert_string_equal(keel_status_name(absurd_codes[i]), "KEEL_UNKNOWN_STATUS");
}

SWEEP_TEST(keel_dtype_name) {
  assert_string_equal(keel_dtype_name(KEEL_BF16), "bf16");
  for (size_t i = 0; i < COUNT(absurd_codes); ++i) assert_string_equal(keel_dtype_name(absurd_codes[i]), "unknown");
}

SWEEP_TEST(keel_dtype_size) {
  assert_int_equal(keel_dtype_size(KEEL_BF16), 2);
  for (size_t i = 0; i < COUNT(absurd_codes); ++i) assert_int_equal(keel_dtype_size(absurd_codes[i]), 0);
}

SWEEP_REFERENCES(device)
SWEEP_REFERENCES(event)
SWEEP_REFERENCES(facts)
SWEEP_REFERENCES(graph)
SWEEP_REFERENCES(subscription)
SWEEP_REFERENCES(op)
SWEEP_REFERENCES(queue)
SWEEP_REFERENCES(registration)
SWEEP_REFERENCES(tensor)
SWEEP_REFERENCES(trace)

SWEEP_TEST(keel_facts_entries) {
  const keel_attr *entries = NULL;
  size_t count = 0;
  SWEEP(keel_facts_entries(live.facts, &entries, &count), "");
}

SWEEP_TEST(keel_facts_find) {
  const keel_attr *entry = NULL;
  SWEEP(keel_facts_find(live.facts, "driver", &entry), "");
}

SWEEP_TEST(keel_log_subscribe) {
  SWEEP_MAKING(subscription, keel_log_subscribe(KEEL_LOG_INFO, ignore_line, &live, &made), "user");
}

SWEEP_TEST(keel_schema_list) {
  const keel_schema *const *schemas = NULL;
  size_t count = 0;
  SWEEP(keel_schema_list(&schemas, &count), "");
}

SWEEP_TEST(keel_schema_find) {
  const keel_schema *schema = NULL;
  SWEEP(keel_schema_find("linear", &schema), "");
}

SWEEP_TEST(keel_driver_list) { SWEEP_MAKING(facts, keel_driver_list(&made), ""); }

SWEEP_TEST(keel_device_open) {
  SWEEP_MAKING(device, keel_device_open("host", ATTRS(int_attr("threads", 1)), &made), "");
}

SWEEP_TEST(keel_device_facts) { SWEEP_MAKING(facts, keel_device_facts(live.device, &made), ""); }

SWEEP_TEST(keel_device_synchronize) { SWEEP(keel_device_synchronize(live.device, PATIENCE), ""); }

SWEEP_TEST(keel_device_close) { SWEEP(keel_device_close(live.device, PATIENCE), ""); }

SWEEP_TEST(keel_tensor_create) {
  /* No option is defined, so a valid call has none to spoil. */
  SWEEP_MAKING(tensor, keel_tensor_create(live.device, KEEL_F32, SHAPE(2, 3), NONE, &made), "options");
  keel_tensor *tensor = POISON;
  assert_refused(keel_tensor_create(live.device, KEEL_F32, SHAPE(2, 3), NULL, 1, &tensor), "options");
  assert_null(tensor);
}

SWEEP_TEST(keel_tensor_wrap) {
  const keel_tensor_desc desc = describe(live.tensor);
  struct owner *owner = new_owner();
  SWEEP_MAKING(tensor, keel_tensor_wrap(live.device, &desc, note_release, owner, &made), "release user");
  assert_int_equal(owner->releases, 0);
}

SWEEP_TEST(keel_tensor_map) {
  const char *path = write_file(temporary_folder(), "weights", case_memory(64), 64);
  SWEEP_MAKING(tensor, keel_tensor_map(live.device, path, 8, KEEL_F32, SHAPE(2, 3), &made), "");
}

SWEEP_TEST(keel_tensor_describe) {
  keel_tensor_desc desc = {.size = sizeof desc};
  SWEEP(keel_tensor_describe(live.tensor, &desc), "");
}

SWEEP_TEST(keel_tensor_device) { SWEEP_MAKING(device, keel_tensor_device(live.tensor, &made), ""); }

SWEEP_TEST(keel_tensor_view) {
  SWEEP_MAKING(tensor, keel_tensor_view(live.tensor, (int64_t[]){2, 2}, INTS(3, 1), 1, &made), "strides");
}

SWEEP_TEST(keel_tensor_reshape) { SWEEP_MAKING(tensor, keel_tensor_reshape(live.tensor, SHAPE(3, 2), &made), ""); }

SWEEP_TEST(keel_tensor_slice) { SWEEP_MAKING(tensor, keel_tensor_slice(live.tensor, 1, 0, 2, 1, &made), ""); }

SWEEP_TEST(keel_tensor_permute) { SWEEP_MAKING(tensor, keel_tensor_permute(live.tensor, INTS(1, 0), &made), ""); }

/* For a call that submits a command. Only the valid one may reach the queue. `out_event` makes `queue` required. */
#define SWEEP_SUBMITTING(call, may_be_null)                            \
  do {                                                                 \
    const int64_t before = queue_fact(live.queue, "submitted");        \
    SWEEP_MAKING(event, call, may_be_null);                            \
    assert_ok(keel_queue_synchronize(live.queue, PATIENCE));           \
    assert_int_equal(queue_fact(live.queue, "submitted"), before + 1); \
  } while (0)

SWEEP_TEST(keel_tensor_copy) {
  keel_tensor *target = zeros(live.device, SHAPE(2, 3));
  SWEEP_SUBMITTING(keel_tensor_copy(target, live.tensor, live.queue, &made), "out_event");
}

SWEEP_TEST(keel_tensor_fill) { SWEEP_SUBMITTING(keel_tensor_fill(live.tensor, 1, live.queue, &made), "out_event"); }

SWEEP_TEST(keel_tensor_read) {
  float data[6];
  SWEEP(keel_tensor_read(live.tensor, data, sizeof data), "");
}

SWEEP_TEST(keel_tensor_write) {
  const float data[6] = {0};
  SWEEP(keel_tensor_write(live.tensor, data, sizeof data), "");
}

SWEEP_TEST(keel_event_wait) { SWEEP(keel_event_wait(live.event, PATIENCE), ""); }

SWEEP_TEST(keel_event_facts) { SWEEP_MAKING(facts, keel_event_facts(live.event, &made), ""); }

SWEEP_TEST(keel_set_last_error) { SWEEP(keel_set_last_error(KEEL_OK, "all is well"), "message"); }

SWEEP_TEST(keel_event_cancel) { SWEEP(keel_event_cancel(live.event), ""); }

SWEEP_TEST(keel_queue_create) {
  SWEEP_MAKING(queue, keel_queue_create(live.device, ATTRS(int_attr("priority", 1)), &made), "");
}

SWEEP_TEST(keel_queue_facts) { SWEEP_MAKING(facts, keel_queue_facts(live.queue, &made), ""); }

SWEEP_TEST(keel_queue_record) { SWEEP_SUBMITTING(keel_queue_record(live.queue, &made), ""); }

SWEEP_TEST(keel_queue_wait_event) { SWEEP(keel_queue_wait_event(live.queue, live.event), ""); }

SWEEP_TEST(keel_queue_callback) {
  SWEEP_SUBMITTING(keel_queue_callback(live.queue, pass_on, &live, &made), "user out_event");
}

SWEEP_TEST(keel_queue_occupy) {
  SWEEP_SUBMITTING(keel_queue_occupy(live.queue, pass_on, &live, &made), "user out_event");
}

SWEEP_TEST(keel_queue_synchronize) { SWEEP(keel_queue_synchronize(live.queue, PATIENCE), ""); }

SWEEP_TEST(keel_queue_suspend) { SWEEP(keel_queue_suspend(live.queue, PATIENCE), ""); }

SWEEP_TEST(keel_queue_resume) { SWEEP(keel_queue_resume(live.queue), ""); }

SWEEP_TEST(keel_queue_cancel) { SWEEP(keel_queue_cancel(live.queue), ""); }

SWEEP_TEST(keel_queue_reset) { SWEEP(keel_queue_reset(live.queue), ""); }

SWEEP_TEST(keel_op_create) {
  SWEEP_MAKING(op, keel_op_create(live.device, "rms_norm", ATTRS(real_attr("epsilon", 1e-5)), &made), "");
}

SWEEP_TEST(keel_op_schema) {
  const keel_schema *schema = NULL;
  SWEEP(keel_op_schema(live.op, &schema), "");
}

SWEEP_TEST(keel_op_device) { SWEEP_MAKING(device, keel_op_device(live.op, &made), ""); }

SWEEP_TEST(keel_op_facts) { SWEEP_MAKING(facts, keel_op_facts(live.op, &made), ""); }

SWEEP_TEST(keel_op_infer) {
  keel_tensor_type output = {0};
  SWEEP(keel_op_infer(live.op, TYPES({KEEL_F32, 2, {2, 3}}), &output, 1), "");
}

SWEEP_TEST(keel_op_reserve) {
  keel_tensor *y = zeros(live.device, SHAPE(2, 3));
  SWEEP(keel_op_reserve(live.op, TENSORS(live.tensor), TENSORS(y), live.queue), "queue");
}

SWEEP_TEST(keel_op_run) {
  keel_tensor *y = zeros(live.device, SHAPE(2, 3));
  SWEEP_SUBMITTING(keel_op_run(live.op, TENSORS(live.tensor), TENSORS(y), live.queue, &made), "out_event");
}

SWEEP_TEST(keel_op_call) {
  float x[6] = {0}, y[6];
  keel_tensor_desc input = {
      .size = sizeof input, .dtype = KEEL_F32, .rank = 2, .shape = (int64_t[]){2, 3}, .memory = x};
  keel_tensor_desc output = input;
  output.memory = y;
  const keel_tensor_desc *inputs[] = {&input}, *outputs[] = {&output};
  SWEEP(keel_op_call(live.op, inputs, 1, outputs, 1), "");
}

SWEEP_TEST(keel_graph_create) { SWEEP_MAKING(graph, keel_graph_create(&made), ""); }

/* For a call that adds the value `made`. The refused calls must have added none, so a twin graph gives the same. */
#define SWEEP_ADDING(call, may_be_null)        \
  do {                                         \
    keel_value made = KEEL_VALUE_NONE;         \
    keel_graph *graph = live.graph;            \
    SWEEP(call, may_be_null);                  \
    const keel_value after_refusals = made;    \
    graph = new_graph();                       \
    add_input(graph, "x", KEEL_F32, "rows 4"); \
    assert_ok(call);                           \
    assert_int_equal(after_refusals, made);    \
  } while (0)

SWEEP_TEST(keel_graph_input) { SWEEP_ADDING(keel_graph_input(graph, "z", KEEL_F32, "rows 2", &made), ""); }

SWEEP_TEST(keel_graph_state) { SWEEP_ADDING(keel_graph_state(graph, "z", KEEL_F32, "rows 2", &made), ""); }

SWEEP_TEST(keel_graph_constant) { SWEEP_ADDING(keel_graph_constant(graph, "z", live.tensor, &made), ""); }

SWEEP_TEST(keel_graph_node) {
  const keel_value target = KEEL_VALUE_NEW;
  SWEEP_ADDING(keel_graph_node(graph, "softmax", ATTRS(int_attr("axis", 0)), VALUES(graph_input), &target, &made, 1),
               "targets");
}

SWEEP_TEST(keel_graph_reshape) { SWEEP_ADDING(keel_graph_reshape(graph, graph_input, "rows 2 2", &made), ""); }

SWEEP_TEST(keel_graph_slice) { SWEEP_ADDING(keel_graph_slice(graph, graph_input, 1, 0, 2, 1, &made), ""); }

SWEEP_TEST(keel_graph_permute) { SWEEP_ADDING(keel_graph_permute(graph, graph_input, INTS(1, 0), &made), ""); }

SWEEP_TEST(keel_graph_value_type) {
  keel_tensor_type type;
  SWEEP(keel_graph_value_type(live.graph, graph_input, &type), "");
}

SWEEP_TEST(keel_graph_output) { SWEEP(keel_graph_output(live.graph, "y", graph_input), ""); }

SWEEP_TEST(keel_graph_compile) {
  keel_graph *graph = increments(1);
  SWEEP_MAKING(op, keel_graph_compile(graph, live.device, ATTRS(int_attr("fuse", 1)), &made), "");
}

SWEEP_TEST(keel_graph_call) {
  keel_graph *callee = new_graph();
  assert_ok(keel_graph_output(callee, "y",
                              add_node(callee, "softmax", NONE, VALUES(add_input(callee, "x", KEEL_F32, "a b")))));
  const keel_value target = KEEL_VALUE_NEW;
  SWEEP_ADDING(keel_graph_call(graph, callee, ATTRS(text_attr("prefix", "a.")), VALUES(graph_input), &target, &made, 1),
               "targets");
}

SWEEP_TEST(keel_graph_set_metadata) { SWEEP(keel_graph_set_metadata(live.graph, ATTRS(int_attr("length", 1))), ""); }

SWEEP_TEST(keel_graph_metadata) { SWEEP_MAKING(facts, keel_graph_metadata(live.graph, &made), ""); }

SWEEP_TEST(keel_graph_facts) { SWEEP_MAKING(facts, keel_graph_facts(live.graph, &made), ""); }

SWEEP_TEST(keel_graph_schema) {
  const keel_schema *schema = NULL;
  SWEEP(keel_graph_schema(live.graph, &schema), "");
}

SWEEP_TEST(keel_graph_port_type) {
  keel_tensor_type type;
  SWEEP(keel_graph_port_type(live.graph, "x", ATTRS(int_attr("rows", 1)), &type), "");
}

SWEEP_TEST(keel_graph_find_constant) {
  assert_ok(keel_graph_constant(live.graph, "w", live.tensor, &(keel_value){0}));
  SWEEP_MAKING(tensor, keel_graph_find_constant(live.graph, "w", &made), "");
}

static const char *model_path(void) {
  const char *path = case_text("%s/model.keel", temporary_folder());
  assert_ok(keel_graph_save(live.graph, path, NONE));
  return path;
}

SWEEP_TEST(keel_graph_save) {
  const char *path = model_path();
  SWEEP(keel_graph_save(live.graph, path, NONE), "options");
}

SWEEP_TEST(keel_graph_load) {
  const char *path = model_path();
  SWEEP_MAKING(graph, keel_graph_load(live.device, path, NONE, &made), "options");
}

SWEEP_TEST(keel_graph_load_memory) {
  size_t bytes = 0;
  const char *contents = read_file(model_path(), &bytes);
  struct owner *owner = new_owner();
  SWEEP_MAKING(graph, keel_graph_load_memory(live.device, contents, bytes, note_release, owner, NONE, &made),
               "release user options");
  assert_int_equal(owner->releases, 1); /* The graph has no constants, so it does not need the memory. */
}

SWEEP_TEST(keel_registration_create) {
  drop(live.registration);
  SWEEP_MAKING(registration, keel_registration_create(&idle, &made), "");
}
