#include "drivers/host/kernels/products/product_kernel.h"

#include "drivers/host/simd/code_products.h"

namespace keel::host {
namespace {

// About 100 µs on one core of today.
constexpr int64_t kTileStreamBytes = 1'000'000;

constexpr int64_t kMostTileRows = 16 * kStripRows;
// With fewer, fetching and widening the weights would take a large part of a tile.
constexpr int64_t kLeastPieceRows = 4 * kStripRows;
constexpr int64_t kMostPieceRows = 22 * kStripRows;
// The rows of x that stay in the second-level cache while all the weights go by.
constexpr int64_t kGroupInputBytes = 512 << 10;
constexpr int64_t kMostPanels = Weights::kMostPanels;
constexpr int64_t kFewPanels = Weights::kFewPanels;
// What a lane's sums hold, in rows of one panel.
constexpr int64_t kSumPanelRows = 2 * std::max(kMostTileRows * kFewPanels, kStripRows* kMostPanels);
constexpr int64_t kWholeRowPanels = 16;
// With fewer, each thread would spend longer fetching all the weights than it saves on the rows.
constexpr int64_t kLeastLaneRows = 4 * kStripRows;
// A product that is less than this part of a tile is not worth another thread.
constexpr int64_t kLeastTileShare = 8;
constexpr int64_t kShortDepth = 8 * kSumRun;
// Less than this is not worth another thread.
constexpr int64_t kLeastTileBytes = 24 << 10;
// A tile's weights are read once per strip of rows, so they should stay in the second-level cache.
constexpr int64_t kTileWeightBytes = 256 << 10;
// So should the panels that a tile makes for those below it.
constexpr int64_t kKeptBytes = 400 << 10;

}  // namespace

ProductKernel::ProductKernel(std::span<const ProjectionNodes> projections, const Operand& x, int64_t band_rows)
    : simd_(projections[0].linear.simd()), products_(products_of(simd_)), depth_(x.size(-1)) {
  const int32_t lanes = projections[0].linear.lanes();
  int64_t spare_floats = 0;
  for (const ProjectionNodes& nodes : projections) {
    Output& output = outputs_.emplace_back(
        Output{nodes.activation.value_or(nodes.linear).matrix("y", -1), make_layer(nodes.linear, x, band_rows)});
    if (nodes.activation) output.activation = Activation::of(*nodes.activation);
    if (nodes.up) output.up = make_layer(*nodes.up, x, band_rows);
    spare_floats = std::max({spare_floats, output.layer.weights.spare_floats(band_rows),
                             output.up ? output.up->weights.spare_floats(band_rows) : 0});
  }
  sums_ = reserve<float>(kSumPanelRows * simd_.panel, lanes);
  spare_ = reserve<float>(spare_floats, lanes);
  spare_lanes_ = spare_floats > 0 ? lanes : 0;
}

ProductKernel::Layer ProductKernel::make_layer(const Node& node, const Operand& x, int64_t band_rows) {
  Layer layer{Weights(node), node.matrix("bias", -1), node.matrix("residual", -1), inputs_.size()};
  // Each node may have its own scales for i8 rows.
  const InputForm form = layer.weights.form();
  const auto shared =
      form.kind == InputForm::Kind::exact ? inputs_.end() : std::ranges::find(inputs_, form, &Inputs::form);
  layer.inputs = shared - inputs_.begin();
  if (shared == inputs_.end()) {
    Inputs& inputs = inputs_.emplace_back(simd_, x, node["x_scale"], form, band_rows);
    inputs.scratch = reserve<std::byte>(inputs.scratch_bytes());
  }
  return layer;
}

int64_t ProductKernel::begin(const Frame& frame) const {
  for (int32_t lane = 0; lane < spare_lanes_; ++lane) Weights::forget(spare_.in(frame, lane));
  int64_t count = 0;
  for (const Inputs& inputs : inputs_) count += inputs.tiles();
  return count;
}

void ProductKernel::convert(const Frame& frame, int64_t tile) const {
  for (const Inputs& inputs : inputs_) {
    if (tile < inputs.tiles()) return inputs.convert(frame, tile);
    tile -= inputs.tiles();
  }
}

Tiling ProductKernel::tiling_of_codes(const Output& output, int64_t rows, int64_t lanes) const {
  const Weights& weights = output.layer.weights;
  const CodeShapes& shapes = code_products_of(simd_).shapes;
  const auto [strip, budget] = weights.form().kind == InputForm::Kind::blocks ? shapes.blocks : shapes.exact;
  const int64_t layers = output.up ? 2 : 1;
  const int64_t panel_bytes = std::max<int64_t>(weights.panel_bytes(), 1) * layers;
  const int64_t panels = divide_up(output.y.columns(), simd_.panel);
  const int64_t panel_rows = std::min(budget / (std::max<int64_t>(depth_, 1) * simd_.panel), kSumPanelRows) / layers;
  if (rows == 0 || panels == 0) return {};

  // Memory limits a few strips, so they are one block, and read the weights once.
  const int64_t tallest = std::max(panel_rows / kFewPanels, std::min<int64_t>(panel_rows, 4 * strip));
  const int64_t blocks = divide_up(rows, std::clamp<int64_t>(tallest, strip, kMostTileRows) / strip * strip);
  Tiling result{.rows = std::min(rows, round_up(divide_up(rows, blocks), strip))};
  result.row_blocks = divide_up(rows, result.rows);

  // Wide tiles make long streams, and each lane should have as many as the others.
  const int64_t fitting = std::min(kTileStreamBytes / panel_bytes, panel_rows / result.rows);
  const int64_t widest = std::clamp<int64_t>(fitting, 1, blocks > 1 ? kFewPanels : kMostPanels);
  const int64_t worth_sharing = panels * divide_up(result.rows, strip) / divide_up(kLeastTileBytes, panel_bytes);
  const int64_t sharers = std::clamp<int64_t>(worth_sharing, 1, divide_up(lanes, result.row_blocks));
  if (result.row_blocks == 1) return Tiling::even(rows, panels, divide_up(panels, widest), sharers);
  result.panels = divide_up(panels, round_up(divide_up(panels, widest), sharers));
  result.count = divide_up(panels, result.panels) * result.row_blocks;
  // Weights that are not packed are made again for each group.
  const int64_t block_bytes = result.rows * std::max<int64_t>(depth_, 1);
  if (weights.is_packed()) result.group = std::clamp<int64_t>(kGroupInputBytes / 2 / block_bytes, 1, result.row_blocks);
  return result;
}

Tiling ProductKernel::tiling(const Output& output, int64_t rows, int64_t lanes) const {
  const Weights& weights = output.layer.weights;
  if (weights.form().kind != InputForm::Kind::floats) return tiling_of_codes(output, rows, lanes);
  const ProductShape& shape = products_.shape;
  const int64_t strip = shape.strip_rows;
  const int64_t layers = output.up ? 2 : 1;
  const int64_t panel_bytes = std::max<int64_t>(weights.panel_bytes(), 1) * layers;
  const int64_t panels = divide_up(output.y.columns(), simd_.panel);
  const int64_t panel_rows = shape.tile_multiplies / (std::max<int64_t>(depth_, 1) * simd_.panel * layers);
  if (rows == 0 || panels == 0) return {};
  if (rows <= (weights.can_finish() ? std::max<int64_t>(shape.stream_rows, strip) : strip)) {
    // Memory limits these. Wide tiles make long streams, and each lane should have as many as the others.
    const int64_t stream_bytes = kTileStreamBytes * (weights.is_by_input() ? 2 : 1);
    const int64_t widest = std::clamp<int64_t>(
        std::min({stream_bytes / panel_bytes, panel_rows / rows, kSumPanelRows / layers / rows}), 1, kMostPanels);
    const int64_t sharers = std::clamp<int64_t>(panels / divide_up(kLeastTileBytes, panel_bytes), 1, lanes);
    return Tiling::even(rows, panels, divide_up(panels, widest), sharers);
  }

  // Tiles of a small layer take whole rows. A thread then finds in its own cache what the layer before it wrote.
  if (weights.can_finish() && !output.up && panels * panel_bytes <= kTileWeightBytes && panels <= kWholeRowPanels &&
      rows >= lanes * kLeastLaneRows) {
    const int64_t most = std::min(panel_rows, kSumPanelRows) / panels / strip * strip;
    const int64_t blocks = divide_up(rows, std::max(most, strip));
    const bool is_shared = blocks > 1 || rows * panels * kLeastTileShare >= panel_rows;
    const int64_t each =
        blocks > lanes ? round_up(divide_up(rows, blocks), strip) : divide_up(rows, is_shared ? lanes : 1);
    return {each, panels, divide_up(rows, each), divide_up(rows, each)};
  }

  if (weights.can_finish()) return tiling_of_pieces(rows, panels, layers, lanes);

  // Where each tile makes its own panels, use each on as many rows as possible, and widen the tile only after that.
  const bool kept = !weights.is_quantized() && rows > kMostTileRows;
  const int64_t kept_bytes = 4 * (depth_ + 1) * simd_.panel * layers;
  const int64_t width = kept ? kKeptBytes / kept_bytes : panel_rows / std::min(rows, kMostTileRows);
  Tiling result{.panels = std::clamp<int64_t>(width, 1, kFewPanels)};
  if (result.panels > shape.block_panels) result.panels -= result.panels % shape.block_panels;
  result.row_blocks = divide_up(rows, std::clamp(panel_rows / result.panels / strip * strip, strip, kMostTileRows));
  result.rows = round_up(divide_up(rows, result.row_blocks), strip);
  result.count = divide_up(panels, result.panels) * result.row_blocks;
  return result;
}

// A tile widens its weights once, so it is tall before it is wide.
Tiling ProductKernel::tiling_of_pieces(int64_t rows, int64_t panels, int64_t layers, int64_t lanes) const {
  const ProductShape& shape = products_.shape;
  const int64_t strip = shape.strip_rows;
  const int64_t depth = std::max<int64_t>(depth_, 1);
  const int64_t panel_rows = std::min(shape.tile_multiplies / (depth * simd_.panel), kSumPanelRows) / layers;
  const int64_t most_rows = std::clamp(panel_rows / shape.piece_panels, kLeastPieceRows, kMostPieceRows);
  Tiling result{.row_blocks = divide_up(rows, most_rows / strip * strip)};
  if (result.row_blocks > lanes) result.row_blocks = round_up(result.row_blocks, lanes);
  result.rows = round_up(divide_up(rows, result.row_blocks), strip);
  result.row_blocks = divide_up(rows, result.rows);

  const int64_t fitting = std::min(panel_rows / std::min(rows, result.rows), kMostPanels);
  const int64_t widest =
      fitting >= shape.block_panels ? fitting / shape.block_panels * shape.block_panels : std::max<int64_t>(fitting, 1);
  const int64_t across = round_up(divide_up(panels, widest), divide_up(lanes, result.row_blocks));
  result.panels = divide_up(panels, across);
  if (across > lanes) result.panels = std::min(round_up(result.panels, shape.block_panels), widest);
  result.count = divide_up(panels, result.panels) * result.row_blocks;
  result.group = std::clamp<int64_t>(kGroupInputBytes / (result.rows * depth * 4), 1, result.row_blocks);
  return result;
}

void ProductKernel::multiply(const Frame& frame, int32_t lane, const Output& output, Band band, const Tiling& tiling,
                             int64_t tile) const {
  const Tiling::Place place = tiling.place_of(tile);
  const int64_t skipped = place.row_block * tiling.rows;
  band = {band.matrix, band.x_row + skipped, band.y_row + skipped, std::min(tiling.rows, band.rows - skipped)};
  // Floats that are not packed are fetched by the tile before their first. Any earlier, x would push them out again.
  const Weights& weights = output.layer.weights;
  const bool fetches =
      weights.is_packed() || weights.is_quantized() ? place.is_first : place.row_block + 1 == tiling.row_blocks;
  const Reuse reuse{fetches, tiling.row_blocks > 1};
  const int64_t panels = divide_up(output.y.columns(), simd_.panel);
  const auto edge = [&](int64_t block) {
    return (tiling.is_even ? block * panels / tiling.count : block * tiling.panels) * simd_.panel;
  };
  const int64_t first = edge(place.column_block);
  const Span corner{band.y_row, first, std::min(edge(place.column_block + 1), output.y.columns()) - first};
  const Patch patch{sums_.in(frame, lane), round_up(corner.count, simd_.panel), band.rows, corner};
  // Short sums are made in y itself, so that writing to memory overlaps the arithmetic.
  if (depth_ <= kShortDepth && corner.count == patch.stride && !output.up && !output.layer.residual) {
    if (const std::optional<Patch> y = patch.within(frame, output.y))
      return compute(frame, lane, output.layer, output.activation, band, *y, reuse, &output.y);
  }

  if (output.up && output.activation) {
    const int64_t size = patch.rows * patch.stride;
    compute(frame, lane, output.layer, {}, band, patch, reuse, nullptr);
    compute(frame, lane, *output.up, {}, band, {patch.sums + size, patch.stride, patch.rows, corner}, reuse, &output.y);
    simd_.gated(output.activation->function, output.activation->beta, patch.sums, patch.sums + size, patch.sums, size);
  } else {
    compute(frame, lane, output.layer, output.activation, band, patch, reuse, &output.y);
  }
  patch.store(products_, frame, output.y);
}

void ProductKernel::compute(const Frame& frame, int32_t lane, const Layer& layer,
                            const std::optional<Activation>& activation, Band band, const Patch& patch, Reuse reuse,
                            const Matrix* y) const {
  TileProduct tile{.x = inputs_[layer.inputs].rows(frame, band.x_row, band.rows),
                   .matrix = band.matrix,
                   .first_panel = patch.corner.first / simd_.panel,
                   .panels = divide_up(patch.corner.count, simd_.panel),
                   .c = patch.sums,
                   .c_stride = patch.stride,
                   .streaming = reuse.fetches,
                   .shared = reuse.is_shared};
  if (patch.rows > kStripRows) {
    tile.touched_next = {y ? patch.rows_of(frame, *y) : FloatRows{}, patch.rows_of(frame, layer.residual)};
  }
  const int64_t width = tile.panels * simd_.panel;
  alignas(64) float bias[Patch::kMostColumns];
  if (layer.weights.can_finish() && layer.bias) {
    const Span span{band.matrix, patch.corner.first, patch.corner.count};
    if (span.count < width) {
      layer.bias.copy_out(frame, span, bias);
      std::fill(bias + span.count, bias + width, 0.0F);
    }
    tile.finish.bias = span.count < width ? bias : layer.bias.read(frame, span, bias);
  }
  tile.finish.rectifies =
      layer.weights.can_finish() && activation && activation->function == Unary::relu && !layer.residual;
  layer.weights.multiply(frame, tile, spare_.in(frame, lane));
  if (layer.bias && !tile.finish.bias) patch.add_bias(products_, frame, layer.bias, band.matrix);
  if (layer.residual) patch.add(products_, frame, layer.residual);
  if (activation && !tile.finish.rectifies) patch.activate(simd_, *activation, width);
}

}  // namespace keel::host
