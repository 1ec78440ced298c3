#include <bit>
#include <utility>

#include "base/error.h"
#include "drivers/host/kernels/indexing/boxes.h"
#include "drivers/host/kernels/indexing/indexing.h"
#include "drivers/host/kernels/indexing/indices.h"

namespace keel::host {
namespace {

// The tensors of a scatter. A row of x is (the axes before the indexed one, place), and one of `updates` is (those
// axes, entry of the index).
struct Scattering {
  explicit Scattering(const Node& node) : index(node.matrix("index", 0)) {
    const Operand target = node["x"];
    const int32_t axis = resolve_axis(node.attrs().integer("axis"), target.rank());
    x = node.matrix("x", axis + 1);
    updates = node.matrix("updates", axis + node["index"].rank());
    lines = node.matrix("updates", axis);
    places = target.size(axis);
    place_stride = target.layout.strides[axis] * dtype_size(x.dtype());
    entries = element_count(node["updates"].layout.type) > 0 ? index.columns() : 0;
  }

  // At most a chunk.
  void read_places(const Frame& frame, Span span, int64_t* to) const {
    copy_indices(frame, index, span, to);
    const int64_t size = places;
    for (int64_t& place : std::span(to, span.count)) {
      if (place < -size || place >= size) {
        fail(KEEL_OUT_OF_RANGE, "'index': expected one of the {} on the axis, got {}", places, place);
      }
      place += place < 0 ? size : 0;
    }
  }

  Matrix index;
  Matrix x;
  Matrix updates;
  Matrix lines;  // `updates` again, with all of the index's entries in one row.
  int64_t places;
  int64_t place_stride;
  int64_t entries;
};

// Neighbouring places, and those a power of two apart, get unrelated top bits.
uint64_t hash_of(int64_t place) { return static_cast<uint64_t>(place) * 0x9E37'79B9'7F4A'7C15; }

// to[places[i]] = from[i], or += it. Without `places` they are 0, 1, 2 and so on.
using Apply = void (*)(std::byte* to, int64_t stride, const int64_t* places, const std::byte* from, int64_t count);

template <class T, bool kAdd>
void apply(std::byte* to, int64_t stride, const int64_t* places, const std::byte* from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    std::byte* const at = to + (places ? places[i] : i) * stride;
    T value = Matrix::load<T>(from + i * sizeof(T));
    if constexpr (kAdd) value += Matrix::load<T>(at);
    std::memcpy(at, &value, sizeof value);
  }
}

Apply apply_for(keel_dtype dtype, bool add) {
  if (add && dtype == KEEL_F32) return apply<float, true>;
  if (add && dtype == KEEL_F64) return apply<double, true>;
  if (dtype_size(dtype) == 1) return add ? apply<uint8_t, true> : apply<uint8_t, false>;
  if (dtype_size(dtype) == 2) return apply<uint16_t, false>;
  if (dtype_size(dtype) == 4) return add ? apply<uint32_t, true> : apply<uint32_t, false>;
  return add ? apply<uint64_t, true> : apply<uint64_t, false>;
}

// Applies the updates in order. Each phase takes some of the index's entries, and each element of x belongs to one
// tile.
class Scatter final : public Kernel {
 public:
  Scatter(const Node& node, bool add) : simd_(node.simd()), s_(node), add_(add), apply_(apply_for(s_.x.dtype(), add)) {
    if (s_.entries == 0) return;
    const int64_t width = s_.x.columns();
    const Cut columns = Cut::evenly(width, kTileElements, 64);
    const int64_t entry_cost = width == 1 ? 4 : columns.longest() + 32;
    // Wide rows are worth sharing out by their place, though every tile then reads the whole phase's entries.
    const bool wide = width >= 64 && s_.lines.rows() * columns.parts() < kMostShares;
    shares_ = wide ? std::clamp<int64_t>(s_.entries * entry_cost / (kTileElements / 2), 1, kMostShares) : 1;
    entries_ = Cut::evenly(s_.entries, shares_ * kTileElements / entry_cost);
    boxes_ =
        Boxes(Cut::evenly(s_.lines.rows(), kTileElements / (entries_.longest() * entry_cost)), {shares_, 1}, columns);
  }

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override {
    return phase < entries_.parts() ? boxes_.tiles() : kNoMorePhases;
  }

  void run(const Frame& frame, Tile tile) const override {
    const std::array<Interval, 3> box = boxes_[tile.index];
    const Interval entries = entries_.part(tile.phase);
    for_each_chunk({0, entries.first, entries.count()}, [&](Span span) {
      Chunk<int64_t> places;
      s_.read_places(frame, span, places.data());
      for (span.row = box[0].first; span.row < box[0].end; ++span.row) {
        s_.x.columns() == 1 ? apply_elements(frame, span, places.data())
                            : apply_rows(frame, span, places.data(), box[1].first, box[2]);
      }
    });
  }

 private:
  static constexpr int64_t kMostShares = 32;
  static constexpr int64_t kTileElements = 65536;

  void apply_elements(const Frame& frame, Span entries, const int64_t* places) const {
    Chunk<int64_t> spare;
    apply_(s_.x.row(frame, entries.row * s_.places), s_.place_stride, places,
           s_.lines.read_bytes(frame, entries, spare.data()), entries.count);
  }

  void apply_rows(const Frame& frame, Span entries, const int64_t* places, int64_t share, Interval columns) const {
    Chunk<int32_t> own;
    int64_t count = 0;
    for (int32_t i = 0; i < entries.count; ++i) {
      own.items[count] = i;
      count += static_cast<int64_t>(hash_of(places[i]) >> 32) * shares_ >> 32 == share ? 1 : 0;
    }
    for (const int64_t i : std::span(own.data(), count)) {
      const Span update{entries.row * s_.entries + entries.first + i, columns.first, columns.count()};
      const int64_t row = entries.row * s_.places + places[i];
      if (add_) {
        for_each_chunk(update, [&](Span part) { add(frame, part, {row, part.first, part.count}); });
      } else {
        copy_span(frame, s_.updates, update, s_.x, row);
      }
    }
  }

  void add(const Frame& frame, Span update, Span target) const {
    if (s_.x.dtype() == KEEL_F32) {
      Chunk<> terms;
      Chunk<> spare;
      float* const sums = s_.x.target(frame, target, spare.data());
      simd_.binary(Binary::add, s_.x.read(frame, target, sums), s_.updates.read(frame, update, terms.data()), sums,
                   target.count);
      return s_.x.write(frame, target, sums);
    }
    const int64_t size = dtype_size(s_.x.dtype());
    Chunk<std::byte[8]> terms;
    Chunk<std::byte[8]> sums;
    std::memmove(sums.data(), s_.x.read_bytes(frame, target, sums.data()), target.count * size);
    apply_(*sums.data(), size, nullptr, s_.updates.read_bytes(frame, update, terms.data()), target.count);
    s_.x.write_bytes(frame, target, sums.data());
  }

  const Simd& simd_;
  Scattering s_;
  bool add_;
  Apply apply_;
  int64_t shares_ = 1;
  Cut entries_;
  Boxes boxes_;
};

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
      auto slot = static_cast<int64_t>(hash_of(place) >> (64 - table_bits_));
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

std::unique_ptr<Kernel> make_scatter(const Node& node) {
  const bool add = node.attrs().text("op") == "add";
  if (add && dtype_size(node["x"].layout.type.dtype) == 2) return std::make_unique<ScatterSum>(node);
  return std::make_unique<Scatter>(node, add);
}

}  // namespace keel::host
