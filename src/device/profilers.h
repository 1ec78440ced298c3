// The profilers of the open devices, which get marks and follow traces, and those who follow the devices themselves.
#pragma once

#include <keel/driver_profiler.h>
#include <keel/profile.h>
#include <keel/subscription.h>

#include "device/device.h"

namespace keel {

Ref<Facts> profiler_features(const Processor& processor);

void add_profiler(const Processor& processor);
void remove_profiler(const Processor& processor) noexcept;
// On this thread, as a KEEL_MARK_...
void mark_for_vendors(int32_t kind, const char* text) noexcept;
void warm_up_profilers();
// Starts or stops them, by whether any trace is recording now.
void follow_traces() noexcept;

class Subscription final : public Object {
 public:
  static constexpr Kind kKind = Kind::subscription;
  Subscription(keel_device_callback_fn callback, void* user);
  ~Subscription() override;

  void tell(const std::string& device, bool opened) const { callback_(user_, device.c_str(), opened ? 1 : 0); }

 private:
  keel_device_callback_fn callback_;
  void* user_;
};

// While it lasts, subscribers know of one open context.
class OpenNotice {
 public:
  explicit OpenNotice(std::string name);
  OpenNotice(const OpenNotice&) = delete;
  OpenNotice& operator=(const OpenNotice&) = delete;
  ~OpenNotice();

  const std::string device;
};

void unload_profilers() noexcept;

}  // namespace keel
