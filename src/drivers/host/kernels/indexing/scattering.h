// What the kernels of scatter share.
#pragma once

#include <memory>

#include "base/error.h"
#include "drivers/host/kernels/indexing/indices.h"
#include "drivers/host/node.h"

namespace keel::host {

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
      if (static_cast<uint64_t>(place) < static_cast<uint64_t>(size)) [[likely]]
        continue;
      if (place < -size || place >= size) {
        fail(KEEL_OUT_OF_RANGE, "'index': expected one of the {} on the axis, got {}", places, place);
      }
      place += size;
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
constexpr uint64_t hash_of_place(int64_t place) { return static_cast<uint64_t>(place) * 0x9E37'79B9'7F4A'7C15; }

// For adding 16-bit floats.
std::unique_ptr<Kernel> make_scatter_sum(const Node& node);

}  // namespace keel::host
