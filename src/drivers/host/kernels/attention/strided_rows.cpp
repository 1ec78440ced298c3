#include "drivers/host/kernels/attention/strided_rows.h"

namespace keel::host {
namespace {

template <size_t kSize>
void copy_spaced(const std::byte* from, int64_t stride, int64_t count, std::byte* to) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * kSize, from + i * stride, kSize);
}

}  // namespace

StridedRows::StridedRows(const Simd& simd, const Operand& operand) : elements_(simd, operand, 0) {
  if (!operand || element_count(operand.layout.type) == 0) return;
  for (int32_t back = 1; back <= operand.rank(); ++back) {
    if (operand.size(-back) > 1) strides_[4 - back] = operand.layout.strides[operand.rank() - back] * element_bytes();
  }
}

void StridedRows::copy_out(const std::byte* from, int64_t count, std::byte* to) const {
  if (has_dense_rows()) {
    std::memcpy(to, from, count * element_bytes());
    return;
  }
  if (element_bytes() == 1) return copy_spaced<1>(from, strides_[3], count, to);
  if (element_bytes() == 2) return copy_spaced<2>(from, strides_[3], count, to);
  copy_spaced<4>(from, strides_[3], count, to);
}

HeadRows::HeadRows(const Simd& simd, const Operand& operand)
    : StridedRows(simd, operand),
      channels_(operand.size(-1)),
      width_(round_up(std::max<int64_t>(channels_, 1), simd.panel / 2)) {}

int64_t HeadRows::bytes_to_fetch(const std::byte* row) const {
  if (!has_dense_rows() || channels_ == 0) return 0;
  const int64_t bytes = channels_ * element_bytes();
  return stride(1) == bytes ? bytes : bytes_from_line_start(row, bytes);
}

void HeadRows::stage(std::span<const std::byte*> rows, float* room) const {
  if (staged_floats() == 0) return;
  auto* to = reinterpret_cast<std::byte*>(room);
  std::fill_n(to, std::ssize(rows) * width_ * element_bytes(), std::byte{0});
  for (const std::byte*& row : rows) {
    copy_out(row, channels_, to);
    row = to;
    to += width_ * element_bytes();
  }
}

}  // namespace keel::host
