// limits THREADS: the most that this machine's threads can read from memory or cache, and multiply and add in f32.
#include <cstdio>
#include <cstdlib>

#include "tool/machine_limits.h"

namespace {

constexpr size_t kSetBytes = size_t{1} << 30;     // Far more than any cache.
constexpr size_t kCachedBytes = size_t{2} << 20;  // For each thread: past its own caches, and inside the shared one.
constexpr int kCachedPasses = 100;
constexpr long kSteps = 20'000'000;
constexpr int kRounds = 5;

}  // namespace

int main(int argc, char **argv) {
  using namespace keel::tool;
  const long threads = argc == 2 ? std::strtol(argv[1], nullptr, 10) : 0;
  if (threads < 1) {
    std::fputs("usage: limits THREADS\n", stderr);
    return EXIT_FAILURE;
  }
  const double flops = peak_flops(threads, kSteps, kRounds);
  std::printf("{\"flops\": %.0f, \"bytes_per_second\": %.0f, \"cached_bytes_per_second\": %.0f}\n", flops,
              read_bandwidth(threads, kSetBytes, 1, kRounds),
              read_bandwidth(threads, threads * kCachedBytes, kCachedPasses, kRounds));
}
