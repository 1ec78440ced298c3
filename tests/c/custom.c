/* Operators that users define: their schemas, rules and kernels, their lifetimes, and plugins of them. */
#include "support/support.h"

#define F32 KEEL_DTYPE_BIT(KEEL_F32)

static keel_device *host;

static void set_up(void) {
  set_setting("KEEL_PLUGIN_PATH", NULL);
  host = open_host(3);
}

int main(void) { return run_cases(set_up); }

/* A definition and all that it points to, for a case to change. */
struct definition {
  keel_custom_op op;
  keel_schema schema;
  keel_port inputs[2], outputs[2];
  keel_attr_spec attrs[1];
};

/* test.share: y = scale * x / sum(x), with each row's sum made in a phase of its own. */
static keel_status plan_share(const keel_kernel_args *args, keel_tiling *tiling) {
  if (args->inputs[0].data || args->scratch) return args->report(KEEL_INTERNAL, "there is memory while planning");
  const int64_t rows = args->inputs[0].layout.type.shape[0];
  tiling->tiles[0] = tiling->tiles[KEEL_MAX_PHASES - 1] = rows;
  tiling->scratch_bytes = rows * (int64_t)sizeof(float);
  tiling->tile_scratch_bytes = args->inputs[0].layout.type.shape[1] * (int64_t)sizeof(float);
  return KEEL_OK;
}

static keel_status run_share(const keel_kernel_args *args, int64_t phase, int64_t row) {
  const int64_t width = args->inputs[0].layout.type.shape[1];
  const float *x = (const float *)args->inputs[0].data + row * width;
  float *sums = args->scratch, *own = args->tile_scratch, total = 0;
  for (int64_t i = 0; i < width; ++i) {
    if (x[i] < 0) return args->report(KEEL_OUT_OF_RANGE, "'x' is negative");
    total += own[i] = x[i];
  }
  for (int64_t i = 0; phase == 0 && i < width; ++i) {
    if (own[i] != x[i]) return args->report(KEEL_INTERNAL, "another tile has the same scratch");
  }
  if (phase == 0) sums[row] = total;
  for (int64_t i = 0; phase > 0 && i < width; ++i) {
    ((float *)args->outputs[0].data)[row * width + i] = (float)args->attrs[0].real * own[i] / sums[row];
  }
  return KEEL_OK;
}

static struct definition *share(void) {
  struct definition *made = NEW(struct definition);
  made->inputs[0] = (keel_port){.name = "x", .shape = "rows width", .dtypes = F32};
  made->outputs[0] = (keel_port){.name = "y", .shape = "rows width", .may_alias = "x", .dtypes = F32};
  made->attrs[0].value = real_attr("scale", 1);
  made->schema =
      (keel_schema){sizeof(keel_schema), "test.share", NULL, 0, made->inputs, 1, made->outputs, 1, made->attrs, 1, 0};
  made->op = (keel_custom_op){
      .size = sizeof(keel_custom_op), .schema = &made->schema, .plan = plan_share, .run_tile = run_share};
  return made;
}

static keel_registration *registered(const struct definition *definition) {
  keel_registration *registration = NULL;
  assert_ok(keel_registration_create(&definition->op, &registration));
  return keep_registration(registration);
}

static keel_tensor *two_rows(void) { return f32_tensor(host, SHAPE(2, 2), FLOATS(1, 3, 6, 2)); }

TEST(it_runs_alone_with_its_phases_in_order) {
  registered(share());
  keel_tensor *y = zeros(host, SHAPE(2, 2));
  run(new_op(host, "test.share", ATTRS(real_attr("scale", -4))), TENSORS(two_rows()), TENSORS(y));
  assert_floats(y, FLOATS(-1, -3, -3, -1));
}

TEST(it_runs_in_a_graph_and_in_a_nested_one) {
  registered(share());
  keel_graph *inner = new_graph(), *outer = new_graph();
  assert_ok(keel_graph_output(inner, "y",
                              add_node(inner, "test.share", NONE, VALUES(add_input(inner, "x", KEEL_F32, "a b")))));
  const keel_value x = add_input(outer, "x", KEEL_F32, "rows 2");
  keel_value shares = KEEL_VALUE_NONE;
  assert_ok(keel_graph_call(outer, inner, NONE, VALUES(x), NULL, &shares, 1));
  assert_ok(keel_graph_output(outer, "y", add_elementwise(outer, "add", shares, x)));
  keel_op *op = compile(outer, host, NONE);
  const keel_schema *schema = NULL;
  assert_ok(keel_op_schema(op, &schema));
  assert_string_equal(schema->outputs[0].shape, "rows 2");
  keel_tensor *y = zeros(host, SHAPE(2, 2));
  run(op, TENSORS(two_rows()), TENSORS(y));
  assert_floats(y, FLOATS(1.25F, 3.75F, 6.75F, 2.25F));
}

TEST(a_dense_kernel_serves_any_strides_alignment_and_thread_count) {
  registered(share());
  enum { ROWS = 301, WIDTH = 257 };
  keel_tensor *x = counting(host, SHAPE(ROWS, WIDTH)), *expected = zeros(host, SHAPE(ROWS, WIDTH));
  run(new_op(open_host(1), "test.share", NONE), TENSORS(x), TENSORS(expected));
  assert_float_equal(((float *)contents(expected))[2], 2.0 / (256 * 257 / 2.0), 1e-9);

  const keel_tensor_desc odd = {.size = sizeof odd,
                                .dtype = KEEL_F32,
                                .rank = 2,
                                .shape = (int64_t[]){ROWS, WIDTH},
                                .memory = case_memory(byte_count(x) + 1),
                                .offset = 1};
  keel_tensor *misaligned = NULL;
  assert_ok(keel_tensor_wrap(host, &odd, NULL, NULL, &misaligned));
  keel_tensor *const places[] = {keep_tensor(misaligned), transposed(zeros(host, SHAPE(WIDTH, ROWS)))};
  keel_op *op = new_op(host, "test.share", NONE);
  for (size_t i = 0; i < 4; ++i) { /* In place, too. */
    assert_ok(keel_tensor_copy(places[i / 2], x, NULL, NULL));
    run(op, TENSORS(places[i / 2]), TENSORS(places[i % 2]));
    assert_same_bits(places[i % 2], expected);
  }
}

/* test.total: total[0] += the first two elements of each entry. */
static keel_status plan_one_tile(const keel_kernel_args *args, keel_tiling *tiling) {
  (void)args;
  tiling->tiles[0] = 1;
  return KEEL_OK;
}

static keel_status run_total(const keel_kernel_args *args, int64_t phase, int64_t tile) {
  (void)phase, (void)tile;
  for (size_t i = 0; i < args->schema->input_count; ++i) {
    const float *x = args->inputs[i].data;
    *(float *)args->outputs[0].data += x[0] + x[args->inputs[i].layout.strides[0]];
  }
  *(int64_t *)args->user = args->inputs[0].layout.strides[0];
  return args->outputs[1].layout.type.dtype == KEEL_DTYPE_NONE ? KEEL_OK : KEEL_INTERNAL;
}

TEST(variadic_optional_and_in_place_ports_work_with_either_kind_of_kernel) {
  for (int strided = 0; strided < 2; ++strided) {
    void *scope = open_scope();
    struct definition *total = share();
    total->inputs[0] = (keel_port){.name = "x", .shape = "2", .dtypes = F32, .flags = KEEL_PORT_VARIADIC};
    total->outputs[0] = (keel_port){.name = "total", .shape = "2", .dtypes = F32, .flags = KEEL_PORT_IN_PLACE};
    total->outputs[1] = (keel_port){.name = "spare", .shape = "", .dtypes = F32, .flags = KEEL_PORT_OPTIONAL};
    total->schema.output_count = 2;
    total->op = (keel_custom_op){sizeof total->op, strided ? KEEL_CUSTOM_STRIDED : 0,
                                 &total->schema,   NULL,
                                 plan_one_tile,    run_total,
                                 NEW(int64_t),     NULL};
    registered(total);
    keel_tensor *numbers = f32_vector(host, FLOATS(1, 2, 4, 8)), *state = f32_vector(host, FLOATS(100, 7, 200));
    keel_op *op = new_op(host, "test.share", NONE);
    run(op, TENSORS(slice(numbers, 0, 3, 0, -2), slice(numbers, 0, 0, 2, 1)), TENSORS(slice(state, 0, 0, 3, 2)));
    assert_floats(state, FLOATS(113, 7, 200));
    assert_int_equal(*(int64_t *)total->op.user, strided ? -2 : 1);
    assert_refused(
        keel_op_run(op, TENSORS(slice(numbers, 0, 0, 2, 1), numbers), TENSORS(slice(state, 0, 0, 2, 1)), NULL, NULL),
        "x[1]");
    close_scope(scope);
  }
}

TEST(keel_checks_its_arguments_and_reports_its_failures) {
  registered(share());
  keel_op *op = new_op(host, "test.share", NONE);
  keel_tensor *y = zeros(host, SHAPE(2, 2));
  assert_refused(keel_op_create(host, "test.share", ATTRS(real_attr("scael", 1)), &(keel_op *){NULL}), "scael");
  assert_refused(keel_op_run(op, TENSORS(zeros(host, SHAPE(4))), TENSORS(y), NULL, NULL), "'x'");
  assert_refused(keel_op_run(op, TENSORS(converted(two_rows(), KEEL_F16)), TENSORS(y), NULL, NULL), "'x'");
  assert_fails(keel_op_run(op, TENSORS(f32_tensor(host, SHAPE(2, 2), FLOATS(1, 1, 1, -1))), TENSORS(y), NULL, NULL),
               KEEL_OUT_OF_RANGE, "test.share: 'x' is negative");
  run(op, TENSORS(two_rows()), TENSORS(y));
}

static keel_status rule_from_user(const keel_shape_args *args) {
  const keel_tensor_type *answer = args->user;
  if (answer->dtype == KEEL_DTYPE_NONE && answer->rank == 1) return KEEL_TIMEOUT;
  args->outputs[0] = *answer;
  return KEEL_OK;
}

TEST(a_wrong_shape_rule_is_an_error_and_no_more) {
  struct definition *definition = share();
  keel_tensor_type *answer = definition->op.user = NEW(keel_tensor_type);
  definition->op.shape_rule = rule_from_user;
  registered(definition);
  keel_op *op = new_op(host, "test.share", NONE);
  const keel_tensor_type answers[] = {{0, 0, {0}},         {KEEL_I32, 0, {0}},  {99, 0, {0}},
                                      {KEEL_F32, 17, {0}}, {KEEL_F32, -1, {0}}, {KEEL_F32, 1, {-7}}};
  keel_tensor_type output = {0};
  for (size_t i = 0; i < COUNT(answers); ++i) {
    *answer = answers[i];
    assert_refused(keel_op_infer(op, TYPES({KEEL_F32, 2, {2, 2}}), &output, 1), "test.share");
  }
  *answer = (keel_tensor_type){KEEL_DTYPE_NONE, 1, {0}};
  assert_fails(keel_op_infer(op, TYPES({KEEL_F32, 2, {2, 2}}), &output, 1), KEEL_INTERNAL,
               "KEEL_TIMEOUT, and gave no message");

  *answer = (keel_tensor_type){KEEL_F32, 1, {-7}}; /* Arithmetic on an open size must not pass for some symbol. */
  keel_graph *graph = new_graph();
  assert_ok(keel_graph_output(graph, "y",
                              add_node(graph, "test.share", NONE, VALUES(add_input(graph, "x", KEEL_F32, "a b")))));
  const keel_schema *schema = NULL;
  assert_ok(keel_graph_schema(graph, &schema));
  assert_string_equal(schema->outputs[0].shape, "?");
}

static keel_status plan_from_user(const keel_kernel_args *args, keel_tiling *tiling) {
  *tiling = *(keel_tiling *)args->user;
  return KEEL_OK;
}

TEST(a_rule_that_sets_one_size_keeps_the_symbols_of_the_others) {
  struct definition *definition = share();
  keel_tensor_type *answer = definition->op.user = NEW(keel_tensor_type);
  *answer = (keel_tensor_type){KEEL_F32, 2, {-1, 3}};
  definition->op.shape_rule = rule_from_user;
  registered(definition);
  keel_graph *graph = new_graph();
  assert_ok(keel_graph_output(graph, "y",
                              add_node(graph, "test.share", NONE, VALUES(add_input(graph, "x", KEEL_F32, "a 9")))));
  const keel_schema *schema = NULL;
  assert_ok(keel_graph_schema(graph, &schema));
  assert_string_equal(schema->outputs[0].shape, "a 3");
}

TEST(a_wrong_tiling_is_an_error_and_no_more) {
  struct definition *definition = share();
  keel_tiling *answer = definition->op.user = NEW(keel_tiling);
  definition->op.plan = plan_from_user;
  registered(definition);
  const keel_tiling answers[] = {
      {.tiles = {1, -1}}, {.scratch_bytes = -1}, {.tiles = {INT64_MAX}}, {.tile_scratch_bytes = INT64_MAX}};
  for (size_t i = 0; i < COUNT(answers); ++i) {
    *answer = answers[i];
    assert_status(keel_op_run(new_op(host, "test.share", NONE), TENSORS(two_rows()), TENSORS(two_rows()), NULL, NULL),
                  i < 2 ? KEEL_INVALID_ARGUMENT : KEEL_LIMIT_EXCEEDED);
  }
}

#define ASSERT_DEFINITION_REFUSED(change, text)                                            \
  do {                                                                                     \
    struct definition *it = share();                                                       \
    struct owner *owner = it->op.user = new_owner();                                       \
    it->op.release = note_release;                                                         \
    change;                                                                                \
    assert_refused(keel_registration_create(&it->op, &(keel_registration *){NULL}), text); \
    assert_int_equal(owner->releases, 0);                                                  \
  } while (0)

TEST(a_faulty_definition_is_refused_with_the_cause) {
  ASSERT_DEFINITION_REFUSED(it->op.size = 8, "sizeof(keel_custom_op)");
  ASSERT_DEFINITION_REFUSED(it->op.flags = 2, "flags");
  ASSERT_DEFINITION_REFUSED(it->op.schema = NULL, "schema");
  ASSERT_DEFINITION_REFUSED(it->op.plan = NULL, "plan");
  ASSERT_DEFINITION_REFUSED(it->op.run_tile = NULL, "run_tile");
  ASSERT_DEFINITION_REFUSED(it->schema.size = 0, "sizeof(keel_schema)");
  ASSERT_DEFINITION_REFUSED(it->schema.name = "softmax", "dot");
  ASSERT_DEFINITION_REFUSED(it->schema.name = "../a.b", "dot");
  ASSERT_DEFINITION_REFUSED(it->schema.name = NULL, "dot");
  ASSERT_DEFINITION_REFUSED(it->schema.inputs = NULL, "inputs");
  ASSERT_DEFINITION_REFUSED(it->schema.output_count = 0, "outputs");
  ASSERT_DEFINITION_REFUSED(it->inputs[0].name = NULL, "identifier");
  ASSERT_DEFINITION_REFUSED(it->inputs[0].name = "scale"; it->outputs[0].may_alias = "", "two");
  ASSERT_DEFINITION_REFUSED(it->inputs[0].shape = NULL, "shape");
  ASSERT_DEFINITION_REFUSED(it->inputs[0].shape = "rows, width", "shape");
  ASSERT_DEFINITION_REFUSED(it->inputs[0].shape = "... ...", "shape");
  ASSERT_DEFINITION_REFUSED(it->schema.flags = KEEL_SCHEMA_COLLECTIVE, "flags");
  ASSERT_DEFINITION_REFUSED(it->inputs[0].dtypes |= KEEL_DTYPE_BIT(63), "dtypes");
  ASSERT_DEFINITION_REFUSED(it->inputs[0].dtypes = KEEL_F32, "dtypes");
  ASSERT_DEFINITION_REFUSED(it->inputs[0].flags = KEEL_PORT_IN_PLACE, "flags");
  ASSERT_DEFINITION_REFUSED(it->inputs[0].flags = KEEL_PORT_VARIADIC, "may_alias");
  ASSERT_DEFINITION_REFUSED(it->outputs[0].flags = KEEL_PORT_VARIADIC | KEEL_PORT_OPTIONAL, "variadic");
  ASSERT_DEFINITION_REFUSED(it->outputs[0].shape = "rows depth", "depth");
  ASSERT_DEFINITION_REFUSED(it->outputs[0].shape = "*", "shape rule");
  ASSERT_DEFINITION_REFUSED(it->outputs[0].type_of = "z", "type_of");
  ASSERT_DEFINITION_REFUSED(it->outputs[0].dtypes |= KEEL_DTYPE_BIT(KEEL_F16), "type_of");
  ASSERT_DEFINITION_REFUSED(it->outputs[0].may_alias = "z", "may_alias");
  const keel_attr list = {.name = "list", .kind = KEEL_ATTR_REALS, .reals = (double[]){0.5, 7}, .count = 2};
  ASSERT_DEFINITION_REFUSED(it->attrs[0].value = list; it->attrs[0].maximum = 1, "got 7");
  ASSERT_DEFINITION_REFUSED(it->attrs[0].value.kind = 0, "kind");
  ASSERT_DEFINITION_REFUSED(it->attrs[0].maximum = 0.5, "default");
}

TEST(the_definition_is_copied_and_a_name_is_registered_once) {
  struct definition *definition = share();
  char *name = case_text("test.share");
  definition->schema.name = name;
  keel_registration *first = registered(definition);
  assert_fails(keel_registration_create(&definition->op, &(keel_registration *){NULL}), KEEL_INVALID_STATE, name);
  memset(name, 0, strlen(name));
  memset(definition, 0, sizeof *definition);
  const keel_schema *schema = NULL;
  assert_ok(keel_schema_find("test.share", &schema));
  assert_string_equal(schema->inputs[0].doc, "");

  drop(first);
  assert_fails(keel_schema_find("test.share", &schema), KEEL_NOT_FOUND, "not registered");
  registered(share());
}

TEST(the_users_data_is_released_after_the_last_command_that_needs_it) {
  struct definition *definition = share();
  struct owner *owner = definition->op.user = new_owner();
  definition->op.release = note_release;
  keel_registration *registration = registered(definition);
  keel_op *op = new_op(host, "test.share", NONE);
  keel_queue *queue = new_queue(host, NONE);
  keel_tensor *y = zeros(host, SHAPE(2, 2));
  assert_ok(keel_queue_suspend(queue, PATIENCE));
  submit(queue, op, TENSORS(two_rows()), TENSORS(y));
  drop(registration);
  drop(op);
  assert_int_equal(owner->releases, 0);
  assert_ok(keel_queue_resume(queue));
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
  assert_floats(y, FLOATS(0.25F, 0.75F, 0.75F, 0.25F));
  assert_true(await_post(&owner->released));
  assert_int_equal(owner->releases, 1);
}

/* Counts its tiles, and holds the first until it is let go. */
struct paced {
  sem_t started, let_go;
  atomic_int tiles;
};

static keel_status plan_paced(const keel_kernel_args *args, keel_tiling *tiling) {
  (void)args;
  tiling->tiles[0] = 100;
  return KEEL_OK;
}

static keel_status run_paced(const keel_kernel_args *args, int64_t phase, int64_t tile) {
  struct paced *paced = args->user;
  (void)phase;
  ++paced->tiles;
  return tile > 0 || (sem_post(&paced->started) == 0 && await_post(&paced->let_go)) ? KEEL_OK : KEEL_INTERNAL;
}

TEST(it_is_suspended_between_tiles_and_goes_on_where_it_stopped) {
  struct definition *definition = share();
  struct paced *paced = definition->op.user = NEW(struct paced);
  sem_init(&paced->started, 0, 0);
  sem_init(&paced->let_go, 0, 0);
  definition->op.plan = plan_paced;
  definition->op.run_tile = run_paced;
  registered(definition);
  keel_device *serial = open_host(1);
  keel_queue *queue = new_queue(serial, NONE);
  keel_event *event = submit(queue, new_op(serial, "test.share", NONE), TENSORS(two_rows()), TENSORS(two_rows()));
  assert_true(await_post(&paced->started));
  assert_status(keel_queue_suspend(queue, 0), KEEL_TIMEOUT);
  sem_post(&paced->let_go);
  assert_ok(keel_queue_suspend(queue, PATIENCE));
  assert_int_equal(paced->tiles, 1);
  assert_ok(keel_queue_resume(queue));
  assert_ok(keel_event_wait(event, PATIENCE));
  assert_int_equal(paced->tiles, 100);
}

static keel_device *device_to_close;

/* A close that waited would give KEEL_TIMEOUT, which fails the run. */
static keel_status run_closing(const keel_kernel_args *args, int64_t phase, int64_t tile) {
  (void)phase, (void)tile;
  const keel_status status = keel_device_close(device_to_close, 0);
  return status == KEEL_INVALID_STATE ? KEEL_OK : args->report(KEEL_INTERNAL, keel_status_name(status));
}

TEST(a_kernel_cannot_close_its_device_whichever_thread_runs_it) {
  struct definition *closing = share();
  closing->op.run_tile = run_closing;
  registered(closing);
  for (int threads = 1; threads <= 2; ++threads) {
    device_to_close = host = open_host(threads);
    keel_op *op = new_op(host, closing->schema.name, NONE);
    keel_tensor *x = two_rows(), *y = zeros(host, SHAPE(2, 2));
    run(op, TENSORS(x), TENSORS(y));
    assert_ok(keel_event_wait(submit(new_queue(host, NONE), op, TENSORS(x), TENSORS(y)), PATIENCE));
    keel_queue *other = new_queue(host, NONE); /* Queued work has the next direct run scheduled. */
    assert_ok(keel_queue_suspend(other, PATIENCE));
    submit_fill(other, zeros(host, SHAPE(1)), 1);
    run(op, TENSORS(x), TENSORS(y));
    assert_ok(keel_device_close(host, PATIENCE));
  }
}

TEST(a_file_names_it_and_needs_it_registered) {
  keel_registration *registration = registered(share());
  keel_graph *graph = new_graph(), *loaded = NULL;
  assert_ok(keel_graph_output(
      graph, "y",
      add_node(graph, "test.share", ATTRS(real_attr("scale", 8)), VALUES(add_input(graph, "x", KEEL_F32, "a b")))));
  const char *path = case_text("%s/share.keel", temporary_folder());
  assert_ok(keel_graph_save(graph, path, NONE));
  assert_ok(keel_graph_load(host, path, NONE, &loaded));
  keel_tensor *y = zeros(host, SHAPE(2, 2));
  run(compile(keep_graph(loaded), host, NONE), TENSORS(two_rows()), TENSORS(y));
  assert_floats(y, FLOATS(2, 6, 6, 2));
  drop(registration);
  assert_fails(keel_graph_load(host, path, NONE, &loaded), KEEL_NOT_FOUND, "test.share");
}

TEST(another_device_says_that_it_cannot_run_it) {
  set_setting("KEEL_PLUGIN_PATH", PLUGIN_FOLDER);
  registered(share());
  assert_fails(keel_op_create(open_device("mock", NONE), "test.share", NONE, &(keel_op *){NULL}), KEEL_UNSUPPORTED,
               "test.share");
}

static bool is_listed(const char *name) {
  const keel_schema *const *schemas = NULL;
  size_t count = 0;
  assert_ok(keel_schema_list(&schemas, &count));
  while (count > 0 && strcmp(schemas[count - 1]->name, name) != 0) --count;
  return count > 0;
}

TEST(a_plugin_is_loaded_when_named_and_unloaded_with_keel) {
  drop(host);
  void *scope = open_scope();
  const char *folder = temporary_folder();
  const char *path = copy_file(DEMO_PLUGIN, folder, "keel-operators-demo.so");
  set_setting("KEEL_PLUGIN_PATH", folder);
  reload_library();
  host = open_host(1);
  new_op(host, "softmax", NONE);
  assert_false(is_mapped(path));
  keel_tensor *y = zeros(host, SHAPE(2, 1));
  run(new_op(host, "demo.pool", NONE), TENSORS(two_rows()), TENSORS(y));
  assert_floats(y, FLOATS(2, 4));
  assert_true(is_mapped(path) && is_listed("demo.pool"));
  assert_refused(
      keel_op_run(new_op(host, "demo.pool", ATTRS(int_attr("window", 3))), TENSORS(two_rows()), TENSORS(y), NULL, NULL),
      "windows");
  assert_fails(keel_schema_find("demo.pol", &(const keel_schema *){NULL}), KEEL_NOT_FOUND, "demo.pool");
  close_scope(scope);
  assert_false(is_mapped("keel-operators-demo.so"));
}

TEST(a_faulty_plugin_fails_only_its_own_operators) {
  const char *folder = temporary_folder();
  write_file(folder, "keel-operators-junk.so", "junk", 4);
  copy_file(DEMO_PLUGIN, folder, "keel-operators-renamed.so");
  copy_file(PLUGIN_FOLDER "/keel-driver-mock.so", folder, "keel-operators-driver.so");
  set_setting("KEEL_PLUGIN_PATH", folder);
  const keel_schema *schema = NULL;
  assert_fails(keel_schema_find("junk.a", &schema), KEEL_UNAVAILABLE, "keel-operators-junk.so");
  assert_fails(keel_schema_find("renamed.pool", &schema), KEEL_UNAVAILABLE, "start with 'renamed.'");
  assert_fails(keel_schema_find("driver.a", &schema), KEEL_UNAVAILABLE, "keel_operators_entry");
  assert_fails(keel_schema_find("absent.a", &schema), KEEL_NOT_FOUND, folder);
  assert_true(is_listed("softmax") && !is_listed("demo.pool"));
}
