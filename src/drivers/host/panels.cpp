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

int64_t depth_of(const Type& type) {
  const int64_t length = dims(type).back();
  if (!is_codes(type.dtype)) return length;
  return round_up(length, type.dtype == KEEL_U8 ? kBlockCodes / 2 : kBlockCodes) / 4;
}

uint32_t sign_bits(keel_dtype dtype) {
  if (!is_codes(dtype)) return 0;
  return dtype == KEEL_U8 ? 0x8888'8888 : 0x8080'8080;
}

}  // namespace

Layout transposed(const Layout& layout) {
  Layout result = layout;
  const int32_t last = layout.type.rank - 1;
  std::swap(result.type.shape[last], result.type.shape[last - 1]);
  std::swap(result.strides[last], result.strides[last - 1]);
  return result;
}

PanelReader::PanelReader(const Simd& simd, const Operand& weight)
    : simd_(&simd), matrix_(simd, weight, -1), outputs_(weight.size(-2)), depth_(depth_of(weight.layout.type)) {
  if (element_count(weight.layout.type) == 0) return;
  if (!matrix_.has_dense_rows()) {
    Matrix by_input(simd, weight.viewed({transposed(weight.layout)}), -1);
    if (!by_input.has_dense_rows() || is_codes(matrix_.dtype())) return;
    by_input_ = true;
    matrix_ = std::move(by_input);
  }
  panels_in_place_ = outputs_ / simd.panel;
}

Lines PanelReader::lines(const Frame& frame, int64_t matrix, int64_t panel, int64_t first) const {
  const int64_t output = panel * simd_->panel;
  const int64_t row = by_input_ ? matrix * depth_ + first : matrix * outputs_ + output;
  const keel_dtype dtype = is_codes(matrix_.dtype()) ? KEEL_F32 : matrix_.dtype();
  return {.first = matrix_.row(frame, row) + (by_input_ ? output : first) * dtype_size(dtype),
          .dtype = dtype,
          .stride = matrix_.row_axes().stride(),
          .flip = sign_bits(matrix_.dtype())};
}

const std::byte* PanelReader::run_from(const Frame& frame, int64_t matrix, int64_t panel) const {
  const bool is_run = !by_input_ && matrix_.dtype() == KEEL_F32 && matrix_.row_axes().stride() == 4 * depth_;
  return is_run && panel < panels_in_place_ ? lines(frame, matrix, panel, 0).first : nullptr;
}

const LineFunctions& PanelReader::line_functions() const {
  return by_input_ ? strided_products_of(*simd_).by_input : strided_products_of(*simd_).by_output;
}

void PanelReader::multiply_in_place(const Frame& frame, int64_t matrix, int64_t panel, StridedProduct product) const {
  product.b = lines(frame, matrix, panel, 0);
  line_functions().multiply(product);
}

void PanelReader::read(const Frame& frame, int64_t matrix, int64_t panel, int64_t first, int64_t count, float* to,
                       int64_t panels_ahead) const {
  const int64_t width = simd_->panel;
  const int64_t unpadded = is_codes(matrix_.dtype()) ? std::min(count, matrix_.columns() / 4 - first) : count;
  int64_t done = panel < panels_in_place_ ? std::max<int64_t>(unpadded, 0) / kDepthStep * kDepthStep : 0;
  if (done > 0) {
    Lines source = lines(frame, matrix, panel, first);
    source.ahead = source.stride * (by_input_ ? count : panels_ahead * width);
    if (by_input_ && count == depth_) source.ahead = panels_ahead * width * dtype_size(source.dtype);
    line_functions().make_panel(source, done, to);
  }
  const Span outputs{matrix, panel * width, std::min(width, outputs_ - panel * width)};
  for (; done < count; done += kMostDepth) {
    read_part(frame, outputs, first + done, std::min(kMostDepth, count - done), to + done * width);
  }
}

// The row of `outputs` is which matrix they are in.
void PanelReader::read_part(const Frame& frame, Span outputs, int64_t first, int64_t count, float* to) const {
  const int64_t width = simd_->panel;
  if (by_input_) {
    if (outputs.count < width) std::fill_n(to, count * width, 0.0F);
    for (int64_t k = 0; k < count; ++k) {
      matrix_.copy_out(frame, {outputs.row * depth_ + first + k, outputs.first, outputs.count}, to + k * width);
    }
    return;
  }
  static constexpr std::array<float, kMostDepth> kZeros{};
  alignas(64) float spare[kWidestPanel][kMostDepth];
  const float* columns[kWidestPanel];
  std::fill(columns + outputs.count, columns + width, kZeros.data());
  for (int64_t i = 0; i < outputs.count; ++i) {
    const Span span{outputs.row * outputs_ + outputs.first + i, first, count};
    columns[i] = is_codes(matrix_.dtype()) ? words(frame, span, spare[i]) : matrix_.read(frame, span, spare[i]);
  }
  products_of(*simd_).transpose(columns, count, to);
}

const float* PanelReader::words(const Frame& frame, Span span, float* spare) const {
  const int64_t present = std::clamp<int64_t>(matrix_.columns() - 4 * span.first, 0, 4 * span.count);
  const std::byte* const bytes = matrix_.read_bytes(frame, {span.row, 4 * span.first, present}, spare);
  auto* const flipped = reinterpret_cast<std::byte*>(spare);
  const auto signs = static_cast<std::byte>(sign_bits(matrix_.dtype()));
  for (int64_t i = 0; i < 4 * span.count; ++i) flipped[i] = i < present ? bytes[i] ^ signs : signs;
  return spare;
}

PackedWeight::PackedWeight(const Simd& simd, const Type& type)
    : dtype_(type.dtype),
      width_(simd.panel),
      matrices_(product(dims(type).first(type.rank - 2))),
      panels_(divide_up(type.shape[type.rank - 2], width_)),
      depth_(depth_of(type)) {}

// A tensor's limit of 2^48 bytes leaves room for the padding.
int64_t PackedWeight::bytes() const { return round_up(matrices_ * panels_ * panel_bytes(), 64); }

void PackedWeight::pack(const Simd& simd, const Operand& source, std::byte* memory,
                        const std::function<void()>& progress) {
  memory_ = memory;
  const PanelReader reader(simd, source);
  alignas(64) float block[kWidestPanel * PanelReader::kMostDepth];
  int64_t unreported = 0;
  for (int64_t panel = 0; depth_ > 0 && panel < matrices_ * panels_; ++panel) {
    for (int64_t k = 0; k < depth_; k += PanelReader::kMostDepth) {
      const int64_t count = std::min(PanelReader::kMostDepth, depth_ - k);
      reader.read({}, panel / panels_, panel % panels_, k, count, block);
      std::byte* const to = memory + panel * panel_bytes() + k * row_bytes();
      products_of(simd).narrow_panel(is_codes(dtype_) ? KEEL_F32 : dtype_, block, to, count);
    }
    unreported += panel_bytes();
    if (unreported < kProgressBytes) continue;
    progress();
    unreported = 0;
  }
  progress();
}

void PackedWeight::unpack(Span span, void* to) const {
  const int64_t column = span.row % width_;
  const std::byte* const panel = panels(0, span.row / width_).first;
  if (is_codes(dtype_)) {
    const auto signs = static_cast<std::byte>(sign_bits(dtype_));
    for (int64_t i = 0, k = span.first; i < span.count; ++i, ++k) {
      static_cast<std::byte*>(to)[i] = panel[(k / 4 * width_ + column) * 4 + k % 4] ^ signs;
    }
    return;
  }
  const int64_t half = width_ / 2;
  const int64_t place = dtype_ == KEEL_BF16 ? column % half * 2 + column / half : column;
  const std::byte* const first = panel + span.first * row_bytes() + place * dtype_size(dtype_);
  (dtype_ == KEEL_F32 ? gather_elements<uint32_t> : gather_elements<uint16_t>)(first, row_bytes(), span.count, to);
}

}  // namespace keel::host
