#include "drivers/host/kernels/products/weights.h"

#include <utility>

#include "drivers/host/simd/code_products.h"

namespace keel::host {
namespace {

// Whose panels a lane's spare floats hold.
struct Note {
  bool operator==(const Note&) const = default;

  const Weights* owner;
  int64_t matrix;
  int64_t first_panel;
};
constexpr int64_t kNoteFloats = 16;

// Makes a tile's f32 panels, of `width` columns each. `is_fetched` says that the arithmetic fetches the next ones.
void make_float_panels(const Frame& frame, const PanelReader& reader, const TileProduct& tile, int64_t width,
                       bool is_fetched, float* to) {
  // Where memory runs across the panels, they are made together, so that each of its rows is visited once.
  constexpr int64_t kDepthTogether = 16;
  const int64_t depth = reader.depth();
  const int64_t step = reader.is_by_input() ? kDepthTogether : depth;
  for (int64_t k = 0; k < depth; k += step) {
    for (int64_t panel = 0; panel < tile.panels; ++panel) {
      reader.read(frame, tile.matrix, tile.first_panel + panel, k, std::min(step, depth - k),
                  to + (panel * depth + k) * width, is_fetched ? 0 : tile.panels);
    }
  }
}

}  // namespace

Weights::Part::Part(const Simd& simd, const Operand& operand, const PackedWeight* packed_form)
    : dtype(operand.layout.type.dtype) {
  if (packed_form) {
    packed = *packed_form;
  } else if (operand) {
    reader = PanelReader(simd, operand);
  }
}

Panels Weights::Part::panels(const Frame& frame, const TileProduct& tile, int64_t width, bool made,
                             float*& spare) const {
  if (packed) return packed->panels(tile.matrix, tile.first_panel);
  if (dtype == KEEL_DTYPE_NONE) return {};
  const Panels result{reinterpret_cast<const std::byte*>(spare), is_codes(dtype) ? dtype : KEEL_F32, 4 * width,
                      4 * width * reader.depth()};
  for (int64_t panel = 0; panel < tile.panels; ++panel, spare += width * reader.depth()) {
    if (!made) reader.read(frame, tile.matrix, tile.first_panel + panel, 0, reader.depth(), spare, tile.panels);
  }
  return result;
}

Weights::Weights(const Node& node) : simd_(&node.simd()) {
  const Operand b = node["b"];
  const Operand weight = b ? b.viewed({transposed(b.layout)}) : node["weight"];
  values_ = Part(*simd_, weight, b ? node.packed_transpose("b") : node.packed("weight"));
  depth_ = weight.size(-1) * (values_.dtype == KEEL_U8 ? 2 : 1);
  panel_bytes_ = weight.size(-1) * dtype_size(values_.dtype) * simd_->panel;
  all_packed_ = is_packed();
  const Products& products = products_of(*simd_);
  in_pairs_ = products.multiply_pairs && values_.dtype == KEEL_BF16 && depth_ % 2 == 0 && !b &&
              node.attrs().text("compute") == "bf16";
  multiply_floats_ = in_pairs_ ? products.multiply_pairs : products.multiply;
  if (!is_quantized()) return;

  scales_ = Part(*simd_, node["weight_scale"], node.packed("weight_scale"));
  zeros_ = Part(*simd_, node["weight_zero"], node.packed("weight_zero"));
  all_packed_ = is_packed() && scales_.packed && (zeros_.packed || !node["weight_zero"]);
  group_ = depth_ > 0 ? depth_ / node["weight_scale"].size(-1) : 1;
  const int32_t bits = values_.dtype == KEEL_U8 ? 4 : 8;
  if (node["x"].layout.type.dtype == KEEL_I8) {
    form_ = {InputForm::Kind::exact, bits, group_};
  } else if (node.attrs().text("compute") == "i8" && (group_ % kBlockCodes == 0 || group_ == depth_)) {
    form_ = {InputForm::Kind::blocks, bits};
  }
}

int64_t Weights::spare_floats(int64_t band_rows) const {
  if (all_packed_ || (!is_quantized() && band_rows <= kStripRows)) return 0;
  return kNoteFloats +
         (values_.reader.depth() + scales_.reader.depth() + zeros_.reader.depth()) * simd_->panel * kFewPanels;
}

void Weights::forget(float* spare) { *reinterpret_cast<Note*>(spare) = {}; }

bool Weights::claim(const TileProduct& tile, float*& spare) const {
  if (all_packed_) return true;
  const Note wanted{tile.shared ? this : nullptr, tile.matrix, tile.first_panel};
  Note& note = *reinterpret_cast<Note*>(std::exchange(spare, spare + kNoteFloats));
  return std::exchange(note, wanted) == wanted && tile.shared;
}

Product Weights::float_product(const TileProduct& tile) const {
  return {.a = reinterpret_cast<const float*>(tile.x.first),
          .a_stride = tile.x.row_bytes / int64_t{sizeof(float)},
          .rows = tile.x.count,
          .depth = depth_,
          .panels = tile.panels,
          .c = tile.c,
          .c_stride = tile.c_stride};
}

// Makes f32 panels a piece at a time, in the first-level cache. Sums carry on from one piece of depth to the next,
// and from what `c` has if they start after 0. Meanwhile the next tile is fetched from `upcoming`, unless that is null.
template <class MakePanel>
void Weights::multiply_in_pieces(const TileProduct& tile, int64_t first, const std::byte* upcoming,
                                 MakePanel make_panel) const {
  alignas(64) float pieces[kWidestPanel * PanelReader::kMostDepth];
  const int64_t step = PanelReader::kMostDepth / tile.panels / kSumRun * kSumRun;
  const int64_t piece_floats = step * simd_->panel;
  Product part = float_product(tile);
  part.b = reinterpret_cast<const std::byte*>(pieces);
  part.b_dtype = KEEL_F32;
  part.streaming = upcoming != nullptr;
  part.b_panel_bytes = piece_floats * int64_t{sizeof(float)};
  for (int64_t k = first; k == 0 || k < depth_; k += step) {
    part.a = reinterpret_cast<const float*>(tile.x.first) + k;
    part.depth = std::min(step, depth_ - k);
    part.accumulate = k > 0;
    if (upcoming) part.upcoming = upcoming + k * tile.panels * simd_->panel * sizeof(float);
    for (int64_t panel = 0; panel < tile.panels; ++panel)
      make_panel(panel, k, part.depth, pieces + panel * piece_floats);
    multiply_floats_(part);
  }
}

// Cuts a tile into parts that are narrow enough for panels to be made.
template <class Body>
void Weights::for_each_few(TileProduct tile, Body body) const {
  for (int64_t left = tile.panels; left > 0; left -= kFewPanels) {
    tile.panels = std::min(left, kFewPanels);
    body(tile);
    tile.first_panel += tile.panels;
    tile.c += tile.panels * simd_->panel;
  }
}

void Weights::multiply_plain(const Frame& frame, const TileProduct& tile) const {
  const auto finish = [&](const TileProduct& columns, int64_t first) {
    for_each_few(columns, [&](const TileProduct& few) {
      // With enough rows, fetching during the arithmetic hides more than fetching while panels are made.
      const std::byte* const upcoming = few.x.count > 2 * kStripRows
                                            ? values_.reader.run_from(frame, few.matrix, few.first_panel + few.panels)
                                            : nullptr;
      multiply_in_pieces(few, first, upcoming, [&](int64_t panel, int64_t k, int64_t count, float* to) {
        values_.reader.read(frame, few.matrix, few.first_panel + panel, k, count, to, upcoming ? 0 : few.panels);
      });
    });
  };
  TileProduct in_place = tile;
  in_place.panels = std::min(tile.panels, values_.reader.panels_in_place() - tile.first_panel);
  const int64_t depth = depth_ / kSumRun * kSumRun;
  if (in_pairs_ || tile.x.count > kMostStridedRows || in_place.panels <= 0 || depth == 0) return finish(tile, 0);

  const Product whole = float_product(in_place);
  // Adding to −0 changes nothing, not even the sign of a zero.
  for (int64_t row = 0; row < whole.rows; ++row)
    std::fill_n(tile.c + row * tile.c_stride, whole.panels * simd_->panel, -0.0F);
  values_.reader.multiply_in_place(
      frame, tile.matrix, tile.first_panel,
      {whole.a, whole.a_stride, whole.rows, depth, {}, whole.panels, tile.c, tile.c_stride});
  if (depth < depth_) finish(in_place, depth);
  TileProduct rest = tile;
  rest.first_panel += in_place.panels;
  rest.panels -= in_place.panels;
  rest.c += in_place.panels * simd_->panel;
  finish(rest, 0);
}

void Weights::multiply_codes(const Frame& frame, const TileProduct& tile, float* spare) const {
  const CodeProducts& products = code_products_of(*simd_);
  const bool made = claim(tile, spare);
  const CodePanels weight{values_.panels(frame, tile, simd_->panel, made, spare),
                          scales_.panels(frame, tile, simd_->panel, made, spare),
                          zeros_.panels(frame, tile, simd_->panel, made, spare), group_};
  if (form_.kind == InputForm::Kind::floats) {
    return multiply_in_pieces(tile, 0, nullptr, [&](int64_t panel, int64_t first, int64_t count, float* to) {
      products.expand(weight, panel, first, count, to);
    });
  }
  (form_.kind == InputForm::Kind::blocks ? products.multiply_blocks : products.multiply_exact)(
      {tile.x.first, tile.x.row_bytes, tile.x.count, depth_, weight, tile.panels, tile.c, tile.c_stride,
       tile.streaming && is_packed(), tile.touched_next});
}

void Weights::multiply(const Frame& frame, const TileProduct& tile, float* spare) const {
  if (is_quantized()) {
    if (form_.kind != InputForm::Kind::floats && all_packed_) return multiply_codes(frame, tile, spare);
    return for_each_few(tile, [&](const TileProduct& few) { multiply_codes(frame, few, spare); });
  }
  if (!is_packed() && !tile.shared) return multiply_plain(frame, tile);
  const std::byte* const upcoming =
      is_packed() ? nullptr : values_.reader.run_from(frame, tile.matrix, tile.first_panel + tile.panels);
  if (!claim(tile, spare)) make_float_panels(frame, values_.reader, tile, simd_->panel, upcoming != nullptr, spare);
  const Panels values = values_.panels(frame, tile, simd_->panel, true, spare);
  Product product = float_product(tile);
  product.b = values.first;
  product.b_dtype = values.dtype;
  product.b_panel_bytes = values.panel_bytes;
  product.upcoming = upcoming;
  product.streaming = tile.streaming && (is_packed() || upcoming);
  product.touched_next = tile.touched_next;
  product.finish = tile.finish;
  multiply_floats_(product);
}

}  // namespace keel::host
