#include "drivers/host/kernels/products/products.h"
#include "drivers/host/panels.h"

namespace keel::host {
namespace {

// About 100 µs on one core of today.
constexpr int64_t kTileMultiplies = 4'000'000;
constexpr int64_t kMostTileRows = 16 * kStripRows;
constexpr int64_t kMostTilePanels = 4;
// A tile's weights are read once per strip of rows, so they should stay in the second-level cache.
constexpr int64_t kTileWeightBytes = 256 << 10;

// One linear node.
struct Layer {
  explicit Layer(const Node& node) : bias(node.matrix("bias", 0)), residual(node.matrix("residual", -1)) {
    if (const PackedWeight* weight = node.packed("weight")) {
      packed = *weight;
    } else {
      reader = PanelReader(node.simd(), node["weight"]);
    }
  }

  std::optional<PackedWeight> packed;
  Matrix bias;
  Matrix residual;
  PanelReader reader;
};

// One output, and the tiles that make it.
struct Output {
  explicit Output(const ProjectionNodes& nodes)
      : y(nodes.activation.value_or(nodes.linear).matrix("y", -1)), layer(nodes.linear) {
    if (nodes.activation) activation = Activation::of(*nodes.activation);
    if (nodes.up) up.emplace(*nodes.up);
  }

  int64_t tiles_end = 0;
  int64_t tiles_begin = 0;
  int64_t tile_panels = 0;
  int64_t tile_rows = 0;
  std::optional<Activation> activation;
  Matrix y;
  Layer layer;
  std::optional<Layer> up;
};

// Phase 0 widens x, if the products cannot read it where it is. Phase 1 is the products. Its tiles go down the rows
// first, so that a thread reads each block of weights from memory once.
class Linear final : public Kernel {
 public:
  explicit Linear(std::span<const ProjectionNodes> projections)
      : simd_(projections[0].linear.simd()), x_(projections[0].linear.matrix("x", -1)) {
    const int32_t lanes = projections[0].linear.lanes();
    int64_t tile_floats = 0;
    for (const ProjectionNodes& nodes : projections) {
      Output& output = outputs_.emplace_back(nodes);
      shape_tiles(output, lanes);
      output.tiles_begin = tile_count_;
      tile_count_ += divide_up(panels_of(output), output.tile_panels) * divide_up(x_.rows(), output.tile_rows);
      output.tiles_end = tile_count_;
      tile_floats = std::max(tile_floats, output.tile_rows * output.tile_panels * simd_.panel * (output.up ? 2 : 1));
    }
    sums_ = reserve<float>(tile_floats, lanes);
    // Whether x is aligned is known only at launch. Scratch that is never touched costs no memory.
    widened_ = reserve<float>(x_.rows() * x_.columns());
    widening_ = Grid(x_.rows(), x_.columns(), Grid::kCheap);
  }

  [[nodiscard]] int64_t tiles(const Frame& frame, int64_t phase) const override {
    if (phase == 0) return tile_count_ == 0 || x_in_place(frame) ? 0 : widening_.tiles();
    return phase == 1 ? tile_count_ : kNoMorePhases;
  }

  void run(const Frame& frame, Tile tile) const override {
    if (tile.phase == 0) {
      return widening_.for_each_span(tile.index, [&](Span span) {
        x_.copy_out(frame, span, widened_.in(frame) + span.row * x_.columns() + span.first);
      });
    }
    const Output& output =
        *std::ranges::find_if(outputs_, [&](const Output& one) { return tile.index < one.tiles_end; });
    const int64_t row_blocks = divide_up(x_.rows(), output.tile_rows);
    const int64_t first_row = (tile.index - output.tiles_begin) % row_blocks * output.tile_rows;
    const int64_t first_panel = (tile.index - output.tiles_begin) / row_blocks * output.tile_panels;

    const float* const in_place = x_in_place(frame);
    const int64_t x_stride = in_place ? x_.row_axes().stride() / int64_t{sizeof(float)} : x_.columns();
    Product product{.a = (in_place ? in_place : widened_.in(frame)) + first_row * x_stride,
                    .a_stride = x_stride,
                    .rows = std::min(output.tile_rows, x_.rows() - first_row),
                    .depth = x_.columns(),
                    .panels = std::min(output.tile_panels, panels_of(output) - first_panel),
                    .c = sums_.in(frame, tile.lane),
                    .c_stride = output.tile_panels * simd_.panel,
                    .streaming = first_row == 0};
    const int64_t first_column = first_panel * simd_.panel;
    const Span corner{first_row, first_column, std::min(product.c_stride, output.y.columns() - first_column)};
    float* const sums = product.c;
    compute(frame, output.layer, product, corner);
    if (output.up) {
      product.c += product.rows * product.c_stride;
      compute(frame, *output.up, product, corner);
    }
    if (output.activation) {
      output.activation->apply(simd_, sums, output.up ? product.c : nullptr, sums, product.rows * product.c_stride);
    }
    for (int64_t row = 0; row < product.rows; ++row) {
      output.y.write(frame, {first_row + row, first_column, corner.count}, sums + row * product.c_stride);
    }
  }

 private:
  [[nodiscard]] int64_t panels_of(const Output& output) const { return divide_up(output.y.columns(), simd_.panel); }

  [[nodiscard]] const float* x_in_place(const Frame& frame) const {
    return x_.row_axes().is_even() && x_.columns() > 0 ? x_.direct(frame, {0, 0, 0}) : nullptr;
  }

  void shape_tiles(Output& output, int32_t lanes) const {
    const int64_t layers = output.up ? 2 : 1;
    const int64_t panel_multiplies = std::max<int64_t>(x_.columns(), 1) * simd_.panel * layers;
    const int64_t panels = panels_of(output);
    if (x_.rows() <= kStripRows) {
      // There are few tiles, and memory limits them: take the width that divides most evenly among the lanes.
      const auto longest_share = [&](int64_t width) { return divide_up(divide_up(panels, width), lanes) * width; };
      output.tile_panels = std::ranges::min({kMostTilePanels, int64_t{3}, int64_t{2}}, {}, longest_share);
    } else if (output.layer.packed) {
      const int64_t panel_bytes = panel_multiplies * dtype_size(output.layer.packed->dtype());
      output.tile_panels = std::clamp<int64_t>(kTileWeightBytes / panel_bytes, 1, kMostTilePanels);
    } else {
      output.tile_panels = 1;  // Making a panel is costly, so use each on as many rows as possible.
    }
    const int64_t rows = kTileMultiplies / (panel_multiplies * output.tile_panels) / kStripRows * kStripRows;
    output.tile_rows = std::clamp(rows, kStripRows, kMostTileRows);
  }

  // Leaves x·weightᵀ + bias + residual in `product.c`. `corner` is the tile's first row.
  void compute(const Frame& frame, const Layer& layer, Product product, Span corner) const {
    const int64_t first_panel = corner.first / simd_.panel;
    if (layer.packed) {
      product.b = layer.packed->panel(first_panel);
      product.b_dtype = layer.packed->dtype();
      product.b_row_bytes = layer.packed->row_bytes();
      product.b_panel_bytes = layer.packed->panel_bytes();
      products_of(simd_).multiply(product);
    } else {
      multiply_unpacked(frame, layer.reader, product, first_panel);
    }

    alignas(64) float biases[kMostTilePanels * kWidestPanel];
    alignas(64) float spare[kMostTilePanels * kWidestPanel];
    const float* const bias = layer.bias ? layer.bias.read(frame, {0, corner.first, corner.count}, biases) : nullptr;
    for (int64_t row = 0; (bias || layer.residual) && row < product.rows; ++row) {
      float* const sums = product.c + row * product.c_stride;
      if (bias) simd_.binary(Binary::add, sums, bias, sums, corner.count);
      if (!layer.residual) continue;
      const float* const residual = layer.residual.read(frame, {corner.row + row, corner.first, corner.count}, spare);
      simd_.binary(Binary::add, sums, residual, sums, corner.count);
    }
  }

  // Sums carry on from one block of depth to the next, so the bits are those of a packed weight.
  void multiply_unpacked(const Frame& frame, const PanelReader& reader, const Product& whole,
                         int64_t first_panel) const {
    alignas(64) float block[kWidestPanel * PanelReader::kMostDepth];
    Product part = whole;
    part.b = reinterpret_cast<const std::byte*>(block);
    part.b_dtype = KEEL_F32;
    part.b_row_bytes = simd_.panel * int64_t{sizeof(float)};
    part.panels = 1;
    part.streaming = false;
    for (int64_t panel = 0; panel < whole.panels; ++panel) {
      for (int64_t k = 0; k == 0 || k < whole.depth; k += PanelReader::kMostDepth) {
        part.a = whole.a + k;
        part.depth = std::min(PanelReader::kMostDepth, whole.depth - k);
        part.c = whole.c + panel * simd_.panel;
        part.accumulate = k > 0;
        reader.read(frame, first_panel + panel, k, part.depth, block);
        products_of(simd_).multiply(part);
      }
    }
  }

  const Simd& simd_;
  int64_t tile_count_ = 0;
  std::vector<Output> outputs_;
  Matrix x_;
  Scratch<float> sums_;
  Scratch<float> widened_;
  Grid widening_;
};

}  // namespace

std::unique_ptr<Kernel> make_linear(std::span<const ProjectionNodes> projections) {
  return std::make_unique<Linear>(projections);
}

}  // namespace keel::host
