#include "drivers/host/fusion.h"

#include <utility>

#include "drivers/host/node.h"

namespace keel::host {
namespace {

class Fuser {
 public:
  explicit Fuser(const keel_prepare_args& args)
      : args_(args), enabled_(!(args.flags & KEEL_PREPARE_NO_FUSION)), uses_(args.value_count) {
    for (const keel_program_node& node : std::span(args.nodes, args.node_count)) {
      for (const int32_t input : std::span(node.inputs, node.input_count)) {
        if (input >= 0) ++uses_[input];
      }
    }
    for (const keel_program_value& value : std::span(args.values, args.value_count)) {
      if (value.source >= 0) ++uses_[value.source];
      roots_.push_back(value.source >= 0 ? roots_[value.source] : static_cast<int32_t>(roots_.size()));
    }
  }

  std::vector<Step> run() {
    std::vector<Step> steps;
    for (int32_t node = 0; std::cmp_less(node, args_.node_count);) {
      if (!is(node, "linear")) {
        steps.push_back({node++});
        continue;
      }
      const Projection projection = projection_at(node);
      const bool joins = enabled_ && !steps.empty() && can_join(steps.back(), projection);
      if (!joins) steps.push_back({node});
      steps.back().projections.push_back(projection);
      args_.fused[node] = joins ? 1 : 0;
      for (; node < last_node(projection); ++node) {
        args_.unused[output(node)] = 1;
        args_.fused[node + 1] = 1;
      }
      ++node;
    }
    return steps;
  }

 private:
  [[nodiscard]] bool is(int32_t node, std::string_view name) const {
    return std::cmp_less(node, args_.node_count) && args_.nodes[node].schema->name == name;
  }
  [[nodiscard]] int32_t input(int32_t node, std::string_view port) const { return value_at(args_.nodes[node], port); }
  [[nodiscard]] int32_t output(int32_t node) const { return args_.nodes[node].outputs[0]; }
  [[nodiscard]] bool updates_state(int32_t node) const { return args_.values[output(node)].source >= 0; }
  static int32_t last_node(const Projection& projection) { return std::max(projection.linear, projection.activation); }

  // A result that one node reads, and that is f32, so that never storing it changes no bit.
  [[nodiscard]] bool is_passing(int32_t linear) const {
    const keel_program_value& value = args_.values[output(linear)];
    return uses_[output(linear)] == 1 && value.flags == 0 && value.layout.type.dtype == KEEL_F32;
  }

  [[nodiscard]] bool activates(int32_t node, int32_t gate, int32_t up) const {
    return is(node, "activation") && attrs_of(args_.nodes[node]).integer("gated") == 0 && !updates_state(node) &&
           input(node, "x") == output(gate) && input(node, "up") == (up < 0 ? -1 : output(up));
  }

  [[nodiscard]] Projection projection_at(int32_t node) const {
    if (!enabled_ || !is_passing(node)) return {node};
    const int32_t next = node + 1;
    if (activates(next, node, -1)) return {node, next};
    if (is(next, "linear") && is_passing(next) && input(next, "x") == input(node, "x")) {
      if (activates(next + 1, node, next)) return {node, next + 1, next};
      if (activates(next + 1, next, node)) return {next, next + 1, node};
    }
    return {node};
  }

  [[nodiscard]] bool reads_result_of(int32_t node, const Step& step) const {
    const keel_program_node& reader = args_.nodes[node];
    for (const int32_t value : std::span(reader.inputs, reader.input_count)) {
      if (value < 0) continue;
      const auto gives_it = [&](const Projection& other) { return output(last_node(other)) == roots_[value]; };
      if (std::ranges::any_of(step.projections, gives_it)) return true;
    }
    return false;
  }

  [[nodiscard]] bool can_join(const Step& step, const Projection& projection) const {
    constexpr size_t kMostProjections = 16;  // A tile finds its projection by searching.
    return !step.projections.empty() && step.projections.size() < kMostProjections &&
           input(step.node, "x") == input(projection.linear, "x") && !updates_state(step.node) &&
           !updates_state(projection.linear) && !reads_result_of(projection.linear, step) &&
           (projection.up < 0 || !reads_result_of(projection.up, step));
  }

  const keel_prepare_args& args_;
  bool enabled_;
  std::vector<int32_t> uses_;
  std::vector<int32_t> roots_;  // Of each value: what it is a view or a version of, however many lie between.
};

}  // namespace

std::vector<Step> fuse(const keel_prepare_args& args) { return Fuser(args).run(); }

}  // namespace keel::host
