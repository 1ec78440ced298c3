// A graph being built. A refused call leaves it as it was.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "base/facts.h"
#include "ops/graph/step.h"
#include "ops/program.h"

namespace keel {

// All that a graph has been given.
struct GraphRecord {
  std::vector<std::shared_ptr<const GraphStep>> steps;
  std::map<std::string, Attrs, std::less<>> metadata;  // Each holds one value.
};

class Graph final : public Object {
 public:
  static constexpr Kind kKind = Kind::graph;
  explicit Graph(int64_t format_version = 0) noexcept : Object(kKind), format_version_(format_version) {}

  // Gives the step's results.
  std::vector<keel_value> add(GraphStep step);
  // In nesting.cpp. Gives one value for each target.
  std::vector<keel_value> add_call(Graph& callee, std::span<const keel_value> inputs,
                                   std::span<const keel_value> targets, std::string_view prefix);
  void set_metadata(std::span<const keel_attr> values);

  [[nodiscard]] Type type_of(keel_value value);
  [[nodiscard]] GraphRecord record();

  // In describe.cpp.
  [[nodiscard]] const keel_schema& schema();
  [[nodiscard]] Type port_type(std::string_view name, std::span<const keel_attr> sizes);
  [[nodiscard]] Ref<const Tensor> find_constant(std::string_view name);
  [[nodiscard]] Ref<Facts> metadata();
  [[nodiscard]] Ref<Facts> facts();
  // In compile.cpp.
  [[nodiscard]] Program compile();

 private:
  class Change;
  class Inliner;

  struct NamedPort {
    std::string name;
    int32_t value;
  };

  // A reshape that a constant's strides do not allow needs one. Until compiling fills it, it takes no memory.
  struct ConstantCopy {
    Ref<const Tensor> dense;
    Ref<const Tensor> source;
  };

  // What only building needs to know of a value.
  struct Draft {
    std::string name;  // Of a port or constant.
    bool dense = true;
    bool is_state = false;
    bool updatable = false;  // State, or a result that the user asked a node for and has not made an output.
    int32_t version = 0;     // Of the value that it lies in.
    int32_t latest = 0;      // How many times it has been updated.
  };

  static constexpr keel_value handle_of(int32_t index) { return index + 1; }
  // The node that copies a value.
  static GraphStep copy_step(keel_value source, keel_value target);

  // From here on the lock is held, and values are indices.
  const std::vector<keel_value>& apply(GraphStep step);
  std::vector<int32_t> perform(const GraphStep& step);
  int32_t add_port(std::vector<NamedPort>& ports, const GraphStep& step);
  std::vector<int32_t> add_node(const GraphStep& step);
  int32_t add_reshape(int32_t source, std::string_view shape);
  int32_t add_slice(int32_t source, const Slice& range);
  int32_t add_permute(int32_t source, std::span<const int64_t> axes);
  void add_output(const std::string& name, int32_t value);
  int32_t add_expectation(int32_t value, const GraphStep& step);
  int32_t add_renewal(int32_t source);

  void check_new_name(std::string_view name) const;
  [[nodiscard]] int32_t index_of(keel_value value, std::string_view argument) const;
  [[nodiscard]] int32_t readable(keel_value value, std::string_view argument) const;
  [[nodiscard]] bool in_state(int32_t value) const { return drafts_[values_[value].root].is_state; }
  [[nodiscard]] bool updatable(int32_t value) const { return drafts_[values_[value].root].updatable; }
  [[nodiscard]] bool is_stale(int32_t value) const {
    return drafts_[value].version != drafts_[values_[value].root].latest;
  }
  int32_t push(Value value, Draft draft);
  int32_t push_constant(std::string name, Ref<const Tensor> tensor);
  int32_t push_view(int32_t source, const Type& type, decltype(Value::view) view, bool dense);
  int32_t push_version(int32_t source, int32_t version);
  int32_t push_copy(int32_t source);
  // `targets` holds indices, kAbsent, or kNew.
  std::vector<int32_t> push_node(Node node, std::span<const int32_t> targets);
  [[nodiscard]] std::string label_of(const Node& node) const;
  [[nodiscard]] const SharedOperator& interface();

  int64_t format_version_;  // Of the file that it came from.
  std::mutex mutex_;
  GraphRecord record_;
  std::vector<std::string> symbols_;
  std::vector<Value> values_;
  std::vector<Draft> drafts_;
  std::vector<Node> nodes_;
  std::vector<Expectation> expectations_;
  std::vector<ConstantCopy> copies_;  // Those not made yet.
  std::vector<int32_t> updates_;      // The value that each update so far was to.
  std::vector<NamedPort> inputs_;
  std::vector<NamedPort> outputs_;
  std::vector<NamedPort> state_;
  std::set<std::string, std::less<>> port_names_;
  SharedOperator interface_;  // It may lack the latest ports and nodes.
};

// Holds the graph's lock, and takes back what was added if an exception ends it.
class Graph::Change {
 public:
  explicit Change(Graph& graph) : lock_(graph.mutex_), graph_(graph) {}
  Change(const Change&) = delete;
  Change& operator=(const Change&) = delete;
  ~Change();

 private:
  std::lock_guard<std::mutex> lock_;
  Graph& graph_;
  int exceptions_ = std::uncaught_exceptions();
  size_t steps_ = graph_.record_.steps.size();
  size_t symbols_ = graph_.symbols_.size();
  size_t values_ = graph_.values_.size();
  size_t nodes_ = graph_.nodes_.size();
  size_t expectations_ = graph_.expectations_.size();
  size_t copies_ = graph_.copies_.size();
  size_t updates_ = graph_.updates_.size();
  size_t inputs_ = graph_.inputs_.size();
  size_t outputs_ = graph_.outputs_.size();
  size_t state_ = graph_.state_.size();
};

}  // namespace keel
