/** @file Schemas. One schema drives an operator's validation, shape inference and documentation. */
#ifndef KEEL_SCHEMA_H
#define KEEL_SCHEMA_H

#include <keel/attr.h>

KEEL_BEGIN_DECLS

#define KEEL_PORT_OPTIONAL 1U /**< May be absent. */
#define KEEL_PORT_IN_PLACE 2U /**< An output that is also read: the caller gives its shape and its contents. */
/**
 * The last input or output, which stands for one or more entries. Where a schema describes one use of the operator, as
 * it does for a driver or a kernel, the port is listed once for each entry: `x[0]`, `x[1]` and so on.
 */
#define KEEL_PORT_VARIADIC 4U

/** The most entries of a variadic port. */
#define KEEL_MAX_VARIADIC 1024

/** The bit for one type in keel_port::dtypes. */
#define KEEL_DTYPE_BIT(dtype) (UINT64_C(1) << (dtype))

/** An input or output. Texts are never NULL. It is an array element, so it never grows. */
typedef struct keel_port {
  const char *name;
  /**
   * Its axes, separated by spaces. Each is a size, a name that stands for one size throughout the schema, or "?" for
   * any size. "..." stands for the same run of axes wherever it appears. "" is a scalar, and "*" leaves the shape to
   * the operator's own rule, which `doc` explains.
   */
  const char *shape;
  const char *type_of;   /**< The port whose type this one has, or "". */
  const char *may_alias; /**< For an output: inputs, separated by spaces, that may be the very same elements. */
  const char *doc;
  uint64_t dtypes; /**< The types that it takes, as KEEL_DTYPE_BIT()s. */
  uint64_t flags;  /**< KEEL_PORT_... */
} keel_port;

#define KEEL_ATTR_SPEC_REQUIRED 1U /**< It has no default. */

/** An attribute that an operator takes. Texts are never NULL. It is an array element, so it never grows. */
typedef struct keel_attr_spec {
  keel_attr value;     /**< Its name, kind and default. */
  const char *choices; /**< For text: the values allowed besides the default, separated by spaces. */
  const char *doc;
  double minimum; /**< For numbers: inclusive bounds, which may be infinite. NaN passes only if both are NaN. */
  double maximum;
  uint64_t flags; /**< KEEL_ATTR_SPEC_REQUIRED or 0. */
} keel_attr_spec;

/** It is a collective, or a graph that has one, so preparing it requires `group`. */
#define KEEL_SCHEMA_COLLECTIVE 1U

/** An operator's or compiled graph's interface. It may grow at its end, and so may its three lists. */
typedef struct keel_schema {
  size_t size; /**< sizeof(keel_schema) in the library that made it. */
  const char *name;
  const char *doc; /**< Markdown. The first line is a summary. */
  uint64_t since;  /**< The version that added it, as KEEL_MAKE_VERSION() packs it. */
  const keel_port *inputs;
  size_t input_count;
  const keel_port *outputs;
  size_t output_count;
  const keel_attr_spec *attrs;
  size_t attr_count;
  uint64_t flags; /**< KEEL_SCHEMA_... An operator of your own has none. */
} keel_schema;

/**
 * Gives the schemas of the built-in operators and of plugins' operators, sorted by name. They last as long as the
 * library is loaded.
 * @since 1.0
 */
KEEL_API keel_status keel_schema_list(const keel_schema *const **out_schemas, size_t *out_count) KEEL_NOEXCEPT;

/**
 * Gives the schema of the operator `name`.
 *
 * @retval KEEL_NOT_FOUND  No operator has this name.
 * @retval KEEL_UNAVAILABLE  Its plugin could not be loaded.
 * @since 1.0
 */
KEEL_API keel_status keel_schema_find(const char *name, const keel_schema **out_schema) KEEL_NOEXCEPT;

KEEL_END_DECLS

#endif
