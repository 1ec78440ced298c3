#include "drivers/host/program.h"

#include "base/host_launch.h"
#include "drivers/host/kernels/products/products.h"
#include "drivers/host/own_constants.h"
#include "drivers/host/panels.h"

namespace keel::host {

void check_supported(const keel_program_node& node) { maker_of(node); }

Program::Program(const Settings& settings, const keel_prepare_args& args)
    : settings_(settings), nodes_(args.nodes, args.node_count), steps_(fuse(args)), sources_(args.value_count) {
  settings_.group = args.group;
  for (size_t i = 0; i < args.value_count; ++i) {
    const keel_buffer& constant = args.values[i].constant;
    if (constant.memory) sources_[i].constant = static_cast<std::byte*>(constant.memory) + constant.offset;
  }
  packing_.pack(*settings.simd, args, sources_);
  own_constants_ = own_constants(args, sources_);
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
    kernels.back()->node = step.node;
  }
  return std::make_unique<Plan>(Steps{std::move(kernels), next_weights()}, settings_);
}

std::vector<std::span<const std::byte>> Program::next_weights() const {
  std::vector<std::span<const std::byte>> result(steps_.size());
  std::span<const std::byte> following;
  for (size_t step = steps_.size(); step-- > 0;) {
    result[step] = following;
    if (steps_[step].projections.empty()) continue;
    const PackedWeight* const packed = sources_[value_at(nodes_[steps_[step].projections[0].linear], "weight")].packed;
    following = packed ? std::span(packed->panels(0, 0).first, packed->bytes()) : std::span<const std::byte>();
  }
  return result;
}

int64_t Plan::scratch_bytes() const {
  int64_t most = 0;
  for (const auto& kernel : steps_.kernels) most = std::max(most, kernel->scratch_bytes());
  return Job::header_bytes(lanes_) + most;
}

int32_t Plan::launch(Crews& crews, const keel_launch_args& args) const {
  const auto lanes = static_cast<int32_t>(std::min<int64_t>(lanes_, args.width));
  Job job(steps_, lanes, args);
  do {
    if (!job.advance(0)) continue;
    if (args.flags & kLaunchSolo) {
      job.outcome();  // That keeps its place.
      return KEEL_LAUNCH_BLOCKED;
    }
    crews.run(job, lanes, moves_threads_);
  } while (job.exchange(args));
  return job.outcome();
}

}  // namespace keel::host
