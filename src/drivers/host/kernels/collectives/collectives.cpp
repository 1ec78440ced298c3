#include "drivers/host/kernels/collectives/collectives.h"

#include <numeric>

#include "drivers/host/kernels/collectives/stages.h"

namespace keel::host {
namespace {

// A tensor, and the parts in which it travels.
struct Side {
  Operand tensor;
  int32_t axis = 0;
  std::vector<int64_t> sizes;
};

std::unique_ptr<Kernel> make_collective(const Node& node, keel_collective collective, const std::string& description,
                                        const Side& x, const Side& y) {
  collective.description = description.c_str();
  collective.dtype = y.tensor.layout.type.dtype;
  auto stages = std::make_unique<Stages>(node);
  const Operand source = x.tensor ? stages->add_packing(x.tensor, x.axis, x.sizes) : x.tensor;
  const Operand target = y.tensor ? stages->packed_place(y.tensor, y.axis) : y.tensor;
  stages->add_exchange(collective, source, target);
  if (y.tensor) stages->add_unpacking(target, y.tensor, y.axis, y.sizes);
  stages->seal();
  return stages;
}

int32_t reduction_of(const Node& node) {
  static constexpr std::pair<std::string_view, int32_t> kReductions[] = {
      {"sum", KEEL_REDUCE_SUM}, {"prod", KEEL_REDUCE_PROD}, {"min", KEEL_REDUCE_MIN}, {"max", KEEL_REDUCE_MAX}};
  return look_up(kReductions, node.attrs().text("op")).value_or(KEEL_REDUCE_SUM);
}

int64_t count_of(const Operand& tensor) { return element_count(tensor.layout.type); }

// The parts that an attribute lists, or else equal ones.
Side in_parts(const Node& node, std::string_view port, std::string_view axis, std::span<const int64_t> sizes = {}) {
  Side side{node[port], resolve_axis(node.attrs().integer(axis), node[port].rank()), {sizes.begin(), sizes.end()}};
  if (sizes.empty()) side.sizes.assign(node.group().ranks, side.tensor.size(side.axis) / node.group().ranks);
  return side;
}

// Sizes along an axis, as numbers of elements.
std::vector<int64_t> in_elements(const Operand& tensor, int32_t axis, std::span<const int64_t> sizes) {
  Type slab = tensor.layout.type;
  slab.shape[axis] = 1;
  std::vector<int64_t> counts(sizes.size());
  std::ranges::transform(sizes, counts.begin(), [&](int64_t size) { return size * element_count(slab); });
  return counts;
}

std::vector<int64_t> end_to_end(std::span<const int64_t> counts) {
  std::vector<int64_t> offsets(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), int64_t{0});
  return offsets;
}

std::string sizes_item(std::string_view name, std::span<const int64_t> sizes) {
  std::string text;
  for (const int64_t size : sizes) append_item(text, size < 0 ? "?" : format("{}", size), ",");
  return format("{}=[{}]", name, text);
}

}  // namespace

std::string shape_item(const Type& type) { return sizes_item("shape", dims(type)); }

void* sole_exchange(std::span<const std::unique_ptr<Kernel>> kernels) noexcept {
  const auto* const stages = kernels.size() == 1 ? dynamic_cast<const Stages*>(kernels[0].get()) : nullptr;
  return stages ? stages->sole_exchange() : nullptr;
}

std::unique_ptr<Kernel> make_barrier(const Node& node) { return make_collective(node, {}, "barrier", {}, {}); }

std::unique_ptr<Kernel> make_all_reduce(const Node& node) {
  const keel_collective collective{
      .pattern = KEEL_PATTERN_ALL_REDUCE, .reduction = reduction_of(node), .count = count_of(node["x"])};
  return make_collective(node, collective, "all_reduce", {node["x"]}, {node["y"]});
}

std::unique_ptr<Kernel> make_broadcast(const Node& node) {
  const auto root = static_cast<int32_t>(node.attrs().integer("root"));
  const keel_collective collective{.pattern = KEEL_PATTERN_BROADCAST, .root = root, .count = count_of(node["x"])};
  return make_collective(node, collective, "broadcast", {root == node.group().rank ? node["x"] : Operand{}},
                         {node["y"]});
}

std::unique_ptr<Kernel> make_all_gather(const Node& node) {
  const Side y = in_parts(node, "y", "axis");
  return make_collective(node, {.pattern = KEEL_PATTERN_ALL_GATHER, .count = count_of(node["x"])},
                         format("all_gather, {}, axis={}", shape_item(node["x"].layout.type), y.axis), {node["x"]}, y);
}

std::unique_ptr<Kernel> make_reduce_scatter(const Node& node) {
  const Side x = in_parts(node, "x", "axis");
  const keel_collective collective{
      .pattern = KEEL_PATTERN_REDUCE_SCATTER, .reduction = reduction_of(node), .count = count_of(node["y"])};
  return make_collective(node, collective,
                         format("reduce_scatter, {}, axis={}", shape_item(x.tensor.layout.type), x.axis), x,
                         {node["y"]});
}

std::unique_ptr<Kernel> make_reduce_scatter_v(const Node& node) {
  const Operand x = node["x"];
  const std::vector<int64_t> counts = in_elements(x, 0, node.attrs().ints("counts"));
  std::vector<int64_t> offsets = in_elements(x, 0, node.attrs().ints("offsets"));
  if (offsets.empty()) offsets = end_to_end(counts);
  const keel_collective collective{.pattern = KEEL_PATTERN_REDUCE_SCATTER,
                                   .reduction = reduction_of(node),
                                   .part_offsets = offsets.data(),
                                   .part_counts = counts.data()};
  return make_collective(node, collective, format("reduce_scatter_v, {}", shape_item(x.layout.type)), {x}, {node["y"]});
}

std::unique_ptr<Kernel> make_all_to_all(const Node& node) {
  const std::span<const int64_t> sent = node.attrs().ints("send_counts");
  const std::span<const int64_t> received = node.attrs().ints("recv_counts");
  const Side x = in_parts(node, "x", "split_axis", sent);
  const Side y = in_parts(node, "y", "concat_axis", received);
  const std::vector<int64_t> counts = in_elements(x.tensor, x.axis, x.sizes);
  const std::vector<int64_t> offsets = end_to_end(counts);
  const std::vector<int64_t> receive_counts = in_elements(y.tensor, y.axis, y.sizes);

  keel_collective collective{.pattern = KEEL_PATTERN_ALL_TO_ALL, .count = counts[0]};
  Type agreed = x.tensor.layout.type;
  if (!sent.empty() || !received.empty()) {
    collective.part_offsets = offsets.data();
    collective.part_counts = counts.data();
    collective.receive_counts = receive_counts.data();
    agreed.shape[x.axis] = agreed.shape[y.axis] = -1;
  }
  std::string description = format("all_to_all, {}, split_axis={}, concat_axis={}", shape_item(agreed), x.axis, y.axis);
  // Parts that are joined along another axis must be equally long on this one, which their counts alone do not show.
  if (x.axis != y.axis) append_item(description, sizes_item("send_counts", x.sizes));
  return make_collective(node, collective, description, x, y);
}

}  // namespace keel::host
