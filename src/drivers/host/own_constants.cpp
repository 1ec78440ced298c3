#include "drivers/host/own_constants.h"

namespace keel::host {
namespace {

constexpr int64_t kPieceBytes = 4 << 20;

// Bytes that some constants span. Views of one tensor share a copy.
struct Region {
  const std::byte* first;
  const std::byte* end;
  std::vector<int32_t> values;
};

std::vector<Region> regions_to_copy(const keel_prepare_args& args, std::span<const Source> sources) {
  std::vector<Region> spans;
  for (int32_t value = 0; value < std::ssize(sources); ++value) {
    if (!(args.values[value].flags & KEEL_PROGRAM_IN_FILE) || args.unused[value]) continue;
    const Extent reach = extent(args.values[value].layout);
    spans.push_back({sources[value].constant + reach.low, sources[value].constant + reach.high, {value}});
  }
  std::ranges::sort(spans, std::less(), &Region::first);
  std::vector<Region> regions;
  for (Region& span : spans) {
    if (regions.empty() || !std::less()(span.first, regions.back().end)) {
      regions.push_back(std::move(span));
    } else {
      regions.back().end = std::max(regions.back().end, span.end);
      regions.back().values.push_back(span.values[0]);
    }
  }
  return regions;
}

}  // namespace

Memory own_constants(const keel_prepare_args& args, std::span<Source> sources) {
  const std::vector<Region> regions = regions_to_copy(args, sources);
  if (regions.empty()) return {};
  int64_t bytes = 0;
  for (const Region& region : regions) bytes += round_up(region.end - region.first, 64);
  charge(args, bytes);
  Memory memory = allocate(bytes + 1);
  std::byte* next = memory.get();
  for (const Region& region : regions) {
    const int64_t size = region.end - region.first;
    for (int64_t done = 0; done < size; done += kPieceBytes) {
      std::memcpy(next + done, region.first + done, std::min(kPieceBytes, size - done));
      args.trim(&args, region.values[0]);
    }
    for (const int32_t value : region.values) {
      sources[value].constant = next + (sources[value].constant - region.first);
      args.unused[value] = 1;
    }
    next += round_up(size, 64);
  }
  return memory;
}

}  // namespace keel::host
