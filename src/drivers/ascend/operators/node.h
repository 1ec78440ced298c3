// What a mapping is given: a node's attributes, its ports as tensors, and the values in its small inputs.
#pragma once

#include <functional>
#include <string_view>

#include "base/attrs.h"
#include "drivers/ascend/operators/recipe.h"

namespace keel::ascend::nn {

// Gives an operand's elements, densely, once the work before the node has finished.
using Reader = std::function<std::span<const std::byte>(const Operand&)>;

struct Run {
  int64_t first = 0;
  int64_t count = 0;

  [[nodiscard]] int64_t end() const { return first + count; }
};

// An input of indices or lengths. aclnn checks none, so each that is used passes through here.
class Integers {
 public:
  Integers(const char* port, int64_t count, std::vector<int64_t> values)
      : port_(port), count_(count), values_(std::move(values)) {}

  [[nodiscard]] int64_t count() const { return count_; }
  // Fails the command unless the element is in range. A plan has no values yet, and gets the greatest.
  [[nodiscard]] int64_t at(int64_t index, int64_t least = INT64_MIN, int64_t greatest = INT64_MAX) const;
  [[nodiscard]] std::vector<int64_t> all(int64_t least, int64_t greatest) const;
  // These are lengths, which must sum to `total`.
  [[nodiscard]] std::vector<Run> end_to_end(int64_t total) const;
  // These are where each run starts, and then where the last ends.
  [[nodiscard]] std::vector<Run> between(int64_t total) const;

 private:
  const char* port_;
  int64_t count_;
  std::vector<int64_t> values_;
};

class Node {
 public:
  // Without a reader the recipe only serves to size memory and to find what is unsupported, unless nothing is read.
  Node(Recipe& recipe, const keel_program_node& node, std::span<const Operand> values, const Reader* reader)
      : recipe(recipe), attrs({node.attrs, node.schema->attr_count}), node_(node), values_(values), reader_(reader) {}

  Recipe& recipe;
  const AttrView attrs;

  [[nodiscard]] bool is_planning() const { return !reader_; }
  [[nodiscard]] bool depends_on_values() const { return depends_on_values_; }

  // Just as it lies in memory, to store to. It may be absent.
  [[nodiscard]] Tensor port(std::string_view name) const;
  // As aclnn can read it, which may take a copy.
  [[nodiscard]] Tensor input(std::string_view name) const { return port(name).describable(); }
  // By position, as the entries of a variadic port need.
  [[nodiscard]] std::vector<Tensor> inputs() const;
  [[nodiscard]] std::vector<Tensor> outputs() const;
  void store(std::string_view name, Tensor value) const { recipe.store(port(name), std::move(value)); }

  Integers integers(const char* name);
  // Fails the command unless every element is at least 0 and below `limit`. A plan gets halves.
  std::vector<float> reals_below(const char* name, float limit, const char* expected);

 private:
  [[nodiscard]] Tensor tensor(int32_t value) const;
  std::span<const std::byte> read(const Tensor& tensor);

  const keel_program_node& node_;
  std::span<const Operand> values_;
  const Reader* reader_;
  bool depends_on_values_ = false;
};

struct Mapping {
  const char* name;
  void (*write)(Node& node);
  // Those that some use of it makes, without "aclnn". Any operator may also make those of kLayoutCalls.
  const char* calls;
};

inline constexpr const char* kLayoutCalls = "Cast Flip InplaceCopy InplaceFillScalar";

std::span<const Mapping> mappings();
// Refuses, with the reason, an operator or attribute that has none.
const Mapping& mapping_of(const keel_program_node& node);

}  // namespace keel::ascend::nn
