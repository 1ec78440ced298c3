#include "comm/pieces.h"

#include <algorithm>
#include <cstring>

namespace keel::comm {
namespace {

// Copies the first `bytes` of a tensor's dense form into it. The last element may be incomplete.
void unpack_start(std::byte* target, Layout layout, const std::byte* dense, int64_t bytes) noexcept {
  const int64_t element = dtype_size(layout.type.dtype);
  for (int32_t axis = 0; axis < layout.type.rank; ++axis) {
    const int64_t slab = product(dims(layout.type).subspan(axis + 1)) * element;
    const int64_t whole = bytes / slab;
    layout.type.shape[axis] = whole;
    if (whole > 0) copy_strided(target, layout, dense, dense_layout(layout.type));
    bytes -= whole * slab;
    if (bytes == 0) return;
    target += whole * layout.strides[axis] * element;
    dense += whole * slab;
    layout.type.shape[axis] = 1;
  }
  std::memcpy(target, dense, bytes);
}

}  // namespace

Pieces::Pieces(std::span<const Piece> pieces) : spans_(pieces.size()) {
  for (const Piece& piece : pieces) {
    if (piece.bytes == 0) continue;
    if (piece.strided) {
      strided_.push_back({Ref(*piece.tensor), std::make_unique_for_overwrite<std::byte[]>(piece.bytes), bytes_});
      add(strided_.back().dense.get(), piece.bytes);
      continue;
    }
    if (piece.on_device()) device_spans_.push_back(span_count_);
    add(piece.address(), piece.bytes);
    if (!piece.tensor) continue;
    Storage& storage = piece.tensor->storage();
    if (!first_held_) first_held_ = Ref(storage);
    if (&storage != (further_held_.empty() ? first_held_ : further_held_.back()).get())
      further_held_.emplace_back(storage);
  }
}

void Pieces::add(std::byte* address, int64_t bytes) noexcept {
  spans_[span_count_++] = {.address = address, .bytes = bytes};
  bytes_ += bytes;
}

void Pieces::trim(int64_t bytes) noexcept {
  while (bytes_ > bytes) {
    keel_span& last = spans_[span_count_ - 1];
    const int64_t cut = std::min(last.bytes, bytes_ - bytes);
    last.bytes -= cut;
    bytes_ -= cut;
    if (last.bytes == 0) --span_count_;
  }
}

void Pieces::pack() const {
  for (const Strided& part : strided_) {
    copy_strided(part.dense.get(), dense_layout(part.tensor->type()), part.tensor->address(), part.tensor->layout());
  }
}

void Pieces::unpack() const noexcept {
  for (const Strided& part : strided_) {
    const int64_t filled = std::min(bytes_ - part.position, dense_bytes(part.tensor->type()));
    if (filled > 0) unpack_start(part.tensor->address(), part.tensor->layout(), part.dense.get(), filled);
  }
}

void Pieces::set_aside(const std::byte* message) {
  aside_ = std::make_unique_for_overwrite<std::byte[]>(bytes_);
  std::copy_n(message, bytes_, aside_.get());
  for (size_t i = 0; i < span_count_; message += spans_[i++].bytes) {
    if (!std::ranges::binary_search(device_spans_, i)) std::memcpy(spans_[i].address, message, spans_[i].bytes);
  }
}

void Pieces::let_go() noexcept {
  first_held_ = {};
  further_held_.clear();
  strided_.clear();
}

}  // namespace keel::comm
