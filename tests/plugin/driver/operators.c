#include "operators.h"

#include <string.h>

#define MAX_NAMES 2

/* A kernel's ports are the first ones of the schema, in its order. */
static const struct operator_entry {
  const char *name;
  const char *op; /* The attribute that picks among elementwise functions. */
  mockrt_opcode opcode;
  size_t input_count, output_count;
  const char *scalars[MAX_NAMES];
  const char *implied[MAX_NAMES]; /* Attributes that the output's type and shape already reflect. */
} operators[] = {
    {"elementwise", "cast", MOCKRT_CAST, 3, 1, {NULL}, {"op", "dtype"}},
    {"elementwise", "add", MOCKRT_ADD, 3, 1, {"scalar"}, {"op"}},
    {"elementwise", "mul", MOCKRT_MUL, 3, 1, {"scalar"}, {"op"}},
    {"fill", "", MOCKRT_FILL, 2, 1, {"value"}, {"shape", "dtype"}},
    {"linear", "", MOCKRT_LINEAR, 4, 1, {NULL}, {"dtype"}},
    {"rms_norm", "", MOCKRT_RMS_NORM, 4, 2, {"epsilon", "weight_offset"}, {NULL}},
    {"gather", "", MOCKRT_GATHER_ROWS, 2, 1, {NULL}, {NULL}},
    {"reshape_and_cache", "", MOCKRT_CACHE_ROWS, 3, 2, {NULL}, {NULL}},
};

static int position_in(const char *const names[MAX_NAMES], const char *name) {
  for (int i = 0; i < MAX_NAMES; ++i) {
    if (names[i] && strcmp(names[i], name) == 0) return i;
  }
  return -1;
}

static const char *op_of(const keel_program_node *node) {
  for (size_t i = 0; i < node->schema->attr_count; ++i) {
    if (strcmp(node->attrs[i].name, "op") == 0) return node->attrs[i].text;
  }
  return "";
}

static bool is_default(const keel_attr *attr, const keel_attr *standard) {
  switch (attr->kind) {
    case KEEL_ATTR_INT:
      return attr->integer == standard->integer;
    case KEEL_ATTR_REAL:
      return attr->real == standard->real;
    case KEEL_ATTR_TEXT:
      return strcmp(attr->text, standard->text) == 0;
    default:
      return attr->count == 0 && standard->count == 0;
  }
}

static keel_status refuse_ports_from(size_t known, const keel_port *ports, const int32_t *values, size_t count,
                                     const keel_placement *placements) {
  for (size_t i = known; i < count; ++i) {
    if (values[i] < 0 || placements[values[i]].layout.type.dtype == KEEL_DTYPE_NONE) continue;
    return refuse(KEEL_UNSUPPORTED, "the mock's kernel has no port '%s'", ports[i].name);
  }
  return KEEL_OK;
}

static keel_status configure(const struct operator_entry *entry, const keel_program_node *node, mockrt_kernel *kernel) {
  const keel_schema *schema = node->schema;
  kernel->opcode = entry->opcode;
  for (size_t i = 0; i < schema->attr_count; ++i) {
    const keel_attr *attr = &node->attrs[i];
    const int scalar = position_in(entry->scalars, attr->name);
    if (scalar >= 0) {
      kernel->scalars[scalar] = attr->real;
    } else if (position_in(entry->implied, attr->name) < 0 && !is_default(attr, &schema->attrs[i].value)) {
      return refuse(KEEL_UNSUPPORTED, "the mock runs %s only with the default '%s'", schema->name, attr->name);
    }
  }
  return KEEL_OK;
}

static const struct operator_entry *entry_for(const keel_program_node *node) {
  for (size_t i = 0; i < sizeof operators / sizeof operators[0]; ++i) {
    const struct operator_entry *entry = &operators[i];
    if (strcmp(entry->name, node->schema->name) == 0 && strcmp(entry->op, op_of(node)) == 0) return entry;
  }
  return NULL;
}

keel_status choose_kernel(const keel_program_node *node, mockrt_kernel *kernel) {
  const struct operator_entry *entry = entry_for(node);
  if (entry) return configure(entry, node, kernel);
  const char *op = op_of(node);
  return refuse(KEEL_UNSUPPORTED, "the mock has no kernel for %s%s%s", node->schema->name, *op ? " " : "", op);
}

keel_status check_ports(const keel_program_node *node, const keel_placement *placements) {
  const struct operator_entry *entry = entry_for(node);
  if (!entry) return refuse(KEEL_INTERNAL, "the mock was asked to plan a node that it refused");
  const keel_schema *schema = node->schema;
  const keel_status status =
      refuse_ports_from(entry->input_count, schema->inputs, node->inputs, node->input_count, placements);
  return status
             ? status
             : refuse_ports_from(entry->output_count, schema->outputs, node->outputs, node->output_count, placements);
}
