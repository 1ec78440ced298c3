#include "drivers/host/kernels/indexing/ranker.h"

#include <algorithm>
#include <numeric>

#include "base/layout.h"

namespace keel::host {
namespace {

constexpr int64_t kFew = 128;

// Sorts by key alone, and keeps the order of ties. Gives whichever of the two arrays has the result.
const RankEntry* radix_sort(RankEntry* from, RankEntry* to, int64_t count) {
  constexpr int kDigits = 4;
  const auto digit = [](RankEntry entry, int place) {
    return static_cast<uint8_t>(static_cast<uint32_t>(key_of(entry) ^ INT32_MAX) >> 8 * place);
  };
  uint32_t starts[kDigits][256] = {};
  for (int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 4
    for (int place = 0; place < kDigits; ++place) ++starts[place][digit(from[i], place)];
  }
  for (int place = 0; place < kDigits; ++place) {
    uint32_t* const next = starts[place];
    if (next[digit(from[0], place)] == count) continue;
    std::exclusive_scan(next, next + 256, next, 0U);
    for (int64_t i = 0; i < count; ++i) to[next[digit(from[i], place)]++] = from[i];
    std::swap(from, to);
  }
  return from;
}

}  // namespace

std::span<const RankEntry> Ranker::best(const float* x, int64_t count, int64_t k, int64_t first_index) {
  if (k == 0) return {};
  constexpr int64_t kStep = 2048;
  const float least = bound(x, count, k);
  int64_t found = 0;
  int64_t reaching = 0;
  for (int64_t first = 0; first < count; first += kStep) {
    // Once k have reached the bound, a later tie with it cannot win. A masked row has little else.
    const float wanted = reaching < k ? least : std::nextafter(least, INFINITY);
    RankEntry* const fresh = entries_ + found;
    found += indexing_.collect(order_, x + first, std::min(kStep, count - first), first_index + first, wanted, fresh);
    if (reaching >= k || first + kStep >= count) continue;
    reaching += std::count_if(fresh, entries_ + found, [](RankEntry entry) { return key_of(entry) != kLastNanKey; });
  }
  return sorted(found, k);
}

std::span<const RankEntry> Ranker::best(std::span<const RankEntry> entries, int64_t k) {
  std::ranges::copy(entries, entries_);
  return sorted(std::ssize(entries), k);
}

// Deals the elements out to 2k columns. The k best of the columns' bests are k elements, and about 1.4k reach the last.
float Ranker::bound(const float* x, int64_t count, int64_t k) {
  const int64_t columns = round_up(2 * k, kRankSlack);
  if (count < 2 * columns) return -INFINITY;
  auto* const bests = reinterpret_cast<float*>(spare_);
  indexing_.column_bests(order_, x, count / columns, columns, bests);
  return value_of(sorted(indexing_.collect({}, bests, columns, 0, -INFINITY, entries_), k).back());
}

std::span<const RankEntry> Ranker::sorted(int64_t count, int64_t k) {
  const auto kept = static_cast<size_t>(std::min(count, k));
  if (count > kFew) return {radix_sort(entries_, spare_, count), kept};
  indexing_.sort_few(entries_, count, spare_);
  return {spare_, kept};
}

}  // namespace keel::host
