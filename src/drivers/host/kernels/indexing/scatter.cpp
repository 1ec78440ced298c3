#include <utility>

#include "drivers/host/kernels/indexing/boxes.h"
#include "drivers/host/kernels/indexing/indexing.h"
#include "drivers/host/kernels/indexing/scattering.h"

namespace keel::host {
namespace {

constexpr int64_t kScatteredPerTile = 32768;

// Sets or adds to the elements of `to` at `places`, which are in units of `stride`, or at 0, 1, 2 and so on if null.
using Apply = void (*)(std::byte* to, int64_t stride, const int64_t* places, const std::byte* from, int64_t count);

template <class T, bool kAdd>
void apply(std::byte* to, int64_t stride, const int64_t* places, const std::byte* from, int64_t count) {
  const auto one = [&](int64_t place, int64_t i) {
    T value = Matrix::load<T>(from + i * sizeof(T));
    if constexpr (kAdd) value += Matrix::load<T>(to + place * stride);
    std::memcpy(to + place * stride, &value, sizeof value);
  };
  if (places) {
    for (int64_t i = 0; i < count; ++i) one(places[i], i);
  } else {
    for (int64_t i = 0; i < count; ++i) one(i, i);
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

// For slices of one element. Each phase applies some of the index's entries in order, to every line.
class ScatterElements final : public Kernel {
 public:
  ScatterElements(Scattering tensors, bool add)
      : s_(std::move(tensors)),
        apply_(apply_for(s_.x.dtype(), add)),
        entries_(Cut::evenly(s_.entries, kScatteredPerTile)),
        lines_(Cut::evenly(s_.lines.rows(), kScatteredPerTile / (entries_.longest() + 16))) {}

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override {
    return phase < entries_.parts() ? lines_.parts() : kNoMorePhases;
  }

  void run(const Frame& frame, Tile tile) const override {
    const Interval lines = lines_.part(tile.index);
    const Interval entries = entries_.part(tile.phase);
    for_each_chunk({0, entries.first, entries.count()}, [&](Span span) {
      Chunk<int64_t> places;
      Chunk<int64_t> spare;
      s_.read_places(frame, span, places.data());
      for (span.row = lines.first; span.row < lines.end; ++span.row) {
        apply_(s_.x.row(frame, span.row * s_.places), s_.place_stride, places.data(),
               s_.lines.read_bytes(frame, span, spare.data()), span.count);
      }
    });
  }

 private:
  Scattering s_;
  Apply apply_;
  Cut entries_;
  Cut lines_;
};

// For longer slices. An even phase deals some of the index's entries out to shares by their place, and in the next a
// tile applies a share's in order. So each element of x belongs to one tile.
class ScatterRows final : public Kernel {
 public:
  ScatterRows(const Node& node, Scattering tensors, bool add)
      : simd_(node.simd()), s_(std::move(tensors)), add_(add), apply_(apply_for(s_.x.dtype(), add)) {
    if (s_.entries == 0) return;
    const Cut columns = Cut::evenly(s_.x.columns(), kScatteredPerTile, 64);
    const int64_t per_tile = std::max<int64_t>(kScatteredPerTile / (columns.longest() + 64), 1);
    // Threads would fight over the cache lines of narrow rows.
    const bool shared = s_.x.columns() >= 64 && s_.lines.rows() * columns.parts() < kMostShares;
    entries_ = Cut::evenly(s_.entries, (shared ? kMostShares : 1) * per_tile);
    shares_ = divide_up(entries_.longest(), per_tile);
    boxes_ = Boxes(Cut::evenly(s_.lines.rows(), per_tile / entries_.longest()), {shares_, 1}, columns);
    places_ = reserve<int64_t>(entries_.longest());
    next_ = reserve<int32_t>(entries_.longest());
    first_ = reserve<int32_t>(shares_);
  }

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override {
    if (phase / 2 >= entries_.parts()) return kNoMorePhases;
    return phase % 2 == 0 ? 1 : boxes_.tiles();
  }

  void run(const Frame& frame, Tile tile) const override {
    const Interval entries = entries_.part(tile.phase / 2);
    if (tile.phase % 2 == 0) return deal(frame, entries);
    const auto [lines, share, columns] = boxes_[tile.index];
    const int64_t* const places = places_.in(frame);
    const int32_t* const next = next_.in(frame);
    for (int64_t line = lines.first; line < lines.end; ++line) {
      for (int32_t i = first_.in(frame)[share.first]; i != kNone; i = next[i]) {
        const int64_t first = line * s_.entries + entries.first;
        update(frame, {first + i, columns.first, columns.count()}, line * s_.places + places[i],
               next[i] == kNone ? kNone : first + next[i]);
      }
    }
  }

 private:
  static constexpr int64_t kMostShares = 32;
  static constexpr int32_t kNone = -1;

  void deal(const Frame& frame, Interval entries) const {
    int64_t* const places = places_.in(frame);
    int32_t* const next = next_.in(frame);
    int32_t* const first = first_.in(frame);
    for_each_chunk({0, entries.first, entries.count()},
                   [&](Span span) { s_.read_places(frame, span, places + (span.first - entries.first)); });
    std::fill_n(first, shares_, kNone);
    for (auto i = static_cast<int32_t>(entries.count() - 1); i >= 0; --i) {
      next[i] = std::exchange(first[(hash_of_place(places[i]) >> 32) * shares_ >> 32], i);
    }
  }

  // `coming` is the row of the update after this one, if there is one.
  void update(const Frame& frame, Span from, int64_t row, int64_t coming) const {
    if (!add_) return copy_span(frame, s_.updates, from, s_.x, row);
    float* const sums = s_.x.direct(frame, {row, from.first, from.count});
    const float* const terms = s_.updates.direct(frame, from);
    if (sums && terms) {
      const float* const ahead = coming == kNone ? nullptr : s_.updates.direct(frame, {coming, from.first, from.count});
      return simd_.affine({.bias = terms, .ahead = ahead}, sums, sums, from.count);
    }
    const int64_t size = dtype_size(s_.x.dtype());
    for_each_chunk(from, [&](Span part) {
      const Span target{row, part.first, part.count};
      Chunk<std::byte[8]> spare;
      Chunk<std::byte[8]> totals;
      std::memmove(totals.data(), s_.x.read_bytes(frame, target, totals.data()), part.count * size);
      apply_(*totals.data(), size, nullptr, s_.updates.read_bytes(frame, part, spare.data()), part.count);
      s_.x.write_bytes(frame, target, totals.data());
    });
  }

  const Simd& simd_;
  Scattering s_;
  bool add_;
  Apply apply_;
  int64_t shares_ = 1;
  Cut entries_;
  Boxes boxes_;
  Scratch<int64_t> places_;
  Scratch<int32_t> next_;   // By entry: the next of its share.
  Scratch<int32_t> first_;  // By share.
};

}  // namespace

std::unique_ptr<Kernel> make_scatter(const Node& node) {
  const bool add = node.attrs().text("op") == "add";
  if (add && dtype_size(node["x"].layout.type.dtype) == 2) return make_scatter_sum(node);
  Scattering tensors(node);
  if (tensors.x.columns() == 1) return std::make_unique<ScatterElements>(std::move(tensors), add);
  return std::make_unique<ScatterRows>(node, std::move(tensors), add);
}

}  // namespace keel::host
