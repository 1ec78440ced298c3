#include "api/facade.h"
#include "base/log.h"
#include "profile/recorder.h"
#include "sched/context.h"

using namespace keel;

keel_status keel_driver_list(keel_facts** out_facts) noexcept {
  return guard([&] {
    keel_facts*& result = cleared(out_facts, "out_facts");
    result = to_handle<keel_facts>(describe_drivers());
  });
}

keel_status keel_device_open(const char* name, const keel_attr* options, size_t option_count,
                             keel_device** out_device) noexcept {
  return guard([&] {
    keel_device*& result = cleared(out_device, "out_device");
    check_log_setting();
    check_trace_settings();
    const ContextOptions parsed = ContextOptions::parse(options_of(options, option_count));
    result = to_handle<keel_device>(make<Context>(text(name, "name"), parsed));
  });
}

keel_status keel_device_configure(keel_device* device, const keel_attr* options, size_t option_count) noexcept {
  return guard([&] {
    auto& context = from_handle<Context>(device, "device");
    context.configure(ContextOptions::parse_change(options_of(options, option_count)));
  });
}

keel_status keel_device_facts(keel_device* device, keel_facts** out_facts) noexcept {
  return guard([&] {
    keel_facts*& result = cleared(out_facts, "out_facts");
    result = to_handle<keel_facts>(from_handle<Context>(device, "device").describe());
  });
}

keel_status keel_device_can_access_peer(keel_device* device, keel_device* peer, int32_t* out_can) noexcept {
  return guard([&] {
    const Processor& processor = from_handle<Context>(device, "device").processor();
    const Processor& other = from_handle<Context>(peer, "peer").processor();
    int32_t& result = required(out_can, "out_can");
    result = processor.can_access(other) ? 1 : 0;
  });
}

keel_status keel_device_enable_peer(keel_device* device, keel_device* peer) noexcept {
  return guard([&] {
    const auto& context = from_handle<Context>(device, "device");
    const Processor& other = from_handle<Context>(peer, "peer").processor();
    context.check_open();
    context.processor().enable_access(other);
  });
}

keel_status keel_device_set_interrupt(keel_device* device, keel_interrupt_fn function, keel_release_fn release,
                                      void* user) noexcept {
  return guard([&] { from_handle<Context>(device, "device").interrupt().set(function, release, user); });
}

keel_status keel_device_synchronize(keel_device* device, int64_t timeout_ns) noexcept {
  return guard_wait("the device still had work when the wait ended", [&] {
    const auto& context = from_handle<Context>(device, "device");
    return context.engine().synchronize(context, deadline_of(timeout_ns));
  });
}

keel_status keel_device_close(keel_device* device, int64_t timeout_ns) noexcept {
  return guard_wait("the device's work had not stopped when the wait ended",
                    [&] { return from_handle<Context>(device, "device").close(deadline_of(timeout_ns)); });
}

keel_status keel_device_retain(keel_device* device) noexcept { return retain_handle(device, Kind::device, "device"); }

keel_status keel_device_release(keel_device* device) noexcept { return release_handle(device, Kind::device, "device"); }
