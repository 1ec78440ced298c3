#include "platforms.h"

#include <unistd.h>

#include <array>
#include <csignal>
#include <vector>

#include "base/float_mode.h"

namespace keel::opencl {
namespace {

// PoCL's LLVM takes most signals as it starts, and only then. Its threads inherit the mask, so they get none later.
class SignalsKept {
 public:
  SignalsKept() noexcept {
    for (int signal = 1; signal < kSignals; ++signal) sigaction(signal, nullptr, &actions_[signal]);
    sigaltstack(nullptr, &stack_);
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &mask_);
  }
  SignalsKept(const SignalsKept&) = delete;
  SignalsKept& operator=(const SignalsKept&) = delete;

  ~SignalsKept() {
    for (int signal = 1; signal < kSignals; ++signal) {
      // OpenCL lets a kernel divide by zero, and the program's own kernels may rely on PoCL's handler for that.
      if (signal == SIGFPE) continue;
      struct sigaction now{};
      sigaction(signal, nullptr, &now);
      if (now.sa_handler != actions_[signal].sa_handler) sigaction(signal, &actions_[signal], nullptr);
    }
    sigaltstack(&stack_, nullptr);
    pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
  }

 private:
  static constexpr int kSignals = 32;
  std::array<struct sigaction, kSignals> actions_{};
  stack_t stack_{};
  sigset_t mask_{};
};

template <class Item, class List, class... Subject>
std::vector<Item> listed(const List& list, cl_int if_none, Subject... subject) {
  cl_uint count = 0;
  const cl_int status = list.unchecked(subject..., 0, nullptr, &count);
  if (status == if_none) return {};
  list.check(status);
  std::vector<Item> items(count);
  if (count > 0) list(subject..., count, items.data(), nullptr);
  return items;
}

std::vector<cl_device_id>& all_devices() {
  static auto* const devices = new std::vector<cl_device_id>;
  return *devices;
}

}  // namespace

int32_t count_devices() {
  static pid_t started_in = 0;
  if (started_in != 0 && started_in != getpid()) {
    fail(KEEL_UNAVAILABLE,
         "OpenCL was started before this process forked, and does not survive that: spawn it instead");
  }
  const SignalsKept signals;
  const DefaultFloatMode mode;  // The runtime's threads inherit it.
  cl().load();
  started_in = getpid();
  all_devices().clear();
  const auto platforms = listed<cl_platform_id>(cl().clGetPlatformIDs, CL_PLATFORM_NOT_FOUND_KHR);
  if (platforms.empty()) fail(KEEL_UNAVAILABLE, "OpenCL's loader found no platform: install your device's runtime");
  std::string reasons;
  for (cl_platform_id platform : platforms) {
    const keel_status status = guard([&] {
      const auto devices = listed<cl_device_id>(cl().clGetDeviceIDs, CL_DEVICE_NOT_FOUND, platform, CL_DEVICE_TYPE_ALL);
      all_devices().insert(all_devices().end(), devices.begin(), devices.end());
      if (!devices.empty()) return;
      append_item(reasons, format("'{}' has no device", text_info(cl().clGetPlatformInfo, platform, CL_PLATFORM_NAME)));
    });
    if (status == KEEL_OK) continue;
    append_item(reasons, last_error());
    lose_feature("some_platforms", last_error());
  }
  if (all_devices().empty()) fail(KEEL_UNAVAILABLE, "no OpenCL platform is of use: {}", reasons);
  return static_cast<int32_t>(all_devices().size());
}

cl_device_id device_at(int32_t index) { return all_devices().at(index); }

}  // namespace keel::opencl
