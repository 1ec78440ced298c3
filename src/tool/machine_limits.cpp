#include "machine_limits.h"

#include <sys/mman.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <thread>
#include <vector>

namespace keel::tool {
namespace {

constexpr size_t kLineFloats = 64 / sizeof(float);
constexpr size_t kStaggerLines = 73;
constexpr size_t kAheadFloats = 16 * kLineFloats;
constexpr size_t kHugePage = size_t{2} << 20;
#ifdef __aarch64__
constexpr int kChains = 24;  // Enough to hide the latency of four FMA units.
#else
constexpr int kChains = 12;  // Enough to hide the latency of two FMA units, and few enough for 16 registers.
#endif

// Kernels leave their results here, so that the compiler has to compute them.
std::atomic<float> sink;

template <size_t kLanes>
struct Kernels {
  using Vector [[gnu::vector_size(kLanes * sizeof(float))]] = float;

  // Returns the operations done.
  [[gnu::always_inline]] static double multiply_add(long steps) {
    const Vector factor = Vector{} + (0.5F + sink * 0), term = Vector{} + 1.0F;
    Vector sums[kChains];
    for (int chain = 0; chain < kChains; ++chain) sums[chain] = Vector{} + static_cast<float>(chain);
    for (long step = 0; step < steps; ++step) {
#pragma GCC unroll kChains
      for (Vector& sum : sums) {
#ifdef __aarch64__
        // Its FMA overwrites the addend, so the other form would need a copy each time.
        asm volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(factor), "w"(term));
#else
        sum = sum * factor + term;
#endif
      }
    }
    for (const Vector& sum : sums) keep(sum);
    return 2.0 * kLanes * kChains * static_cast<double>(steps);
  }

  // Several streams keep more cache misses in flight than one. Returns the bytes read.
  template <bool kPrefetches>
  static double read(const float* data, size_t count, size_t streams) {
    // Streams that are a power of two apart would compete for the same cache sets.
    const size_t length = (count / streams / kLineFloats - kStaggerLines) * kLineFloats;
    Vector sum{};
    for (size_t at = 0; at < length; at += kLineFloats) {
      Vector lines{};
      for (size_t stream = 0; stream < streams; ++stream) {
        if (kPrefetches) __builtin_prefetch(data + stream * length + at + kAheadFloats);
        Vector line;  // Touching a line moves all of it.
        std::memcpy(&line, data + stream * length + at, sizeof line);
        lines += line;
      }
      sum += lines;
    }
    keep(sum);
    return static_cast<double>(length * streams * sizeof(float));
  }

  [[gnu::always_inline]] static void keep(const Vector& vector) {
    float lanes[kLanes];
    std::memcpy(lanes, &vector, sizeof lanes);
    for (const float lane : lanes) sink = lane;
  }
};

#ifdef __x86_64__
[[gnu::target("avx512f")]] double multiply_add_avx512(long steps) { return Kernels<16>::multiply_add(steps); }
[[gnu::target("avx2,fma")]] double multiply_add_avx2(long steps) { return Kernels<8>::multiply_add(steps); }

// Each adds four products of bytes to every 32-bit lane. Only the vectors' size matters.
using Wide = Kernels<16>::Vector;
using Narrow = Kernels<8>::Vector;
[[gnu::target("avx512f")]] void add_vnni(Wide& sum, const Wide& bytes) {
  asm volatile("vpdpbusd %1, %1, %0" : "+v"(sum) : "v"(bytes));
}
[[gnu::target("avx2")]] void add_vnni(Narrow& sum, const Narrow& bytes) {
  asm volatile("%{vex%} vpdpbusd %1, %1, %0" : "+x"(sum) : "x"(bytes));
}
[[gnu::target("avx512f")]] void add_by_pairs(Wide& sum, const Wide& bytes) {
  Wide pairs;
  asm volatile("vpmaddubsw %2, %2, %1; vpmaddwd %2, %1, %1; vpaddd %1, %0, %0" : "+v"(sum), "=&v"(pairs) : "v"(bytes));
}
[[gnu::target("avx2")]] void add_by_pairs(Narrow& sum, const Narrow& bytes) {
  Narrow pairs;
  asm volatile("vpmaddubsw %2, %2, %1; vpmaddwd %2, %1, %1; vpaddd %1, %0, %0" : "+x"(sum), "=&x"(pairs) : "x"(bytes));
}

template <class Vector, bool kVnni>
[[gnu::always_inline]] inline double add_dots(long steps) {
  const Vector bytes{1};
  Vector sums[kChains]{};
  for (long step = 0; step < steps; ++step) {
#pragma GCC unroll kChains
    for (Vector& sum : sums) kVnni ? add_vnni(sum, bytes) : add_by_pairs(sum, bytes);
  }
  return 2.0 * sizeof(Vector) * kChains * static_cast<double>(steps);
}

template <bool kVnni>
[[gnu::target("avx512f"), gnu::flatten]] double add_dots_avx512(long steps) {
  return add_dots<Wide, kVnni>(steps);
}
template <bool kVnni>
[[gnu::target("avx2"), gnu::flatten]] double add_dots_avx2(long steps) {
  return add_dots<Narrow, kVnni>(steps);
}
#endif

double multiply_add(long steps) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return multiply_add_avx512(steps);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return multiply_add_avx2(steps);
#endif
  return Kernels<4>::multiply_add(steps);
}

#ifdef __x86_64__
// Clang before 19 cannot ask __builtin_cpu_supports() about it.
bool has_avx_vnni() {
  unsigned features = 0, unused = 0;
  return __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) != 0 && (features >> 4 & 1) != 0;
}
#endif

double add_byte_dots(long steps) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vnni")) return add_dots_avx512<true>(steps);
  if (__builtin_cpu_supports("avx512bw")) return add_dots_avx512<false>(steps);
  if (has_avx_vnni()) return add_dots_avx2<true>(steps);
  if (__builtin_cpu_supports("avx2")) return add_dots_avx2<false>(steps);
#endif
  return 4 * multiply_add(steps);
}

double best_rate(size_t thread_count, int rounds, const auto& work) {
  double best = 0;
  for (int round = 0; round < rounds; ++round) {
    std::atomic<double> done = 0;
    const auto start = std::chrono::steady_clock::now();
    {
      std::vector<std::jthread> threads(thread_count);
      for (size_t index = 0; index < thread_count; ++index)
        threads[index] = std::jthread([&, index] { done += work(index); });
    }
    best = std::max(best, done / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

}  // namespace

double peak_flops(size_t threads, long steps, int rounds) {
  return best_rate(threads, rounds, [steps](size_t) { return multiply_add(steps); });
}

double peak_integer_ops(size_t threads, long steps, int rounds) {
  return best_rate(threads, rounds, [steps](size_t) { return add_byte_dots(steps); });
}

// With huge pages, as Keel reads its weights. Processors differ in how many streams suit them, and in whether prefetch
// instructions help or hinder.
double read_bandwidth(size_t threads, size_t bytes, int passes, int rounds) {
  const std::unique_ptr<float[], decltype(&std::free)> data(static_cast<float*>(std::aligned_alloc(kHugePage, bytes)),
                                                            std::free);
  if (!data) throw std::bad_alloc();
  madvise(data.get(), bytes, MADV_HUGEPAGE);
  std::fill_n(data.get(), bytes / sizeof(float), 1.0F);
  const size_t share = bytes / sizeof(float) / threads;
  double best = 0;
  for (const size_t streams : {1, 4, 8, 16, 24}) {
    for (const auto read : {Kernels<4>::read<false>, Kernels<4>::read<true>}) {
      const auto work = [&](size_t thread) {
        double done = 0;
        for (int pass = 0; pass < passes; ++pass) done += read(&data[thread * share], share, streams);
        return done;
      };
      best = std::max(best, best_rate(threads, rounds, work));
    }
  }
  return best;
}

}  // namespace keel::tool
