#include "drivers/cuda/pacer.h"

#include <algorithm>
#include <thread>

#include "base/process.h"

namespace keel::cuda {

void Pacer::pause(int64_t awaited, int64_t since_ns, Deadline deadline) noexcept {
  constexpr int64_t kLongestSpinNs = 2'000'000;
  constexpr int64_t kLongJobNs = 5'000'000;
  constexpr int64_t kShortestNapNs = 40'000;
  constexpr int64_t kLongestNapNs = 1'000'000;
  constexpr int64_t kLatenessParts = 32;  // A long wait ends late by one such part of itself.
  constexpr int32_t kRelaxations = 4;     // A poll takes a lock that other threads' launches need.

  const int64_t now = now_ns();
  if (busy_since_ns_ == 0) busy_since_ns_ = now;
  const auto nap = [&](int64_t ns) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(std::min(ns, deadline.ns() - now)));
  };
  if (now - since_ns > kLongestSpinNs) {
    nap(std::min((now - since_ns) / kLatenessParts, kLongestNapNs));
  } else if (now - busy_since_ns_ > kLongJobNs && work_ns_ - awaited > 2 * nap_ns_) {
    nap(kShortestNapNs);
    nap_ns_ += (now_ns() - now - nap_ns_) / 8;
  } else {
    for (int32_t turn = 0; turn < kRelaxations; ++turn) relax();
  }
}

void Pacer::reach(int64_t awaited) noexcept {
  if (nap_ns_ > kUsualNapNs) nap_ns_ -= nap_ns_ / 64;  // Or one slow nap would be the last.
  if (awaited == work_ns_) busy_since_ns_ = 0;
}

}  // namespace keel::cuda
