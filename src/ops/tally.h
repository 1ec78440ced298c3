// A node's cost while it is worked out. It starts with no arithmetic, and with each operand moved once and whole.
#pragma once

#include <algorithm>
#include <cstring>

#include "ops/cost.h"

namespace keel {

using Wide = __int128;  // Holds the product of any two counts of elements.

class Tally {
 public:
  Tally(const Node& node, std::span<const CostOperand> inputs, std::span<const CostOperand> outputs)
      : node_(node), inputs_(inputs), outputs_(outputs) {
    for (const auto operands : {inputs, outputs}) {
      for (const CostOperand& operand : operands) bytes += bytes_of(operand, distinct(operand));
    }
  }

  const CostOperand& operator[](std::string_view port) const {
    static constexpr CostOperand kNone;
    const keel_schema& schema = node_.op->schema;
    if (const CostOperand* const input = find(inputs_of(schema), inputs_, port)) return *input;
    const CostOperand* const output = find(outputs_of(schema), outputs_, port);
    return output ? *output : kNone;
  }
  [[nodiscard]] AttrView attrs() const { return node_.attrs.view(); }
  [[nodiscard]] bool has(std::string_view port) const { return present((*this)[port].layout.type); }
  [[nodiscard]] Wide count(std::string_view port) const {
    return has(port) ? element_count((*this)[port].layout.type) : 0;
  }
  [[nodiscard]] int64_t size(std::string_view port, int axis) const {
    const Type& type = (*this)[port].layout.type;
    return type.shape[axis < 0 ? axis + type.rank : axis];
  }

  // No more than so many of the port's elements are touched.
  void only(std::string_view port, Wide elements) {
    const CostOperand& operand = (*this)[port];
    bytes -= bytes_of(operand, std::max<Wide>(distinct(operand) - elements, 0));
  }
  // Likewise, of a port whose first `axes` axes count the slices.
  void only_slices(std::string_view port, int axes, Wide slices) {
    if (has(port)) only(port, slices * product(dims((*this)[port].layout.type).subspan(axes)));
  }

  static Wide bytes_of(const CostOperand& operand, Wide elements) {
    return operand.moved && elements > 0 ? elements * dtype_size(operand.layout.type.dtype) : 0;
  }

  Wide flops = 0;
  Wide bytes = 0;

 private:
  // A traced decoding step does this a thousand times, and index_of() would measure every name that it passes.
  static const CostOperand* find(std::span<const keel_port> ports, std::span<const CostOperand> operands,
                                 std::string_view name) {
    for (size_t i = 0; i < std::min(ports.size(), operands.size()); ++i) {
      const auto [rest, theirs] = std::mismatch(name.begin(), name.end(), ports[i].name);
      if (rest == name.end() && *theirs == '\0') return &operands[i];
    }
    return nullptr;
  }

  // A broadcast axis repeats the same memory.
  static Wide distinct(const CostOperand& operand) {
    const auto& [type, strides] = operand.layout;
    Wide elements = present(type) ? 1 : 0;
    for (int axis = 0; axis < type.rank; ++axis) {
      if (strides[axis] != 0 || type.shape[axis] == 0) elements *= type.shape[axis];
    }
    return elements;
  }

  const Node& node_;
  std::span<const CostOperand> inputs_;
  std::span<const CostOperand> outputs_;
};

// An element of a vector or a matrix of indices. One that is out of range has failed the command, and is clamped.
inline int64_t index_at(const CostOperand& operand, int64_t least, int64_t most, int64_t row, int64_t column = 0) {
  const auto& [type, strides] = operand.layout;
  const auto read = [&]<class T>(T value) -> int64_t {
    std::memcpy(&value, operand.first + (row * strides[0] + column * strides[1]) * int64_t{sizeof value}, sizeof value);
    return value;
  };
  return std::clamp(type.dtype == KEEL_I32 ? read(int32_t{}) : read(int64_t{}), least, most);
}

// The indices that are not negative, which is how padding is marked.
inline Wide live_count(const CostOperand& operand) {
  const Type& type = operand.layout.type;
  Wide live = 0;
  for (int64_t row = 0; row < type.shape[0]; ++row) {
    for (int64_t column = 0; column < (type.rank > 1 ? type.shape[1] : 1); ++column) {
      live += index_at(operand, -1, 0, row, column) + 1;
    }
  }
  return live;
}

}  // namespace keel
