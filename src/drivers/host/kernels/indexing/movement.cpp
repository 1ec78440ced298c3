// The operators that copy views: split, concat, slice, transpose and as_strided.
#include <numeric>
#include <utility>

#include "drivers/host/caches.h"
#include "drivers/host/kernels/indexing/indexing.h"
#include "drivers/host/kernels/indexing/strided_copy.h"

namespace keel::host {
namespace {

class Copies final : public Kernel {
 public:
  // `whole` is as large as all the copies together.
  Copies(const Node& node, const Operand& whole) : simd_(node.simd()), reach_(reach_for(node, whole)) {}

  // Neighbours that are small share a tile, so that they wake no other thread.
  void add(const Operand& from, const Operand& to) {
    StridedCopy copy(simd_, from, to, reach_);
    if (copy.tiles() == 0) return;
    if (groups_.empty() || groups_.back().bytes + copy.bytes() > StridedCopy::kTileBytes) {
      groups_.push_back({.first_tile = tiles_});
    }
    Group& group = groups_.back();
    group.bytes += copy.bytes();
    tiles_ = group.first_tile + (group.is_small() ? 1 : copy.tiles());
    group.copies.push_back(std::move(copy));
  }

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override {
    return phase == 0 ? tiles_ : kNoMorePhases;
  }

  void run(const Frame& frame, Tile tile) const override {
    const Group& group = std::ranges::upper_bound(groups_, tile.index, {}, &Group::first_tile)[-1];
    if (!group.is_small()) return group.copies[0].run(frame, tile.index - group.first_tile);
    for (const StridedCopy& copy : group.copies) {
      for (int64_t part = 0; part < copy.tiles(); ++part) copy.run(frame, part);
    }
  }

 private:
  struct Group {
    int64_t first_tile;
    int64_t bytes = 0;
    std::vector<StridedCopy> copies;

    [[nodiscard]] bool is_small() const { return bytes <= StridedCopy::kTileBytes; }
  };

  const Simd& simd_;
  Reach reach_;
  std::vector<Group> groups_;
  int64_t tiles_ = 0;
};

std::unique_ptr<Kernel> copy_to_y(const Node& node, const Operand& from) {
  auto kernel = std::make_unique<Copies>(node, node["y"]);
  kernel->add(from, node["y"]);
  return kernel;
}

// Hands out the consecutive parts of a tensor along the node's axis.
class Parts {
 public:
  Parts(const Node& node, const Operand& whole)
      : whole_(whole), axis_(resolve_axis(node.attrs().integer("axis"), whole.rank())) {}

  Operand next(const Operand& like) {
    const int64_t first = std::exchange(end_, end_ + like.size(axis_));
    return whole_.viewed(slice(whole_.layout, {axis_, first, end_, 1}));
  }

 private:
  Operand whole_;
  int32_t axis_;
  int64_t end_ = 0;
};

// as_strided, where no one stride walks x in row-major order, so that the result is no view of it.
class UnevenAsStrided final : public Kernel {
 public:
  UnevenAsStrided(const Node& node, const Layout& places)
      : x_(node.matrix("x", 0)),
        y_(node.matrix("y", 0)),
        places_(places, 0, places.type.rank),
        offset_(node.attrs().integer("offset")),
        grid_(1, y_.columns(), Grid::kCostly) {}

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override { return grid_.tiles(phase); }

  void run(const Frame& frame, Tile tile) const override {
    const int64_t size = dtype_size(x_.dtype());
    grid_.for_each_chunk(tile.index, [&](Span span) {
      Chunk<int64_t> spare;
      for (int64_t at = span.first, end = at + span.count; at < end;) {
        const int64_t count = places_.stride() == size ? std::min(end - at, places_.run(at)) : 1;
        const Span source{0, offset_ + places_.offset(at) / size, count};
        y_.write_bytes(frame, {0, at, count}, x_.read_bytes(frame, source, spare.data()));
        at += count;
      }
    });
  }

 private:
  Matrix x_;
  Matrix y_;
  Axes places_;
  int64_t offset_;
  Grid grid_;
};

}  // namespace

std::unique_ptr<Kernel> make_as_strided(const Node& node) {
  const Operand x = node["x"];
  Layout places{node["y"].layout.type};
  if (element_count(places.type) == 0) return std::make_unique<Copies>(node, node["y"]);
  // Nothing bounds the stride of an axis that is never stepped along.
  for (int32_t axis = 0; axis < places.type.rank; ++axis) {
    if (places.type.shape[axis] > 1) places.strides[axis] = node.attrs().ints("stride")[axis];
  }
  const Axes flat(x.layout, 0, x.rank());
  if (!flat.is_even()) return std::make_unique<UnevenAsStrided>(node, places);
  for (int64_t& stride : places.strides) stride *= flat.stride() / dtype_size(places.type.dtype);
  return copy_to_y(node, x.viewed({places, flat.offset(node.attrs().integer("offset"))}));
}

std::unique_ptr<Kernel> make_concat(const Node& node) {
  auto kernel = std::make_unique<Copies>(node, node["y"]);
  Parts parts(node, node["y"]);
  for (size_t i = 0; i < node.input_count(); ++i) kernel->add(node.input(i), parts.next(node.input(i)));
  return kernel;
}

std::unique_ptr<Kernel> make_slice(const Node& node) {
  const AttrView attrs = node.attrs();
  const std::span<const int64_t> axes = attrs.ints("axes");
  const std::span<const int64_t> steps = attrs.ints("steps");
  Operand x = node["x"];
  for (size_t i = 0; i < attrs.ints("starts").size(); ++i) {
    const auto axis = static_cast<int32_t>(axes.empty() ? i : axes[i]);
    x = x.viewed(slice(x.layout, {axis, attrs.ints("starts")[i], attrs.ints("ends")[i], steps.empty() ? 1 : steps[i]}));
  }
  return copy_to_y(node, x);
}

std::unique_ptr<Kernel> make_split(const Node& node) {
  auto kernel = std::make_unique<Copies>(node, node["x"]);
  Parts parts(node, node["x"]);
  for (size_t i = 0; i < node.output_count(); ++i) kernel->add(parts.next(node.output(i)), node.output(i));
  return kernel;
}

std::unique_ptr<Kernel> make_transpose(const Node& node) {
  const Operand x = node["x"];
  std::vector<int64_t> reversed(x.rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  const std::span<const int64_t> perm = node.attrs().ints("perm");
  return copy_to_y(node, x.viewed({permute(x.layout, perm.empty() ? reversed : perm)}));
}

}  // namespace keel::host
