// A graph being built. A refused call leaves it as it was.
#pragma once

#include <keel/graph.h>

#include <mutex>
#include <set>

#include "ops/program.h"

namespace keel {

class Graph final : public Object {
 public:
  static constexpr Kind kKind = Kind::graph;
  Graph() noexcept : Object(kKind) {}

  keel_value add_input(std::string_view name, keel_dtype dtype, std::string_view shape);
  keel_value add_state(std::string_view name, keel_dtype dtype, std::string_view shape);
  keel_value add_constant(std::string_view name, const Tensor& tensor);
  // Gives one value for each target.
  std::vector<keel_value> add_node(const Operator& op, std::span<const keel_attr> attrs,
                                   std::span<const keel_value> inputs, std::span<const keel_value> targets);
  keel_value add_reshape(keel_value value, std::string_view shape);
  keel_value add_slice(keel_value value, const Slice& range);
  keel_value add_permute(keel_value value, std::span<const int64_t> axes);
  void add_output(std::string_view name, keel_value value);

  [[nodiscard]] Type type_of(keel_value value);
  // In compile.cpp.
  [[nodiscard]] Program compile();

 private:
  class Change;

  struct NamedPort {
    std::string name;
    int32_t value;
  };

  // What only building needs to know of a value.
  struct Draft {
    std::string name;  // Of a port or constant.
    bool dense = true;
    bool is_state = false;
    bool is_output = false;
    int32_t version = 0;  // Of the state that it lies in.
    int32_t latest = 0;   // For state: how many times it has been updated.
  };

  int32_t add_port(std::vector<NamedPort>& ports, std::string_view name, keel_dtype dtype, std::string_view shape);
  void check_new_name(std::string_view name) const;
  [[nodiscard]] int32_t index_of(keel_value value, std::string_view argument) const;
  [[nodiscard]] int32_t readable(keel_value value, std::string_view argument) const;
  int32_t push(Value value, Draft draft);
  int32_t push_constant(std::string name, Ref<const Tensor> tensor);
  int32_t push_view(int32_t source, const Type& type, decltype(Value::view) view, bool dense);
  int32_t push_version(int32_t source, int32_t version);
  int32_t push_copy(int32_t source);
  // `targets` holds indices, kAbsent, or kNew.
  std::vector<int32_t> push_node(Node node, std::span<const int32_t> targets);
  [[nodiscard]] std::string label_of(const Node& node) const;

  std::mutex mutex_;
  std::vector<std::string> symbols_;
  std::vector<Value> values_;
  std::vector<Draft> drafts_;
  std::vector<Node> nodes_;
  std::vector<NamedPort> inputs_;
  std::vector<NamedPort> outputs_;
  std::vector<NamedPort> state_;
  std::set<std::string, std::less<>> port_names_;
};

}  // namespace keel
