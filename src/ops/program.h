// What an operator or a graph comes down to: nodes over values, and ports by which a run passes tensors.
//
// A value refers only to earlier ones, and nodes are in the order in which they run.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "comm/group/group.h"
#include "device/tensor.h"
#include "ops/signature.h"

namespace keel {

inline constexpr int32_t kAbsent = -1;

struct Reshape {
  std::vector<int64_t> shape;  // May hold symbols, and one -1.
};
struct Permute {
  std::vector<int64_t> axes;
};

struct Value {
  enum class Origin : uint8_t {
    port,      // An input, or a tensor that is updated in place.
    constant,  //
    computed,  // By a node. It may be an output port too.
    view,      // Of `source`.
    version,   // `source` after an update.
    dead,      // Nothing needs it.
  };

  Origin origin = Origin::dead;
  Layout layout{};  // As keel_program_value has it, but with symbols.
  int32_t source = kAbsent;
  int32_t root = kAbsent;  // The value whose memory it lies in, which may be itself.
  std::variant<Slice, Reshape, Permute> view;
  Ref<const Tensor> constant;
};

struct Node {
  SharedOperator op;
  Attrs attrs;
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
  size_t values_end = 0;  // It uses no value from this one on.
  std::string label;      // For messages; empty in a lone operator.
};

// A shape that a nested graph needs a value to have. It gives sizes to those of its symbols that have none yet.
struct Expectation {
  int32_t value;
  Type type;
  size_t values_end;  // Values from this one on may use its symbols.
  std::string port;   // For messages.
};

struct Program {
  SharedOperator interface;
  bool is_graph = false;
  std::vector<std::string> symbols;
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<Expectation> expectations;
  std::vector<int32_t> ports;  // The value of each input, and then of each output.
  Ref<comm::Group> group;      // If it has collectives.

  // Keeps the group if it has collectives, and refuses its absence then.
  void set_group(Ref<comm::Group> given);

  [[nodiscard]] const keel_schema& schema() const noexcept { return interface->schema; }
  [[nodiscard]] const keel_port& port(size_t index) const noexcept {
    return index < schema().input_count ? schema().inputs[index] : schema().outputs[index - schema().input_count];
  }

  // Every value's type, given each port's. Only inputs and the outputs that are updated in place are read.
  [[nodiscard]] std::vector<Type> infer(std::span<const Type> port_types) const;
  // A view's place in its source, given the concrete layout of one and the type of the other.
  [[nodiscard]] View place_view(const Value& value, const Layout& source, const Type& type) const;
};

// With this, `elementwise` copies.
inline constexpr keel_attr kCast{.name = "op", .kind = KEEL_ATTR_TEXT, .text = "cast"};

struct NamedTensor {
  std::string name;
  Ref<const Tensor> tensor;
};

// The program of one operator, with `constants` in place of the inputs that they are named after.
Program lone_operator(const SharedOperator& op, std::span<const keel_attr> attrs,
                      std::span<const NamedTensor> constants);

// The types of a node's outputs. `targets` has the type of each one that goes into existing memory, which must fit.
std::vector<Type> infer_node(const Node& node, std::span<const Type> inputs, std::span<const Type> targets,
                             Ranks ranks = {});

}  // namespace keel
