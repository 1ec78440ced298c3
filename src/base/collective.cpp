#include "base/collective.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/text.h"

namespace keel {
namespace {

constexpr std::array kPatterns = {"barrier", "broadcast", "all_gather", "all_reduce", "reduce_scatter", "all_to_all"};
constexpr std::array kReductions = {"sum", "prod", "min", "max"};

// A negative size may differ between ranks.
std::string sizes_item(std::string_view name, std::span<const int64_t> sizes) {
  std::string text;
  for (const int64_t size : sizes) append_item(text, size < 0 ? "?" : format("{}", size), ",");
  return format("{}=[{}]", name, text);
}

std::string shape_item(const Type& type) { return sizes_item("shape", dims(type)); }

// The parts that are listed, or else equal ones.
Parts in_parts(const Type& type, int64_t axis, int32_t ranks, std::span<const int64_t> sizes = {}) {
  Parts parts{resolve_axis(axis, type.rank), {sizes.begin(), sizes.end()}};
  if (sizes.empty()) parts.sizes.assign(ranks, type.shape[parts.axis] / ranks);
  return parts;
}

// Sizes along an axis, as numbers of elements.
std::vector<int64_t> in_elements(Type slab, int32_t axis, std::span<const int64_t> sizes) {
  slab.shape[axis] = 1;
  std::vector<int64_t> counts(sizes.size());
  std::ranges::transform(sizes, counts.begin(), [&](int64_t size) { return size * element_count(slab); });
  return counts;
}

void read_all_to_all(Collective& call, AttrView attrs, const Type& x, const Type& y, int32_t ranks) {
  const std::span<const int64_t> sent = attrs.ints("send_counts");
  const std::span<const int64_t> received = attrs.ints("recv_counts");
  call.source = in_parts(x, attrs.integer("split_axis"), ranks, sent);
  call.target = in_parts(y, attrs.integer("concat_axis"), ranks, received);
  const int32_t cut = call.source.axis;
  const int32_t joined = call.target.axis;
  const std::vector<int64_t> counts = in_elements(x, cut, call.source.sizes);
  call.count = counts[0];
  Type agreed = x;
  if (!sent.empty() || !received.empty()) {
    call.part_offsets = end_to_end(counts);
    call.part_counts = counts;
    call.receive_counts = in_elements(y, joined, call.target.sizes);
    agreed.shape[cut] = agreed.shape[joined] = -1;
  }
  call.description += format(", {}, split_axis={}, concat_axis={}", shape_item(agreed), cut, joined);
  // Parts that are joined along another axis must be equally long on this one, which their counts alone do not show.
  if (cut != joined) append_item(call.description, sizes_item("send_counts", call.source.sizes));
}

}  // namespace

Collective Collective::of(std::string_view name, AttrView attrs, const Type& x, const Type& y, int32_t ranks) {
  const auto number_of = [](const auto& names, std::string_view one) {
    return static_cast<int32_t>(std::ranges::find(names, one) - names.begin());
  };
  if (name == "linear_parallel") {
    const int32_t pattern = number_of(kPatterns, attrs.text("mode"));
    const bool gathers = pattern == KEEL_PATTERN_ALL_GATHER;
    return {.description = describe_linear_parallel(attrs, x, y),
            .pattern = pattern,
            .dtype = gathers ? x.dtype : KEEL_F32,
            .count = element_count(gathers ? x : y)};
  }
  Collective call{.description = std::string(name), .dtype = y.dtype};
  call.pattern = name == "reduce_scatter_v" ? KEEL_PATTERN_REDUCE_SCATTER : number_of(kPatterns, name);
  if (call.pattern == KEEL_PATTERN_BARRIER) return call;
  if (attrs.find("op")) call.reduction = number_of(kReductions, attrs.text("op"));
  call.count = element_count(call.pattern == KEEL_PATTERN_REDUCE_SCATTER ? y : x);
  if (name == "broadcast") {
    call.root = static_cast<int32_t>(attrs.integer("root"));
  } else if (name == "all_gather") {
    call.target = in_parts(y, attrs.integer("axis"), ranks);
    call.description += format(", {}, axis={}", shape_item(x), call.target.axis);
  } else if (name == "reduce_scatter") {
    call.source = in_parts(x, attrs.integer("axis"), ranks);
    call.description += format(", {}, axis={}", shape_item(x), call.source.axis);
  } else if (name == "reduce_scatter_v") {
    call.part_counts = in_elements(x, 0, attrs.ints("counts"));
    call.part_offsets = in_elements(x, 0, attrs.ints("offsets"));
    if (call.part_offsets.empty()) call.part_offsets = end_to_end(call.part_counts);
    append_item(call.description, shape_item(x));
  } else if (name == "all_to_all") {
    read_all_to_all(call, attrs, x, y, ranks);
  }
  return call;
}

keel_collective Collective::view() const noexcept {
  const auto or_null = [](const std::vector<int64_t>& list) { return list.empty() ? nullptr : list.data(); };
  return {.size = sizeof(keel_collective),
          .description = description.c_str(),
          .pattern = pattern,
          .reduction = reduction,
          .dtype = dtype,
          .root = root,
          .count = count,
          .part_offsets = or_null(part_offsets),
          .part_counts = or_null(part_counts),
          .receive_counts = or_null(receive_counts)};
}

std::vector<int64_t> end_to_end(std::span<const int64_t> counts) {
  std::vector<int64_t> offsets(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), int64_t{0});
  return offsets;
}

std::string describe_linear_parallel(AttrView attrs, const Type& x, const Type& y) {
  const std::string_view mode = attrs.text("mode");
  return format("linear_parallel, mode={}, {}, dtype={}, compute={}", mode, shape_item(mode == "all_gather" ? x : y),
                dtype_name(y.dtype), attrs.text("compute"));
}

std::string whole_description(const keel_collective& call, int32_t ranks) {
  std::string items = call.description && *call.description ? call.description : kPatterns[call.pattern];
  if (call.pattern == KEEL_PATTERN_BARRIER) return items;
  if (!items.starts_with(kPatterns[call.pattern])) append_item(items, kPatterns[call.pattern]);
  append_item(items, format("type={}", dtype_name(call.dtype)));
  if (call.pattern == KEEL_PATTERN_ALL_REDUCE || call.pattern == KEEL_PATTERN_REDUCE_SCATTER) {
    append_item(items, format("op={}", kReductions[call.reduction]));
  }
  if (call.pattern == KEEL_PATTERN_BROADCAST) append_item(items, format("root={}", call.root));
  if (call.pattern < KEEL_PATTERN_REDUCE_SCATTER || !call.part_counts) return format("{}, count={}", items, call.count);
  if (call.pattern == KEEL_PATTERN_ALL_TO_ALL) return items + ", unequal parts";
  for (int32_t rank = 0; rank < ranks; ++rank) {
    append_item(items, format("part {}={} from {}", rank, call.part_counts[rank], call.part_offsets[rank]));
  }
  return items;
}

}  // namespace keel
