// An operator is a schema and a rule. The rule adds whatever the ports' shape patterns cannot say.
#pragma once

#include <keel/custom_op.h>

#include <memory>
#include <span>
#include <string_view>

#include "base/attrs.h"
#include "base/dtype.h"
#include "base/layout.h"

namespace keel {

class Signature;

struct Operator {
  keel_schema schema;
  void (*rule)(Signature& signature) = nullptr;
  const keel_custom_op* custom = nullptr;  // If it is a user's.

  [[nodiscard]] bool is_collective() const noexcept { return (schema.flags & KEEL_SCHEMA_COLLECTIVE) != 0; }
};

// For a built-in one it owns nothing.
using SharedOperator = std::shared_ptr<const Operator>;

inline std::span<const keel_port> inputs_of(const keel_schema& schema) { return {schema.inputs, schema.input_count}; }
inline std::span<const keel_port> outputs_of(const keel_schema& schema) {
  return {schema.outputs, schema.output_count};
}
inline std::span<const keel_attr_spec> attrs_of(const keel_schema& schema) { return {schema.attrs, schema.attr_count}; }

// The port's place, or the number of ports if there is none.
inline size_t index_of(std::span<const keel_port> ports, std::string_view name) {
  size_t index = 0;
  while (index < ports.size() && ports[index].name != name) ++index;
  return index;
}

// For writing a keel_port with the unusual fields left out.
struct Port {
  const char* name;
  DtypeSet dtypes;
  const char* shape;
  const char* doc;
  uint64_t flags = 0;
  const char* type_of = "";
  const char* may_alias = "";

  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr operator keel_port() const { return {name, shape, type_of, may_alias, doc, dtypes, flags}; }
};

constexpr keel_schema make_schema(const char* name, const char* doc, std::span<const keel_port> inputs,
                                  std::span<const keel_port> outputs, std::span<const keel_attr_spec> attrs,
                                  uint64_t since = KEEL_MAKE_VERSION(1, 0, 0)) {
  return {sizeof(keel_schema), name,         doc,          since, inputs.data(), inputs.size(), outputs.data(),
          outputs.size(),      attrs.data(), attrs.size(), 0};
}

constexpr keel_schema as_collective(keel_schema schema) {
  schema.flags |= KEEL_SCHEMA_COLLECTIVE;
  return schema;
}

}  // namespace keel
