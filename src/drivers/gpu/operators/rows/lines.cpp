// reduce and cumsum. The results of a long line's stretches make a shorter line, which is treated in the same way.
#include <array>
#include <bit>
#include <numeric>

#include "drivers/gpu/operators/rows/rows.h"

namespace keel::gpu::rowwise {
namespace {

// How lines.cl deals out the lines of x. All but `across`, which changes no bit, depends on their length alone.
class Stretches {
 public:
  Stretches(const Operand& x, int64_t most_width)
      : x_(x),
        width_(std::min(most_width, static_cast<int64_t>(std::bit_ceil<uint64_t>(divide_up(x.size(2), kOctet))))),
        rounds_(std::clamp<int64_t>(divide_up(x.size(2), width_ * kOctet), 1, kMostRounds)),
        in_line_(std::max<int64_t>(divide_up(x.size(2), width_ * kOctet * rounds_), 1)),
        across_(x.size(1) >= kOctet && std::abs(x.stride(1)) < std::abs(x.stride(2))) {}

  [[nodiscard]] bool are_whole_lines() const { return in_line_ == 1; }

  // An element for each stretch, laid out as the lanes are.
  [[nodiscard]] Operand scratch(Steps& steps, keel_dtype dtype) const {
    if (across_) return steps.scratch(dtype, {x_.size(0), in_line_, x_.size(1)}).swapped(1, 2);
    return steps.scratch(dtype, {x_.size(0), x_.size(1), in_line_});
  }

  void run(Steps& steps, const char* name, Cost cost, std::initializer_list<Argument> others) const {
    const int64_t count = x_.size(0) * x_.size(1) * in_line_;
    std::vector<Argument> arguments{count,        x_.size(1),    in_line_,     x_.size(2),
                                    Hint{width_}, Hint{rounds_}, Hint{across_}};
    arguments.insert(arguments.end(), others);
    steps.run({.file = "lines.cl", .name = name, .shared_bytes = kLanes * sizeof(uint64_t)},
              divide_up(count, kLanes / width_), cost, arguments);
  }

 private:
  static constexpr int64_t kMostRounds = 8;

  Operand x_;
  int64_t width_;
  int64_t rounds_;
  int64_t in_line_;
  bool across_;
};

// As [outer, inner, length], where the last has the reduced axes in row-major order.
Operand reduced_lines(Steps& steps, const Node& node) {
  const Operand x = node["x"];
  const std::span<const int64_t> axes = node.ints("axes");
  std::vector<int64_t> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  const auto is_kept = [&](int64_t axis) {
    return !axes.empty() && std::ranges::count(axes, axis) + std::ranges::count(axes, axis - x.rank()) == 0;
  };
  const auto kept = static_cast<int32_t>(std::ranges::stable_partition(order, is_kept).begin() - order.begin());
  const Operand lines = x.permuted(order);
  const int64_t count = product(lines.shape().first(kept));
  const int64_t length = product(lines.shape().subspan(kept));
  for (int32_t cut = 0; cut < kept; ++cut) {
    const int64_t outer = product(lines.shape().first(cut));
    if (lines.reshaped(std::array{outer, count / outer, length})) return steps.read(lines, {cut, kept});
  }
  return steps.read(lines, {0, kept});
}

}  // namespace

void reduce_lines(Steps& steps, const Operand& y, const Operand& x, std::string_view op) {
  // Wide enough to read whole cache lines along a line, and narrow enough to do so across lines.
  constexpr int64_t kWidth = 8;
  const bool finds_places = op.starts_with("arg");
  const Hint fold{op == "mean" ? 0 : place_among("sum max min", op.substr(finds_places ? 3 : 0))};
  Operand rest = x;
  Operand origins;
  while (true) {
    const Stretches stretches(rest, kWidth);
    if (stretches.are_whole_lines()) {
      return stretches.run(steps, "reduce_stretches", moving({rest, y}),
                           {finds_places ? Operand() : y, finds_places ? y : Operand(), rest, origins, fold,
                            op == "mean" ? x.size(2) : 1});
    }
    const Operand values = stretches.scratch(steps, KEEL_F32);
    const Operand places = finds_places ? stretches.scratch(steps, KEEL_I32) : Operand();
    stretches.run(steps, "reduce_stretches", moving({rest}), {values, places, rest, origins, fold, 1});
    rest = values;
    origins = places;
  }
}

// NOLINTNEXTLINE(misc-no-recursion): each call has lines a thousand times shorter.
void sum_along_lines(Steps& steps, const Operand& y, const Operand& x, bool exclusive) {
  constexpr int64_t kWidth = 16;
  const Stretches stretches(x, kWidth);
  Operand starts;
  if (!stretches.are_whole_lines()) {
    starts = stretches.scratch(steps, is_in(kIndices, x.dtype()) ? KEEL_I64 : KEEL_F64);
    stretches.run(steps, "sum_stretches", moving({x}), {Operand(), starts, x, Operand(), Hint{0}});
    sum_along_lines(steps, starts, starts, true);
  }
  stretches.run(steps, "sum_stretches", moving({x, y}), {y, Operand(), x, starts, Hint{exclusive}});
}

void plan_reduce(Steps& steps, const Node& node) {
  const Operand x = reduced_lines(steps, node);
  reduce_lines(steps, divided(steps.write(node["y"], {}), {x.size(0), x.size(1), 1}), x, node.text("op"));
}

void plan_cumsum(Steps& steps, const Node& node) {
  const int32_t axis = resolve_axis(node.integer("axis"), node["x"].rank());
  const auto in_order = [&](const Operand& operand) {
    return (node.integer("reverse") != 0 ? operand.sliced(1, -1, INT64_MIN, -1) : operand).swapped(1, 2);
  };
  const Operand x = in_order(steps.read(node["x"], {axis, axis + 1}));
  sum_along_lines(steps, in_order(steps.write(node["y"], {axis, axis + 1})), x, node.integer("exclusive") != 0);
}

}  // namespace keel::gpu::rowwise
