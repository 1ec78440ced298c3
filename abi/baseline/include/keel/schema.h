/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_SCHEMA_H
#define KEEL_SCHEMA_H
#include <keel/attr.h>
KEEL_BEGIN_DECLS
#define KEEL_PORT_OPTIONAL 1U
#define KEEL_PORT_IN_PLACE 2U
#define KEEL_PORT_VARIADIC 4U
#define KEEL_MAX_VARIADIC 1024
#define KEEL_DTYPE_BIT(dtype) (UINT64_C(1) << (dtype))
typedef struct keel_port {
  const char *name;
  const char *shape;
  const char *type_of;
  const char *may_alias;
  const char *doc;
  uint64_t dtypes;
  uint64_t flags;
} keel_port;
#define KEEL_ATTR_SPEC_REQUIRED 1U
typedef struct keel_attr_spec {
  keel_attr value;
  const char *choices;
  const char *doc;
  double minimum;
  double maximum;
  uint64_t flags;
} keel_attr_spec;
#define KEEL_SCHEMA_COLLECTIVE 1U
typedef struct keel_schema {
  size_t size;
  const char *name;
  const char *doc;
  uint64_t since;
  const keel_port *inputs;
  size_t input_count;
  const keel_port *outputs;
  size_t output_count;
  const keel_attr_spec *attrs;
  size_t attr_count;
  uint64_t flags;
} keel_schema;
KEEL_API keel_status keel_schema_list(const keel_schema *const **out_schemas, size_t *out_count) KEEL_NOEXCEPT;
KEEL_API keel_status keel_schema_find(const char *name, const keel_schema **out_schema) KEEL_NOEXCEPT;
KEEL_END_DECLS
#endif
