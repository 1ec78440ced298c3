// limits THREADS [NAME]: the most that this machine's threads can read from memory or cache, and multiply and add.
// One figure alone is measured briefly, to take its turn among trials.
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "tool/machine_limits.h"

namespace {

constexpr size_t kSetBytes = size_t{1} << 30;     // Far more than any cache.
constexpr size_t kCachedBytes = size_t{2} << 20;  // For each thread: past its own caches, and inside the shared one.
constexpr int kCachedPasses = 100;
constexpr long kSteps = 10'000'000;
constexpr int kArithmeticRounds = 8;

}  // namespace

int main(int argc, char **argv) {
  using namespace keel::tool;
  const long threads = argc == 2 || argc == 3 ? std::strtol(argv[1], nullptr, 10) : 0;
  if (threads < 1) {
    std::fputs("usage: limits THREADS [NAME]\n", stderr);
    return EXIT_FAILURE;
  }
  const std::string_view only = argc == 3 ? argv[2] : "";
  const int rounds = only.empty() ? 3 : 1;
  const char *separator = "";
  const auto print = [&](const char *name, auto measure) {
    if (!only.empty() && only != name) return;
    std::printf("%s\"%s\": %.0f", separator, name, measure());
    separator = ", ";
  };
  std::fputs("{", stdout);
  print("flops", [&] { return peak_flops(threads, kSteps, kArithmeticRounds); });
  print("integer_ops", [&] { return peak_integer_ops(threads, kSteps, kArithmeticRounds); });
  print("bytes_per_second", [&] { return read_bandwidth(threads, kSetBytes, 1, rounds); });
  print("cached_bytes_per_second",
        [&] { return read_bandwidth(threads, threads * kCachedBytes, kCachedPasses, rounds); });
  std::puts("}");
}
