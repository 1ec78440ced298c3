#include "drivers/host/kernels/products/inputs.h"

#include "drivers/host/simd/code_products.h"
#include "drivers/host/simd/quantized.h"

namespace keel::host {

void read_codes(const Simd& simd, const Frame& frame, const Matrix& codes, Span span, float* to) {
  for_each_chunk(span, [&](Span part) {
    Chunk<int8_t> spare;
    const auto* const bytes = reinterpret_cast<const int8_t*>(codes.read_bytes(frame, part, spare.data()));
    quantized_of(simd).widen(bytes, to + (part.first - span.first), part.count);
  });
}

Matrix row_scales(const Simd& simd, const Operand& x, const Operand& scale) {
  Type shape = x.layout.type;
  shape.shape[shape.rank - 1] = 1;
  if (scale.rank() < shape.rank) --shape.rank;
  return {simd, scale.stretched(dims(shape)), shape.rank};
}

Inputs::Inputs(const Simd& simd, const Operand& x, const Operand& scale, InputForm wanted, int64_t band_rows)
    : form(wanted),
      simd_(&simd),
      x_(simd, x, -1),
      scale_(row_scales(simd, x, scale)),
      in_place_(form.kind == InputForm::Kind::floats && x_.dtype() == KEEL_F32 && x_.has_dense_rows() &&
                !x.misaligned && x_.columns() > 0 && band_rows > 0 && x_.row_axes().run(0) % band_rows == 0),
      grid_(x_.rows(), x_.columns(), Grid::kCheap) {
  switch (form.kind) {
    case InputForm::Kind::floats:
      row_bytes_ = x_.columns() * int64_t{sizeof(float)};
      break;
    case InputForm::Kind::blocks:
      row_bytes_ = divide_up(x_.columns(), kBlockCodes) * int64_t{sizeof(Block)};
      break;
    case InputForm::Kind::exact: {
      const int64_t groups = x_.columns() / form.group;
      row_bytes_ = groups * code_products_of(simd).exact_group_bytes(form.group, form.bits);
      // The grid is one row, of all the groups.
      const int64_t tile_groups = divide_up(Grid::kCheap, form.group + kBlockCodes);
      grid_ = Grid(1, x_.rows() * groups, tile_groups);
    }
  }
}

void Inputs::convert(const Frame& frame, int64_t tile) const {
  grid_.for_each_span(tile, [&](Span span) {
    if (form.kind == InputForm::Kind::exact) return make_exact(frame, span);
    std::byte* const row = scratch.in(frame) + span.row * row_bytes_;
    if (form.kind == InputForm::Kind::floats) {
      float* const to = reinterpret_cast<float*>(row) + span.first;
      return x_.dtype() == KEEL_I8 ? read_codes(*simd_, frame, x_, span, to) : x_.copy_out(frame, span, to);
    }
    for_each_chunk(span, [&](Span part) {
      Chunk<> spare;
      code_products_of(*simd_).make_blocks(x_.read(frame, part, spare.data()), part.count, form.bits,
                                           reinterpret_cast<Block*>(row) + part.first / kBlockCodes);
    });
  });
}

void Inputs::make_exact(const Frame& frame, Span groups) const {
  const int64_t row_groups = x_.columns() / form.group;
  const int64_t group_bytes = code_products_of(*simd_).exact_group_bytes(form.group, form.bits);
  for (int64_t i = groups.first; i < groups.first + groups.count; ++i) {
    const int64_t row = i / row_groups;
    std::byte* const to = scratch.in(frame) + i * group_bytes;
    std::byte* const spare = scratch.in(frame) + x_.rows() * row_bytes_ + i * form.group;
    const std::byte* const codes = x_.read_bytes(frame, {row, i % row_groups * form.group, form.group}, spare);
    code_products_of(*simd_).make_exact(reinterpret_cast<const int8_t*>(codes), form.group, i % row_groups, form.bits,
                                        scale_ ? scale_.real(frame, row) : 1, to);
  }
}

}  // namespace keel::host
