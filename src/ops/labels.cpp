#include "ops/labels.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <utility>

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

bool holds_indices(const Type& type) { return type.dtype == KEEL_I32 || type.dtype == KEEL_I64; }

bool reads_written_indices(const Program& program, const Node& node, std::span<const keel_placement> placements) {
  return cost_varies(node) && std::ranges::any_of(node.inputs, [&](int32_t value) {
           if (value == kAbsent) return false;
           const keel_placement& place = placements[value];
           const bool is_written =
               place.buffer == kWorkspaceBuffer || std::cmp_greater(place.buffer, program.schema().input_count);
           return is_written && holds_indices(place.layout.type);
         });
}

}  // namespace

Labels::Labels(const Prepared& prepared, std::span<const keel_placement> placements)
    : step_of_(prepared.program().nodes.size()), is_graph_(prepared.program().is_graph) {
  const Program& program = prepared.program();
  std::unordered_map<std::string, uint32_t> known;
  for (size_t first = 0, end = 0; first < program.nodes.size(); first = end) {
    Step step;
    std::vector<int32_t> read;
    for (end = first; end < program.nodes.size() && (end == first || prepared.fused(end)); ++end) {
      add_node(prepared, program.nodes[end], placements, read, step);
      reads_passing_values_ |= reads_written_indices(program, program.nodes[end], placements);
    }
    add(fixed_cost_, step.cost);
    const auto [entry, is_new] = known.try_emplace(identity(step), static_cast<uint32_t>(steps_.size()));
    if (is_new) steps_.push_back(std::move(step));
    step_of_[first] = entry->second;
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

// All that a step's description depends on. Of where an operand lies, that is only which others lie there too, unless
// it holds indices.
std::string Labels::identity(const Step& step) {
  std::string key = step.shapes;
  const auto put = [&]<class T>(const T* first, size_t count = 1) {
    key += format("/{}/", count);
    if (count > 0) key.append(reinterpret_cast<const char*>(first), count * sizeof *first);
  };
  put(&step.cost);
  for (const auto& [node, operands, places] : step.varying) {
    key += node->op->schema.name;
    for (const keel_attr& attr : node->attrs.items()) {
      if (attr.kind == KEEL_ATTR_INT) put(&attr.integer);
      if (attr.kind == KEEL_ATTR_REAL) put(&attr.real);
      if (attr.kind == KEEL_ATTR_INTS) put(attr.ints, attr.count);
      if (attr.kind == KEEL_ATTR_REALS) put(attr.reals, attr.count);
      if (attr.kind == KEEL_ATTR_TEXT && attr.text) put(attr.text, std::strlen(attr.text));
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      const auto& [layout, first, moved] = operands[i];
      key += format("/{} {} {} {}", layout.type.dtype, moved, static_cast<const void*>(first),
                    std::ranges::find(places, places[i]) - places.begin());
      put(&layout.type.shape[0], layout.type.rank);
      put(&layout.strides[0], layout.type.rank);
      if (holds_indices(layout.type)) put(&places[i]);
    }
  }
  return key;
}

Cost Labels::cost_now(const Step& step, std::span<const keel_buffer> buffers) noexcept {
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
  return cost;
}

void Labels::describe_step(size_t first_node, std::span<const keel_buffer> buffers, Memo* memo,
                           Record& record) const noexcept {
  const size_t index = step_of_[first_node];
  const Step& step = steps_[index];
  const auto find_cost = [&] {
    if (step.varying.empty()) return step.cost;
    if (!memo || reads_passing_values_) return cost_now(step, buffers);
    for (const auto& [known, cost] : std::span(memo->costs).first(memo->count)) {
      if (known == index) return cost;
    }
    const Cost cost = cost_now(step, buffers);
    if (memo->count < memo->costs.size()) memo->costs[memo->count++] = {index, cost};
    return cost;
  };
  const Cost cost = find_cost();
  record.detail = step.shapes;
  record.body.flops = cost.flops;
  record.body.bytes = cost.bytes;
}

void Labels::describe_whole(std::span<const keel_buffer> buffers, Record& record) const noexcept {
  if (!is_graph_) return describe_step(0, buffers, nullptr, record);
  record.detail = ports_;
  if ((record.flags & kFinished) == 0) return;
  record.body.flops = fixed_cost_.flops;  // By now the values that the rest depends on are gone.
  record.body.bytes = fixed_cost_.bytes;
}

}  // namespace keel
