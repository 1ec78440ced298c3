// Runs a user's kernel. The first phase makes dense copies of the tensors that need one, and the last copies back.
#include "drivers/host/kernels/custom.h"

#include "base/callback.h"
#include "base/custom_tile.h"

namespace keel::host {
namespace {

class Custom final : public Kernel {
 public:
  explicit Custom(const Node& node) : op_(*node.description().custom), input_count_(node.input_count()) {
    args_ = {sizeof args_, op_.user, fail_callback, node.description().schema, node.description().attrs};
    for (size_t i = 0; i < node.input_count(); ++i) add_port(node, node.input(i), true, false);
    for (size_t i = 0; i < node.output_count(); ++i) {
      add_port(node, node.output(i), (args_.schema->outputs[i].flags & KEEL_PORT_IN_PLACE) != 0, true);
    }
    const keel_kernel_args args = args_with(operands_.data());
    explain([&] { return "plan"; }, [&] { call_back([&] { return op_.plan(&args, &tiling_); }); });
    const auto [fewest, most] = std::ranges::minmax(tiling_.tiles);
    if (std::min({fewest, tiling_.scratch_bytes, tiling_.tile_scratch_bytes}) < 0) {
      refuse("plan: expected counts of 0 or more, got a negative one");
    }
    if (most > KEEL_MAX_TENSOR_BYTES) fail(KEEL_LIMIT_EXCEEDED, "plan: expected at most 2^48 tiles, got {}", most);
    args_.scratch_bytes = tiling_.scratch_bytes;
    args_.tile_scratch_bytes = tiling_.tile_scratch_bytes;
    placed_ = reserve<keel_operand>(std::ssize(operands_));
    scratch_ = reserve<std::byte>(tiling_.scratch_bytes);
    tile_scratch_ = reserve<std::byte>(tiling_.tile_scratch_bytes, node.lanes());
  }

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override {
    if (phase > kCopyOut) return kNoMorePhases;
    if (phase == kPlace) return 1;
    if (phase != kCopyIn && phase != kCopyOut) return tiling_.tiles[phase - kFirstOwn];
    int64_t count = 0;
    for (const Port& port : ports_) count += copy_tiles(port, phase);
    return count;
  }

  void run(const Frame& frame, Tile tile) const override {
    if (tile.phase == kPlace) return place(frame);
    if (tile.phase == kCopyIn || tile.phase == kCopyOut) return copy(frame, tile);
    keel_kernel_args args = args_with(placed_.in(frame));
    args.scratch = scratch_.in(frame);
    args.tile_scratch = tile_scratch_.in(frame, tile.lane);
    const CustomTile running;
    call_back([&] { return op_.run_tile(&args, tile.phase - kFirstOwn, tile.index); });
  }

 private:
  static constexpr int64_t kPlace = 0;
  static constexpr int64_t kCopyIn = 1;
  static constexpr int64_t kFirstOwn = 2;
  static constexpr int64_t kCopyOut = kFirstOwn + KEEL_MAX_PHASES;

  struct Port {
    Matrix elements;  // As one row.
    Grid grid;        // It has no tiles unless the kernel needs a dense and aligned twin.
    Scratch<std::byte> twin;
    bool is_read;
    bool is_written;
  };

  void add_port(const Node& node, const Operand& operand, bool is_read, bool is_written) {
    const bool strided = (op_.flags & KEEL_CUSTOM_STRIDED) != 0;
    operands_.push_back({strided || !operand ? operand.layout : dense_layout(operand.layout.type), nullptr});
    Port& port = ports_.emplace_back(Port{Matrix(node.simd(), operand, 0), {}, {}, is_read, is_written});
    if (strided || !operand) return;
    if (port.elements.has_dense_rows() && !operand.misaligned) return;
    port.grid = Grid(1, port.elements.columns(), Grid::kCheap);
    port.twin = reserve<std::byte>(dense_bytes(operand.layout.type));
  }

  [[nodiscard]] keel_kernel_args args_with(const keel_operand* operands) const {
    keel_kernel_args args = args_;
    args.inputs = operands;
    args.outputs = operands + input_count_;
    return args;
  }

  static int64_t copy_tiles(const Port& port, int64_t phase) {
    return (phase == kCopyIn ? port.is_read : port.is_written) ? port.grid.tiles() : 0;
  }

  void place(const Frame& frame) const {
    keel_operand* const placed = placed_.in(frame);
    for (size_t i = 0; i < ports_.size(); ++i) {
      const Port& port = ports_[i];
      placed[i] = operands_[i];
      if (port.elements) placed[i].data = port.grid.tiles() > 0 ? port.twin.in(frame) : port.elements.row(frame, 0);
    }
  }

  void copy(const Frame& frame, Tile tile) const {
    auto port = ports_.begin();
    for (; tile.index >= copy_tiles(*port, tile.phase); ++port) tile.index -= copy_tiles(*port, tile.phase);
    port->grid.for_each_span(tile.index, [&](Span span) {
      const int64_t size = dtype_size(port->elements.dtype());
      std::byte* const twin = port->twin.in(frame) + span.first * size;
      if (tile.phase == kCopyOut) return port->elements.write_bytes(frame, span, twin);
      const std::byte* const from = port->elements.read_bytes(frame, span, twin);
      if (from != twin) std::memcpy(twin, from, span.count * size);
    });
  }

  const keel_custom_op& op_;
  size_t input_count_;
  keel_kernel_args args_{};
  keel_tiling tiling_{.size = sizeof(keel_tiling)};
  std::vector<Port> ports_;
  std::vector<keel_operand> operands_;
  Scratch<keel_operand> placed_;
  Scratch<std::byte> scratch_;
  Scratch<std::byte> tile_scratch_;
};

}  // namespace

std::unique_ptr<Kernel> make_custom(const Node& node) { return std::make_unique<Custom>(node); }

}  // namespace keel::host
