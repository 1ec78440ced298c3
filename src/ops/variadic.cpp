#include "ops/variadic.h"

#include "ops/owned_operator.h"

namespace keel {
namespace {

bool ends_variadic(std::span<const keel_port> ports) {
  return !ports.empty() && (ports.back().flags & KEEL_PORT_VARIADIC);
}

}  // namespace

bool is_variadic(const keel_schema& schema) {
  return ends_variadic(inputs_of(schema)) || ends_variadic(outputs_of(schema));
}

size_t most_entries(std::span<const keel_port> ports) {
  return ports.size() + (ends_variadic(ports) ? KEEL_MAX_VARIADIC - 1 : 0);
}

SharedOperator spell_out(const SharedOperator& op, size_t input_count, size_t output_count) {
  const keel_schema& schema = op->schema;
  if (!is_variadic(schema)) return op;
  const auto spelt = std::make_shared<OwnedOperator>(schema.name, "");
  spelt->owner = op;
  spelt->rule = op->rule;
  spelt->custom = op->custom;
  spelt->schema.flags = schema.flags;
  spelt->schema.attrs = schema.attrs;
  spelt->schema.attr_count = schema.attr_count;

  const std::span<const keel_port> inputs = inputs_of(schema);
  const std::string_view repeated = ends_variadic(inputs) ? inputs.back().name : "";
  const std::string first_entry = format("{}[0]", repeated);
  const auto add_all = [&](std::span<const keel_port> ports, size_t count, auto add) {
    for (keel_port port : ports) {
      port.doc = "";
      if (!repeated.empty() && port.type_of == repeated) port.type_of = first_entry.c_str();
      if (!(port.flags & KEEL_PORT_VARIADIC)) {
        (*spelt.*add)(port);
        continue;
      }
      const char* const name = port.name;
      for (size_t entry = 0; entry == 0 || ports.size() + entry <= count; ++entry) {
        const std::string entry_name = format("{}[{}]", name, entry);
        port.name = entry_name.c_str();
        (*spelt.*add)(port);
      }
    }
  };
  add_all(inputs, input_count, &OwnedOperator::add_input);
  add_all(outputs_of(schema), output_count, &OwnedOperator::add_output);
  return spelt;
}

}  // namespace keel
