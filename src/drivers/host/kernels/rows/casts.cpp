#include "drivers/host/kernels/rows/casts.h"

namespace keel::host {
namespace {

bool is_16_bits(keel_dtype dtype) { return dtype_size(dtype) == 2; }

}  // namespace

Cast::Cast(const Simd& simd, keel_dtype from, keel_dtype to) : simd_(&simd), from_(from), to_(to) {
  const keel_dtype source = is_16_bits(from) ? KEEL_F32 : from;
  loop_ = is_16_bits(to) ? elements_of(simd).cast_to_odd(source) : elements_of(simd).cast(source, to);
}

void Cast::convert(const void* from, Sink<void> to, int64_t count) const {
  const auto* const source = static_cast<const std::byte*>(from);
  auto* const target = static_cast<std::byte*>(to.at);
  if (from_ == to_) {
    std::memmove(target, from, count * dtype_size(to_));
    return;
  }
  if (!is_16_bits(from_) && !is_16_bits(to_)) return loop_(&from, to, count);
  if (from_ == KEEL_F32) return simd_->narrow(to_, static_cast<const float*>(from), to.as<std::byte>(), count);
  if (to_ == KEEL_F32) return simd_->widen(from_, source, static_cast<float*>(to.at), count);
  for_each_chunk({0, 0, count}, [&](Span part) {
    Chunk<> floats;
    const void* elements = source + part.first * dtype_size(from_);
    std::byte* const results = target + part.first * dtype_size(to_);
    if (is_16_bits(from_)) {
      simd_->widen(from_, static_cast<const std::byte*>(elements), floats.data(), part.count);
      elements = floats.data();
    } else {
      loop_(&elements, floats.data(), part.count);
    }
    is_16_bits(to_) ? simd_->narrow(to_, floats.data(), results, part.count) : loop_(&elements, results, part.count);
  });
}

}  // namespace keel::host
