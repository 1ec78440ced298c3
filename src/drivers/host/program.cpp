#include "drivers/host/program.h"

#include <map>

#include "drivers/host/kernels/products/products.h"

namespace keel::host {
namespace {

// The input that a node can read from a packed weight, or null.
const char* packable_port(const keel_program_node& node) {
  const std::string_view name = node.schema->name;
  if (name == "linear") return "weight";
  return name == "gather" && attrs_of(node).integer("axis") == 0 ? "x" : nullptr;
}

}  // namespace

void check_supported(const keel_program_node& node) { maker_of(node); }

Program::Program(const Settings& settings, const keel_prepare_args& args)
    : settings_(settings), nodes_(args.nodes, args.node_count), steps_(fuse(args)), sources_(args.value_count) {
  for (size_t i = 0; i < args.value_count; ++i) {
    const keel_buffer& constant = args.values[i].constant;
    if (constant.memory) sources_[i].constant = static_cast<std::byte*>(constant.memory) + constant.offset;
  }
  pack_weights(args);
  release_packed_sources(args);
}

// One block holds them all, in the order of their use.
void Program::pack_weights(const keel_prepare_args& args) {
  std::vector<int32_t> originals;
  std::multimap<const std::byte*, int32_t> by_address;
  const auto twin_of = [&](int32_t value) -> const PackedWeight* {
    const auto [first, end] = by_address.equal_range(sources_[value].constant);
    for (auto other = first; other != end; ++other) {
      if (same_elements(args.values[other->second].layout, args.values[value].layout)) {
        return sources_[other->second].packed;
      }
    }
    return nullptr;
  };

  int64_t bytes = 0;
  for (const keel_program_node& node : nodes_) {
    const int32_t value = node.schema->name == std::string_view("linear") ? input_value(node, "weight") : -1;
    if (value < 0 || !(args.values[value].flags & KEEL_PROGRAM_CONSTANT) || twin_of(value)) continue;
    sources_[value].packed = &packed_.emplace_back(*settings_.simd, args.values[value].layout.type);
    bytes += packed_.back().bytes();
    if (bytes > KEEL_MAX_TENSOR_BYTES) fail(KEEL_LIMIT_EXCEEDED, "the weights would pass 2^48 bytes");
    by_address.emplace(sources_[value].constant, value);
    originals.push_back(value);
  }
  if (originals.empty()) return;
  for (int32_t value = 0; value < std::ssize(sources_); ++value) {
    if (args.values[value].flags & KEEL_PROGRAM_CONSTANT) sources_[value].packed = twin_of(value);
  }

  packed_memory_ = allocate_for_streaming(bytes + 1);
  std::byte* next = packed_memory_.get();
  for (size_t i = 0; i < originals.size(); next += packed_[i++].bytes()) {
    const int32_t value = originals[i];
    const Operand source{.layout = args.values[value].layout, .constant = sources_[value].constant};
    packed_[i].pack(*settings_.simd, source, next, [&] { args.trim(&args, value); });
  }
}

void Program::release_packed_sources(const keel_prepare_args& args) const {
  for (size_t value = 0; value < sources_.size(); ++value) {
    if (sources_[value].packed) args.unused[value] = 1;
  }
  for (const keel_program_node& node : nodes_) {
    const char* const packable = packable_port(node);
    for (size_t i = 0; i < node.input_count; ++i) {
      if (node.inputs[i] < 0 || !sources_[node.inputs[i]].packed) continue;
      if (!packable || node.schema->inputs[i].name != std::string_view(packable)) args.unused[node.inputs[i]] = 0;
    }
  }
}

std::unique_ptr<Plan> Program::plan(std::span<const keel_placement> placements) const {
  const auto node = [&](int32_t index) -> std::optional<Node> {
    if (index < 0) return std::nullopt;
    return Node(settings_, nodes_[index], sources_, placements);
  };
  std::vector<std::unique_ptr<Kernel>> kernels;
  for (const Step& step : steps_) {
    std::vector<ProjectionNodes> projections;
    projections.reserve(step.projections.size());
    for (const Projection& one : step.projections) {
      projections.push_back({*node(one.linear), node(one.activation), node(one.up)});
    }
    const keel_program_node& first = nodes_[step.node];
    kernels.push_back(projections.empty() ? maker_of(first).make(*node(step.node)) : make_linear(projections));
    kernels.back()->name = first.schema->name;
  }
  return std::make_unique<Plan>(std::move(kernels), settings_.lanes);
}

int64_t Plan::scratch_bytes() const {
  int64_t most = 0;
  for (const auto& kernel : kernels_) most = std::max(most, kernel->scratch_bytes());
  return Job::header_bytes(lanes_) + most;
}

int32_t Plan::launch(Crews& crews, const keel_launch_args& args) const {
  const auto lanes = static_cast<int32_t>(std::min<int64_t>(lanes_, args.width));
  Job job(kernels_, lanes, args);
  if (job.advance(0)) crews.run(job, lanes);
  return job.outcome();
}

}  // namespace keel::host
