#include "drivers/host/panels.h"

namespace keel::host {
namespace {

constexpr int64_t kProgressBytes = 8 << 20;

template <class Element>
void gather_elements(const std::byte* from, int64_t stride, int64_t count, void* to) {
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(static_cast<std::byte*>(to) + i * sizeof(Element), from + i * stride, sizeof(Element));
  }
}

}  // namespace

PanelReader::PanelReader(const Simd& simd, const Operand& weight)
    : simd_(&simd), matrix_(simd, weight, 1), outputs_(weight.size(0)) {
  constexpr int64_t kSwapped[] = {1, 0};
  Matrix transposed(simd, weight.viewed({permute(weight.layout, kSwapped)}), 1);
  by_input_ = !matrix_.has_dense_rows() && transposed.has_dense_rows();
  if (by_input_) matrix_ = std::move(transposed);
}

void PanelReader::read(const Frame& frame, int64_t panel, int64_t first_input, int64_t depth, float* to) const {
  const int64_t width = simd_->panel;
  const int64_t first = panel * width;
  const int64_t count = std::min(width, outputs_ - first);
  if (by_input_) {
    if (count < width) std::fill_n(to, depth * width, 0.0F);
    for (int64_t k = 0; k < depth; ++k) matrix_.copy_out(frame, {first_input + k, first, count}, to + k * width);
    return;
  }
  static constexpr std::array<float, kMostDepth> kZeros{};
  alignas(64) float spare[kWidestPanel][kMostDepth];
  const float* columns[kWidestPanel];
  for (int64_t i = 0; i < width; ++i) {
    columns[i] = i < count ? matrix_.read(frame, {first + i, first_input, depth}, spare[i]) : kZeros.data();
  }
  products_of(*simd_).transpose(columns, depth, to);
}

PackedWeight::PackedWeight(const Simd& simd, const Type& type)
    : dtype_(type.dtype), panel_(simd.panel), outputs_(type.shape[0]), inputs_(type.shape[1]) {}

void PackedWeight::pack(const Simd& simd, const Operand& source, std::byte* memory,
                        const std::function<void()>& progress) {
  memory_ = memory;
  const PanelReader reader(simd, source);
  alignas(64) float block[kWidestPanel * PanelReader::kMostDepth];
  int64_t unreported = 0;
  for (int64_t panel = 0; inputs_ > 0 && panel * panel_ < outputs_; ++panel) {
    for (int64_t k = 0; k < inputs_; k += PanelReader::kMostDepth) {
      const int64_t depth = std::min(PanelReader::kMostDepth, inputs_ - k);
      reader.read({}, panel, k, depth, block);
      products_of(simd).narrow_panel(dtype_, block, memory + panel * panel_bytes() + k * row_bytes(), depth);
    }
    unreported += panel_bytes();
    if (unreported < kProgressBytes) continue;
    progress();
    unreported = 0;
  }
  progress();
}

void PackedWeight::unpack(Span span, void* to) const {
  const int64_t column = span.row % panel_;
  const int64_t half = panel_ / 2;
  const int64_t place = dtype_ == KEEL_BF16 ? column % half * 2 + column / half : column;
  const std::byte* const first = panel(span.row / panel_) + span.first * row_bytes() + place * dtype_size(dtype_);
  (dtype_ == KEEL_F32 ? gather_elements<uint32_t> : gather_elements<uint16_t>)(first, row_bytes(), span.count, to);
}

}  // namespace keel::host
