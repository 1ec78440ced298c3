// Reading the nodes of a program that a driver is given.
#pragma once

#include <keel/driver_program.h>

#include <string_view>

#include "base/attrs.h"

namespace keel {

inline AttrView attrs_of(const keel_program_node& node) { return AttrView({node.attrs, node.schema->attr_count}); }

// The index of the value at a port, or -1.
inline int32_t value_at(const keel_program_node& node, std::string_view port) {
  for (size_t i = 0; i < node.input_count; ++i) {
    if (node.schema->inputs[i].name == port) return node.inputs[i];
  }
  for (size_t i = 0; i < node.output_count; ++i) {
    if (node.schema->outputs[i].name == port) return node.outputs[i];
  }
  return -1;
}

}  // namespace keel
