#include "drivers/gpu/operators/collectives/collectives.h"
#include "drivers/gpu/operators/collectives/staging.h"
#include "drivers/gpu/operators/products/linear.h"

namespace keel::gpu {
namespace {

bool is_packed(const Operand& tensor, const Parts& parts) {
  return !tensor.misaligned && is_dense(tensor.layout) && product(tensor.shape().first(parts.axis)) <= 1;
}

// Calls `visit(part, its place in packed)` for each part.
template <class Visit>
void for_each_part(const Operand& tensor, const Parts& parts, const Operand& packed, const Visit& visit) {
  if (parts.sizes.empty()) return visit(tensor, packed);
  Place place = packed.place;
  for (int64_t first = 0; const int64_t size : parts.sizes) {
    const Operand part = tensor.sliced(parts.axis, first, first + size);
    visit(part, Operand{dense_layout(part.layout.type), place});
    place.offset += part.bytes();
    first += size;
  }
}

void add_transfer(Steps& steps, Route route, const Collective& call, const Operand& x, const Operand& y) {
  Transfer transfer{*steps.group(), call};
  if (call.reads_source(transfer.group.rank)) {
    const bool may_be_overwritten = !call.part_counts.empty() && std::ranges::equal(x.shape(), y.shape());
    transfer.source = x;
    if (may_be_overwritten || !is_packed(x, call.source)) {
      transfer.source = steps.scratch(x.dtype(), x.shape());
      for_each_part(x, call.source, transfer.source,
                    [&](const Operand& part, const Operand& packed) { steps.copy(packed, part); });
    }
  }
  const bool unpacks = y && !is_packed(y, call.target);
  transfer.target = unpacks ? steps.scratch(y.dtype(), y.shape()) : y;
  route(steps, transfer);
  if (!unpacks) return;
  for_each_part(y, call.target, transfer.target,
                [&](const Operand& part, const Operand& packed) { steps.copy(part, packed); });
}

void plan_gathering_linear(Steps& steps, const Node& node, Route route, const Collective& call) {
  const Operand x = node["x"];
  Type type = x.layout.type;
  type.shape[0] *= steps.group()->ranks;
  const Operand all = node["gathered"] ? node["gathered"] : steps.scratch(type.dtype, dims(type));
  add_transfer(steps, route, call, x, all);
  if (node["y"].count() > 0) plan_linear(steps, node.with("x", all));
}

void plan_reducing_linear(Steps& steps, const Node& node, Route route, const Collective& call) {
  const Operand y = node["y"];
  const bool scatters = node.text("mode") == "reduce_scatter";
  Type type = y.layout.type;
  if (scatters) type.shape[0] *= steps.group()->ranks;
  const Operand partial = steps.scratch(KEEL_F32, dims(type));
  const Operand sums = scatters ? steps.scratch(KEEL_F32, y.shape()) : partial;
  if (y.count() > 0) plan_linear(steps, node.with("bias", {}).with("residual", {}).with("y", partial));
  add_transfer(steps, route, call, partial, sums);
  if (y.count() == 0) return;
  const Kernel kernel{"parallel_sums.cl", "finish_sums"};
  steps.run(kernel, divide_up(y.count(), kernel.lanes), {.bytes = static_cast<double>(sums.bytes() + 2 * y.bytes())},
            {steps.read(sums, {}), steps.read(node["bias"]), steps.read(node["residual"], {-1}), steps.write(y, {-1}),
             y.count(), y.size(-1)});
}

std::vector<Transfer::Run> runs_of(std::span<const int64_t> counts, std::span<const int64_t> firsts) {
  std::vector<Transfer::Run> runs(counts.size());
  for (size_t i = 0; i < counts.size(); ++i) runs[i] = {firsts[i], counts[i]};
  return runs;
}

std::vector<Transfer::Run> equal_runs(int64_t count, int32_t ranks) {
  const std::vector<int64_t> counts(ranks, count);
  return runs_of(counts, end_to_end(counts));
}

void plan_staged(Steps& steps, const Node& node) { plan_collective(steps, node, through_host); }

constexpr Maker kCollectiveMakers[] = {
    {"all_gather", "x y axis", plan_staged},
    {"all_reduce", "x y op", plan_staged},
    {"all_to_all", "x y split_axis concat_axis send_counts recv_counts", plan_staged},
    {"barrier", "", plan_staged},
    {"broadcast", "x y root", plan_staged},
    {"linear_parallel", "x weight bias residual weight_scale weight_zero x_scale y gathered dtype bits compute mode",
     plan_staged},
    {"reduce_scatter", "x y op axis", plan_staged},
    {"reduce_scatter_v", "x y counts offsets op", plan_staged},
};

}  // namespace

std::vector<Transfer::Run> Transfer::sent() const {
  if (!call.reads_source(group.rank)) return {};
  if (!call.part_counts.empty()) return runs_of(call.part_counts, call.part_offsets);
  return equal_runs(call.count, call.pattern >= KEEL_PATTERN_REDUCE_SCATTER ? group.ranks : 1);
}

std::vector<Transfer::Run> Transfer::received() const {
  if (!call.receive_counts.empty()) return runs_of(call.receive_counts, end_to_end(call.receive_counts));
  const bool from_each = call.pattern == KEEL_PATTERN_ALL_GATHER || call.pattern == KEEL_PATTERN_ALL_TO_ALL;
  return equal_runs(call.count, from_each ? group.ranks : 1);
}

void plan_collective(Steps& steps, const Node& node, Route route) {
  const Operand x = node["x"];
  const Operand y = node["y"];
  const Collective call = Collective::of(node.name(), node.attrs(), x.layout.type, y.layout.type, steps.group()->ranks);
  if (node.name() != "linear_parallel") return add_transfer(steps, route, call, x, y);
  const auto plan = node.text("mode") == "all_gather" ? plan_gathering_linear : plan_reducing_linear;
  plan(steps, node, route, call);
}

std::span<const Maker> collective_makers() { return kCollectiveMakers; }

}  // namespace keel::gpu
