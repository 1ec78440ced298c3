// What a kernel is made from: a node's attributes, and where its values are in one plan.
#pragma once

#include <span>
#include <string_view>

#include "base/program_node.h"
#include "drivers/host/matrix.h"

namespace keel::host {

class PackedWeight;

// One context's choices.
struct Settings {
  const Simd* simd;
  int32_t lanes;
  bool moves_threads;
  const keel_driver_group* group = nullptr;  // A program's.
};

// What is known of a value once its program is prepared.
struct Source {
  std::byte* constant = nullptr;
  const PackedWeight* packed = nullptr;
  const PackedWeight* packed_transpose = nullptr;
};

class Node {
 public:
  Node(const Settings& settings, const keel_program_node& node, std::span<const Source> sources,
       std::span<const keel_placement> placements)
      : settings_(settings), node_(node), sources_(sources), placements_(placements) {}

  [[nodiscard]] const Simd& simd() const { return *settings_.simd; }
  [[nodiscard]] int32_t lanes() const { return settings_.lanes; }
  [[nodiscard]] const keel_driver_group& group() const { return *settings_.group; }
  [[nodiscard]] AttrView attrs() const { return attrs_of(node_); }
  [[nodiscard]] float real(std::string_view attr) const { return static_cast<float>(attrs().real(attr)); }

  // An input or an output, which may be absent.
  [[nodiscard]] Operand operator[](std::string_view port) const;
  // The same node with another operand at a port, for a kernel that is made of others.
  [[nodiscard]] Node with(std::string_view port, const Operand& operand) const {
    Node changed = *this;
    changed.replaced_.emplace_back(port, operand);
    return changed;
  }
  // By position, as the entries of a variadic port need.
  [[nodiscard]] size_t input_count() const { return node_.input_count; }
  [[nodiscard]] size_t output_count() const { return node_.output_count; }
  [[nodiscard]] Operand input(size_t index) const { return operand(node_.inputs[index]); }
  [[nodiscard]] Operand output(size_t index) const { return operand(node_.outputs[index]); }
  [[nodiscard]] const keel_program_node& description() const { return node_; }
  [[nodiscard]] Matrix matrix(std::string_view port, int32_t split) const { return {simd(), (*this)[port], split}; }
  // A matrix with one element in each row.
  [[nodiscard]] Matrix list(std::string_view port) const { return matrix(port, (*this)[port].rank()); }
  // Null unless the input is a constant that has been packed.
  [[nodiscard]] const PackedWeight* packed(std::string_view port) const { return source(port).packed; }
  [[nodiscard]] const PackedWeight* packed_transpose(std::string_view port) const {
    return source(port).packed_transpose;
  }

 private:
  [[nodiscard]] Operand operand(int32_t value) const;
  [[nodiscard]] Source source(std::string_view port) const;

  const Settings& settings_;
  const keel_program_node& node_;
  std::span<const Source> sources_;
  std::span<const keel_placement> placements_;
  std::vector<std::pair<std::string_view, Operand>> replaced_;
};

}  // namespace keel::host
