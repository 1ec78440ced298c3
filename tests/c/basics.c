/* What needs no device: names, error text, facts and schemas. */
#include <dlfcn.h>

#include "support/support.h"

int main(void) { return run_cases(NULL); }

TEST(a_symbol_is_found_by_its_name_alone_and_not_in_a_wrong_node) {
  assert_ptr_equal(dlsym(load_library(), "keel_version"), dlvsym(load_library(), "keel_version", "KEEL_1.0"));
  assert_null(dlvsym(load_library(), "keel_version", "KEEL_0.9"));
  assert_null(dlsym(load_library(), "keel_driver_entry"));
}

TEST(every_status_has_the_name_of_its_macro) {
#define CHECK(status) assert_string_equal(keel_status_name(status), #status)
  CHECK(KEEL_OK);
  CHECK(KEEL_INVALID_ARGUMENT);
  CHECK(KEEL_NOT_FOUND);
  CHECK(KEEL_UNSUPPORTED);
  CHECK(KEEL_OUT_OF_MEMORY);
  CHECK(KEEL_OUT_OF_RANGE);
  CHECK(KEEL_LIMIT_EXCEEDED);
  CHECK(KEEL_TIMEOUT);
  CHECK(KEEL_WOULD_BLOCK);
  CHECK(KEEL_CANCELLED);
  CHECK(KEEL_CLOSED);
  CHECK(KEEL_INVALID_STATE);
  CHECK(KEEL_UNAVAILABLE);
  CHECK(KEEL_DEVICE_ERROR);
  CHECK(KEEL_IO_ERROR);
  CHECK(KEEL_INTERNAL);
  CHECK(KEEL_PERMISSION_DENIED);
  CHECK(KEEL_PEER_CLOSED);
  CHECK(KEEL_PEER_LOST);
  CHECK(KEEL_PROTOCOL_ERROR);
  CHECK(KEEL_TOO_SMALL);
#undef CHECK
}

TEST(every_type_has_a_name_and_a_size) {
  const struct {
    keel_dtype dtype;
    const char *name;
    size_t size;
  } types[] = {
      {KEEL_F32, "f32", 4}, {KEEL_F16, "f16", 2}, {KEEL_BF16, "bf16", 2}, {KEEL_F64, "f64", 8},   {KEEL_I8, "i8", 1},
      {KEEL_U8, "u8", 1},   {KEEL_I32, "i32", 4}, {KEEL_I64, "i64", 8},   {KEEL_BOOL, "bool", 1},
  };
  for (size_t i = 0; i < COUNT(types); ++i) {
    assert_string_equal(keel_dtype_name(types[i].dtype), types[i].name);
    assert_int_equal(keel_dtype_size(types[i].dtype), types[i].size);
  }
  assert_int_equal(keel_dtype_size(KEEL_DTYPE_NONE), 0);
}

static void *fail_on_a_new_thread(void *started_empty) {
  *(bool *)started_empty = *keel_last_error() == '\0';
  keel_graph_create(NULL);
  return NULL;
}

TEST(error_text_belongs_to_its_thread_and_outlasts_successes) {
  const keel_schema *schema = NULL;
  assert_fails(keel_schema_find("mine", &schema), KEEL_NOT_FOUND, "mine");
  const char *message = keel_last_error();

  bool started_empty = false;
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, fail_on_a_new_thread, &started_empty), 0);
  assert_int_equal(pthread_join(thread, NULL), 0);
  assert_ok(keel_schema_find("linear", &schema));
  assert_true(started_empty);
  assert_contains(message, "mine");
  assert_contains(keel_last_error(), "mine");
}

TEST(a_callers_text_appears_in_a_message_as_it_is) {
  const keel_schema *schema = NULL;
  assert_fails(keel_schema_find("%s%n {0} größe", &schema), KEEL_NOT_FOUND, "%s%n {0} größe");
  assert_fails(keel_schema_find(case_text("%0100000d", 0), &schema), KEEL_NOT_FOUND, "0000");
}

TEST(facts_are_listed_and_found_alike) {
  keel_facts *facts = device_facts(open_host(1));
  const keel_attr *entries = NULL, *found = NULL;
  size_t count = 0;
  assert_ok(keel_facts_entries(facts, &entries, &count));
  assert_true(count >= 4);
  for (size_t i = 0; i < count; ++i) {
    assert_ok(keel_facts_find(facts, entries[i].name, &found));
    assert_ptr_equal(found, &entries[i]);
  }
  assert_fails(keel_facts_find(facts, "colour", &found), KEEL_NOT_FOUND, "colour");
  assert_contains(keel_last_error(), "memory_bytes");
}

TEST(retained_facts_outlive_the_facts_that_held_them) {
  keel_facts *all = driver_list(), *host = nested_facts(nested_facts(all, "drivers"), "host");
  assert_ok(keel_facts_retain(host));
  keep_facts(host);
  drop(all);
  assert_int_equal(int_fact(host, "devices"), 1);
}

static const keel_port *find_port(const keel_port *ports, size_t count, const char *name) {
  for (size_t i = 0; i < count; ++i) {
    if (strcmp(ports[i].name, name) == 0) return &ports[i];
  }
  return NULL;
}

static void check_port(const keel_schema *schema, const keel_port *port) {
  if (!port->name || !port->shape || !port->type_of || !port->may_alias || !port->doc) fail_with("a text is NULL");
  assert_true(*port->name && *port->doc && port->dtypes);
  if (*port->type_of) {
    assert_true(find_port(schema->inputs, schema->input_count, port->type_of) ||
                find_port(schema->outputs, schema->output_count, port->type_of));
  }
  char *rest = NULL;
  for (char *name = strtok_r(case_text("%s", port->may_alias), " ", &rest); name; name = strtok_r(NULL, " ", &rest)) {
    assert_non_null(find_port(schema->inputs, schema->input_count, name));
  }
}

static void check_attribute(const keel_schema *schema, const keel_attr_spec *spec) {
  assert_true(spec->value.name && spec->choices && spec->doc && *spec->doc);
  /* An attribute named after an input would be taken for a constant. */
  assert_null(find_port(schema->inputs, schema->input_count, spec->value.name));
  const bool is_number = spec->value.kind == KEEL_ATTR_INT || spec->value.kind == KEEL_ATTR_REAL;
  if (!is_number || (spec->flags & KEEL_ATTR_SPEC_REQUIRED)) return;
  const double standard = spec->value.kind == KEEL_ATTR_INT ? (double)spec->value.integer : spec->value.real;
  assert_false(standard < spec->minimum || standard > spec->maximum);
}

TEST(every_schema_is_complete_and_consistent) {
  const keel_schema *const *schemas = NULL;
  size_t count = 0;
  assert_ok(keel_schema_list(&schemas, &count));
  assert_true(count > 0);
  for (size_t i = 0; i < count; ++i) {
    const keel_schema *schema = NULL;
    printf("checking %s\n", schemas[i]->name);
    assert_ok(keel_schema_find(schemas[i]->name, &schema));
    assert_ptr_equal(schema, schemas[i]);
    assert_true(i == 0 || strcmp(schemas[i - 1]->name, schema->name) < 0);
    assert_int_equal(schema->size, sizeof *schema);
    assert_in_range(schema->since, KEEL_MAKE_VERSION(1, 0, 0), keel_version());
    assert_true(*schema->doc && (schema->output_count > 0 || strcmp(schema->name, "barrier") == 0));
    for (size_t port = 0; port < schema->input_count; ++port) check_port(schema, &schema->inputs[port]);
    for (size_t port = 0; port < schema->output_count; ++port) check_port(schema, &schema->outputs[port]);
    for (size_t attr = 0; attr < schema->attr_count; ++attr) check_attribute(schema, &schema->attrs[attr]);
  }
}
