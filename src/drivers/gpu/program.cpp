#include "drivers/gpu/program.h"

#include <algorithm>

#include "drivers/gpu/steps.h"

namespace keel::gpu {
namespace {

const Maker& maker_of(const keel_program_node& node) {
  if (node.custom) fail(KEEL_UNSUPPORTED, "a user's operator needs host memory");
  for (const auto family : {attention_makers, collective_makers, indexing_makers, product_makers, row_makers}) {
    const std::span<const Maker> makers = family();
    const auto maker = std::ranges::find(makers, node.schema->name, &Maker::name);
    if (maker != makers.end()) return *maker;
  }
  fail(KEEL_UNSUPPORTED, "this driver has no kernel for it");
}

bool is_default(const keel_attr& attr, const keel_attr& preset) {
  if (attr.kind == KEEL_ATTR_TEXT) return std::string_view(attr.text) == preset.text;
  if (attr.kind == KEEL_ATTR_REAL) return attr.real == preset.real;
  return attr.kind == KEEL_ATTR_INT ? attr.integer == preset.integer : attr.count == 0 && preset.count == 0;
}

void refuse_unknown_ports(const Node& node) {
  const keel_schema& schema = *node.description().schema;
  const std::string_view knows = maker_of(node.description()).knows;
  const auto refuse_if_unknown = [&](std::string_view entry, const Operand& operand) {
    const std::string_view port = entry.substr(0, entry.find('['));  // A variadic port's are numbered.
    if (operand && !has_word(knows, port)) fail(KEEL_UNSUPPORTED, "this driver does not know the port {}", port);
  };
  for (size_t i = 0; i < node.input_count(); ++i) refuse_if_unknown(schema.inputs[i].name, node.input(i));
  for (size_t i = 0; i < node.output_count(); ++i) refuse_if_unknown(schema.outputs[i].name, node.output(i));
}

bool has_elements_to_write(const Node& node) {
  for (size_t i = 0; i < node.output_count(); ++i) {
    if (node.output(i).count() > 0) return true;
  }
  return false;
}

}  // namespace

void check_supported(const keel_program_node& node) {
  const Maker& maker = maker_of(node);
  for (size_t i = 0; i < node.schema->attr_count; ++i) {
    const keel_attr& attr = node.attrs[i];
    if (has_word(maker.knows, attr.name) || is_default(attr, node.schema->attrs[i].value)) continue;
    fail(KEEL_UNSUPPORTED, "this driver does not know the attribute {}", attr.name);
  }
}

Program::Program(Device& device, const keel_prepare_args& args)
    : device_(device), group_(args.group), nodes_(args.nodes, args.node_count), matches_(args.node_count) {
  for (const keel_program_value& value : std::span(args.values, args.value_count)) constants_.push_back(value.constant);
  const Wiring wiring(args);
  const size_t longest = (args.flags & KEEL_PREPARE_NO_FUSION) != 0 ? 1 : SIZE_MAX;
  for (size_t first = 0; first < nodes_.size(); ++first) {
    for (const auto shortcuts : {device.shortcuts(), attention_shortcuts(), product_shortcuts(), row_shortcuts()}) {
      for (const Shortcut& shortcut : shortcuts) {
        const size_t length = shortcut.match(wiring, first);
        if (length == 0 || length > longest) continue;
        matches_[first].push_back({&shortcut, length});
        std::fill_n(args.fused + first + 1, length - 1, 1);
      }
    }
  }
}

std::unique_ptr<Plan> Program::plan(std::span<const keel_placement> placements) const {
  std::vector<Operand> values;
  for (const keel_placement& placement : placements) {
    const keel_buffer& constant = constants_[values.size()];
    const Place place = placement.buffer >= 0 ? Place{placement.buffer, nullptr, placement.offset}
                                              : Place{Place::kFixed, constant.memory, constant.offset};
    const Operand value{placement.layout, place, (placement.flags & KEEL_PLACEMENT_MISALIGNED) != 0};
    values.push_back(value ? value : Operand());
  }
  std::vector<Node> nodes;
  for (const keel_program_node& node : nodes_) refuse_unknown_ports(nodes.emplace_back(node, values));

  Steps steps(device_, this);
  for (size_t first = 0; first < nodes.size();) {
    steps.begin_node(static_cast<int32_t>(first), nodes[first].name());
    first += plan_from(steps, nodes, first);
    steps.end_node();
  }
  return steps.finish();
}

size_t Program::plan_from(Steps& steps, std::span<const Node> nodes, size_t first) const {
  for (const auto& [shortcut, length] : matches_[first]) {
    const std::span<const Node> run = nodes.subspan(first, length);
    if (length > 1 && std::ranges::all_of(run, has_elements_to_write) && shortcut->plan(steps, run)) return length;
  }
  plan_alone(steps, nodes[first]);
  return 1;
}

void Program::plan_alone(Steps& steps, const Node& node) const {
  const bool is_collective = std::ranges::count(collective_makers(), node.name(), &Maker::name) > 0;
  if (!is_collective && !maker_of(node.description()).even_if_empty && !has_elements_to_write(node)) return;
  for (const auto& [shortcut, length] : matches_[&node.description() - nodes_.data()]) {
    if (length == 1 && shortcut->plan(steps, {&node, 1})) return;
  }
  maker_of(node.description()).plan(steps, node);
}

}  // namespace keel::gpu
