#include "drivers/host/kernels/products/weights.h"

#include "drivers/host/simd/code_products.h"

namespace keel::host {

Weights::Part::Part(const Simd& simd, const Operand& operand, const PackedWeight* packed_form)
    : dtype(operand.layout.type.dtype) {
  if (packed_form) {
    packed = *packed_form;
  } else if (operand) {
    reader = PanelReader(simd, operand);
  }
}

Panels Weights::Part::panels(const Frame& frame, const TileProduct& tile, int64_t width, float*& spare) const {
  if (packed) return packed->panels(tile.matrix, tile.first_panel);
  if (dtype == KEEL_DTYPE_NONE) return {};
  const Panels made{reinterpret_cast<const std::byte*>(spare), is_codes(dtype) ? dtype : KEEL_F32, 4 * width,
                    4 * width * reader.depth()};
  for (int64_t panel = 0; panel < tile.panels; ++panel, spare += width * reader.depth()) {
    reader.read(frame, tile.matrix, tile.first_panel + panel, 0, reader.depth(), spare);
  }
  return made;
}

Weights::Weights(const Node& node) : simd_(&node.simd()) {
  const Operand b = node["b"];
  const Operand weight = b ? b.viewed({transposed(b.layout)}) : node["weight"];
  values_ = Part(*simd_, weight, b ? node.packed_transpose("b") : node.packed("weight"));
  depth_ = weight.size(-1) * (values_.dtype == KEEL_U8 ? 2 : 1);
  panel_bytes_ = weight.size(-1) * dtype_size(values_.dtype) * simd_->panel;
  if (!is_quantized()) return;

  scales_ = Part(*simd_, node["weight_scale"], node.packed("weight_scale"));
  zeros_ = Part(*simd_, node["weight_zero"], node.packed("weight_zero"));
  group_ = depth_ > 0 ? depth_ / node["weight_scale"].size(-1) : 1;
  const int32_t bits = values_.dtype == KEEL_U8 ? 4 : 8;
  if (node["x"].layout.type.dtype == KEEL_I8) {
    form_ = {InputForm::Kind::exact, bits, group_};
  } else if (node.attrs().text("compute") == "i8" && (group_ % kBlockCodes == 0 || group_ == depth_)) {
    form_ = {InputForm::Kind::blocks, bits};
  }
}

int64_t Weights::spare_floats() const {
  if (!is_quantized()) return 0;
  return (values_.reader.depth() + scales_.reader.depth() + zeros_.reader.depth()) * simd_->panel * kMostPanels;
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

// Makes f32 panels a piece at a time, in the first-level cache. Sums carry on from one piece of depth to the next.
template <class MakePanel>
void Weights::multiply_in_pieces(const TileProduct& tile, MakePanel make_panel) const {
  alignas(64) float pieces[kWidestPanel * PanelReader::kMostDepth];
  const int64_t step = PanelReader::kMostDepth / tile.panels / kSumRun * kSumRun;
  const int64_t piece_floats = step * simd_->panel;
  Product part = float_product(tile);
  part.b = reinterpret_cast<const std::byte*>(pieces);
  part.b_dtype = KEEL_F32;
  part.b_row_bytes = simd_->panel * int64_t{sizeof(float)};
  part.b_panel_bytes = piece_floats * int64_t{sizeof(float)};
  for (int64_t k = 0; k == 0 || k < depth_; k += step) {
    part.a = reinterpret_cast<const float*>(tile.x.first) + k;
    part.depth = std::min(step, depth_ - k);
    part.accumulate = k > 0;
    for (int64_t panel = 0; panel < tile.panels; ++panel)
      make_panel(panel, k, part.depth, pieces + panel * piece_floats);
    products_of(*simd_).multiply(part);
  }
}

void Weights::multiply(const Frame& frame, const TileProduct& tile, float* spare) const {
  if (!is_quantized() && !values_.packed) {
    return multiply_in_pieces(tile, [&](int64_t panel, int64_t first, int64_t count, float* to) {
      values_.reader.read(frame, tile.matrix, tile.first_panel + panel, first, count, to);
    });
  }
  const Panels values = values_.panels(frame, tile, simd_->panel, spare);
  if (!is_quantized()) {
    Product product = float_product(tile);
    product.b = values.first;
    product.b_dtype = values.dtype;
    product.b_row_bytes = values.row_bytes;
    product.b_panel_bytes = values.panel_bytes;
    product.streaming = tile.streaming;
    return products_of(*simd_).multiply(product);
  }

  const CodeProducts& products = code_products_of(*simd_);
  const CodePanels weight{values, scales_.panels(frame, tile, simd_->panel, spare),
                          zeros_.panels(frame, tile, simd_->panel, spare), group_};
  if (form_.kind == InputForm::Kind::floats) {
    return multiply_in_pieces(tile, [&](int64_t panel, int64_t first, int64_t count, float* to) {
      products.expand(weight, panel, first, count, to);
    });
  }
  (form_.kind == InputForm::Kind::blocks ? products.multiply_blocks : products.multiply_exact)(
      {tile.x.first, tile.x.row_bytes, tile.x.count, depth_, weight, tile.panels, tile.c, tile.c_stride,
       tile.streaming && is_packed()});
}

}  // namespace keel::host
