#include "ops/labels.h"

#include <algorithm>

namespace keel {
namespace {

void add(Cost& total, Cost part) noexcept {
  if (__builtin_add_overflow(total.flops, part.flops, &total.flops)) total.flops = INT64_MAX;
  if (__builtin_add_overflow(total.bytes, part.bytes, &total.bytes)) total.bytes = INT64_MAX;
}

// Such as "x f32[1, 576], weight bf16[1536, 576] -> y f32[1, 1536]".
std::string shapes_of(const keel_schema& schema, std::span<const int32_t> inputs, std::span<const int32_t> outputs,
                      std::span<const keel_placement> placements) {
  const auto list = [&](const keel_port* ports, std::span<const int32_t> values) {
    std::string text;
    for (size_t i = 0; i < values.size() && text.size() < kLongestText; ++i) {
      if (values[i] == kAbsent || !present(placements[values[i]].layout.type)) continue;
      append_item(text, format("{} {}", ports[i].name, describe(placements[values[i]].layout.type)));
    }
    return text;
  };
  return format("{} -> {}", list(schema.inputs, inputs), list(schema.outputs, outputs));
}

Cost cost_with(const Node& node, std::span<const CostOperand> operands) noexcept {
  return cost_of(node, operands.first(node.inputs.size()), operands.subspan(node.inputs.size()));
}

}  // namespace

Labels::Labels(const Prepared& prepared, std::span<const keel_placement> placements)
    : steps_(prepared.program().nodes.size()), is_graph_(prepared.program().is_graph) {
  const Program& program = prepared.program();
  std::vector<int32_t> read;
  for (size_t index = 0, first = 0; index < program.nodes.size(); ++index) {
    if (!prepared.fused(index)) {
      first = index;
      read.clear();
    }
    add_node(prepared, program.nodes[index], placements, read, steps_[first]);
  }
  const std::span ports(program.ports);
  ports_ = shapes_of(program.schema(), ports.first(program.schema().input_count),
                     ports.subspan(program.schema().input_count), placements);
}

void Labels::add_node(const Prepared& prepared, const Node& node, std::span<const keel_placement> placements,
                      std::vector<int32_t>& read, Step& step) {
  append_item(step.shapes, shapes_of(node.op->schema, node.inputs, node.outputs, placements), "; ");
  Varying varying{&node, {}, {}};
  for (const std::vector<int32_t>* values : {&node.inputs, &node.outputs}) {
    for (const int32_t index : *values) {
      CostOperand& operand = varying.operands.emplace_back();
      varying.places.emplace_back(index == kAbsent ? -1 : placements[index].buffer,
                                  index == kAbsent ? 0 : placements[index].offset);
      if (index == kAbsent) continue;
      const Value& value = prepared.program().values[index];
      const bool is_input = values == &node.inputs;
      operand.layout = placements[index].layout;
      if (value.constant && value.constant->processor().is_host()) operand.first = value.constant->address();
      // A constant that is unused has been packed, and is read in that form.
      operand.moved = (!prepared.unused(index) || value.origin == Value::Origin::constant) &&
                      !(is_input && std::ranges::find(read, index) != read.end());
      if (is_input) read.push_back(index);
    }
  }
  if (cost_varies(node)) {
    step.varying.push_back(std::move(varying));
  } else {
    add(step.cost, cost_with(node, varying.operands));
  }
}

void Labels::describe_step(size_t first_node, std::span<const keel_buffer> buffers, Record& record) const noexcept {
  const Step& step = steps_[first_node];
  Cost cost = step.cost;
  for (const Varying& varying : step.varying) {
    constexpr size_t kMostOperands = 24;  // More than any operator has whose cost varies.
    std::array<CostOperand, kMostOperands> operands;
    const size_t count = varying.operands.size();
    if (count > kMostOperands) continue;
    for (size_t i = 0; i < count; ++i) {
      operands[i] = varying.operands[i];
      const auto [buffer, offset] = varying.places[i];
      if (buffer < 0 || buffers.empty() || !buffers[buffer].memory) continue;
      operands[i].first = static_cast<const std::byte*>(buffers[buffer].memory) + buffers[buffer].offset + offset;
    }
    add(cost, cost_with(*varying.node, std::span(operands).first(count)));
  }
  record.detail = step.shapes;
  record.body.flops = cost.flops;
  record.body.bytes = cost.bytes;
}

void Labels::describe_whole(std::span<const keel_buffer> buffers, Record& record) const noexcept {
  if (!is_graph_) return describe_step(0, buffers, record);
  record.detail = ports_;
  if ((record.flags & kFinished) == 0) return;
  Cost total;
  for (const Step& step : steps_) add(total, step.cost);  // By now the values that others depend on are gone.
  record.body.flops = total.flops;
  record.body.bytes = total.bytes;
}

}  // namespace keel
