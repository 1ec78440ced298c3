#include <keel/driver_group.h>

#include <cmath>

#include "drivers/host/kernels/collectives/collectives.h"
#include "drivers/host/simd/elements.h"

namespace keel::host {
namespace {

// By KEEL_REDUCE_ value.
constexpr Binary kFloatOps[] = {Binary::add, Binary::mul, Binary::min, Binary::max};
constexpr Integer kIntegerOps[] = {Integer::add, Integer::mul, Integer::min, Integer::max};

// Each result is exactly rounded, so the instruction set does not show in it, and may differ between ranks.
const Simd& best_simd() {
  static const Simd& best = *find_simd(split(usable_isas()).front());
  return best;
}

// Whole runs are read before they are written, which lets the compiler use vectors though `y` may be an operand.
template <class Op>
void combine_doubles(const double* a, const double* b, double* y, int64_t count, Op op) {
  constexpr int64_t kRun = 8;
  int64_t i = 0;
  for (; i + kRun <= count; i += kRun) {
    double run[kRun];
#pragma GCC unroll 8
    for (int64_t k = 0; k < kRun; ++k) run[k] = op(a[i + k], b[i + k]);
    std::memcpy(y + i, run, sizeof run);
  }
  for (; i < count; ++i) y[i] = op(a[i], b[i]);
}

void combine_doubles(int32_t reduction, const double* a, const double* b, double* y, int64_t count) {
  switch (reduction) {
    case KEEL_REDUCE_SUM:
      return combine_doubles(a, b, y, count, std::plus());
    case KEEL_REDUCE_PROD:
      return combine_doubles(a, b, y, count, std::multiplies());
    case KEEL_REDUCE_MIN:
      return combine_doubles(a, b, y, count, [](double p, double q) { return p < q || std::isnan(p) ? p : q; });
    default:
      return combine_doubles(a, b, y, count, [](double p, double q) { return p > q || std::isnan(p) ? p : q; });
  }
}

void combine_two(const Simd& simd, int32_t reduction, keel_dtype dtype, const void* a, const void* b, void* y,
                 int64_t count) {
  if (dtype == KEEL_F32) {
    simd.binary(kFloatOps[reduction], static_cast<const float*>(a), static_cast<const float*>(b),
                static_cast<float*>(y), count);
  } else if (dtype == KEEL_F64) {
    combine_doubles(reduction, static_cast<const double*>(a), static_cast<const double*>(b), static_cast<double*>(y),
                    count);
  } else if (is_in(kFloats, dtype)) {
    simd.binary_16(kFloatOps[reduction], dtype, static_cast<const std::byte*>(a), static_cast<const std::byte*>(b),
                   static_cast<std::byte*>(y), count);
  } else {
    const void* const pair[] = {a, b};
    elements_of(simd).integer(kIntegerOps[reduction], dtype)(pair, y, count);
  }
}

}  // namespace

void combine(int32_t reduction, keel_dtype dtype, std::span<const std::byte* const> operands, std::byte* target,
             int64_t bytes) {
  const Simd& simd = best_simd();
  const int64_t element = dtype_size(dtype);
  if (operands.size() == 1) return (void)std::memmove(target, operands[0], bytes);
  if (operands.size() == 2) {
    return combine_two(simd, reduction, dtype, operands[0], operands[1], target, bytes / element);
  }
  Chunk<double> total;
  for (int64_t at = 0; at < bytes; at += kChunk * element) {
    const int64_t count = std::min(kChunk, (bytes - at) / element);
    if (dtype == KEEL_F16 || dtype == KEEL_BF16) {
      Chunk wide_total;
      Chunk next;
      simd.widen(dtype, operands[0] + at, wide_total.data(), count);
      for (const std::byte* operand : operands.subspan(1)) {
        simd.widen(dtype, operand + at, next.data(), count);
        simd.binary(kFloatOps[reduction], wide_total.data(), next.data(), wide_total.data(), count);
      }
      simd.narrow(dtype, wide_total.data(), target + at, count);
      continue;
    }
    const void* so_far = operands[0] + at;
    for (size_t rank = 1; rank < operands.size(); ++rank) {
      void* const result = rank + 1 < operands.size() ? static_cast<void*>(total.data()) : target + at;
      combine_two(simd, reduction, dtype, so_far, operands[rank] + at, result, count);
      so_far = result;
    }
  }
}

}  // namespace keel::host
