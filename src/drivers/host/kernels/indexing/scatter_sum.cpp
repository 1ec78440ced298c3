#include <bit>
#include <utility>

#include "drivers/host/kernels/indexing/boxes.h"
#include "drivers/host/kernels/indexing/scattering.h"

namespace keel::host {
namespace {

// Adds 16-bit floats. Their sums must stay in f32 until the last duplicate, so it first links each place's entries
// into a list, through a hash table: phase 0 clears that, some phases link, and the last sums each list.
class ScatterSum final : public Kernel {
 public:
  explicit ScatterSum(const Node& node)
      : simd_(node.simd()),
        s_(node),
        table_bits_(static_cast<int>(std::bit_width<uint64_t>(std::min(s_.entries, s_.places))) + 1),
        slots_{int64_t{1} << table_bits_, Grid::kCheap},
        linking_{s_.entries, 4 * kChunk},
        grid_(s_.entries > 0 ? s_.updates.rows() : 0, s_.updates.columns(), Grid::kCheap),
        table_(reserve<int64_t>(slots_.size)),
        links_(reserve<Link>(s_.entries)) {}

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override {
    if (phase == 0) return slots_.parts();
    return phase <= linking_.parts() ? 1 : grid_.tiles(phase - linking_.parts() - 1);
  }

  void run(const Frame& frame, Tile tile) const override {
    if (tile.phase == 0) {
      const Interval slots = slots_.part(tile.index);
      std::fill_n(table_.in(frame) + slots.first, slots.count(), kNone);
    } else if (tile.phase <= linking_.parts()) {
      const Interval entries = linking_.part(tile.phase - 1);
      for_each_chunk({0, entries.first, entries.count()}, [&](Span span) { link(frame, span); });
    } else {
      grid_.for_each_chunk(tile.index, [&](Span span) { sum(frame, span); });
    }
  }

 private:
  static constexpr int64_t kNone = -1;
  struct Link {
    int64_t place;
    int64_t next;
    bool is_first;
  };

  // A slot of the table has the latest entry for its place.
  void link(const Frame& frame, Span entries) const {
    Chunk<int64_t> places;
    s_.read_places(frame, entries, places.data());
    int64_t* const table = table_.in(frame);
    Link* const links = links_.in(frame);
    for (int64_t i = 0; i < entries.count; ++i) {
      const int64_t place = places.items[i];
      auto slot = static_cast<int64_t>(hash_of_place(place) >> (64 - table_bits_));
      while (table[slot] != kNone && links[table[slot]].place != place) slot = (slot + 1) & (slots_.size - 1);
      const int64_t previous = std::exchange(table[slot], entries.first + i);
      links[entries.first + i] = {place, kNone, previous == kNone};
      if (previous != kNone) links[previous].next = entries.first + i;
    }
  }

  void sum(const Frame& frame, Span update) const {
    const Link* const links = links_.in(frame);
    const int64_t outer = update.row / s_.entries;
    int64_t entry = update.row % s_.entries;
    if (!links[entry].is_first) return;
    const Span target{outer * s_.places + links[entry].place, update.first, update.count};
    Chunk<> sums;
    Chunk<> terms;
    s_.x.copy_out(frame, target, sums.data());
    for (; entry != kNone; entry = links[entry].next) {
      update.row = outer * s_.entries + entry;
      simd_.binary(Binary::add, sums.data(), s_.updates.read(frame, update, terms.data()), sums.data(), update.count);
    }
    s_.x.write(frame, target, sums.data());
  }

  const Simd& simd_;
  Scattering s_;
  int table_bits_;
  Cut slots_;
  Cut linking_;
  Grid grid_;
  Scratch<int64_t> table_;
  Scratch<Link> links_;
};

}  // namespace

std::unique_ptr<Kernel> make_scatter_sum(const Node& node) { return std::make_unique<ScatterSum>(node); }

}  // namespace keel::host
