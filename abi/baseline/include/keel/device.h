/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_DEVICE_H
#define KEEL_DEVICE_H
#include <keel/attr.h>
KEEL_BEGIN_DECLS
KEEL_API keel_status keel_driver_list(keel_facts **out_facts) KEEL_NOEXCEPT;
KEEL_API keel_status keel_device_open(const char *name, const keel_attr *options, size_t option_count,
                                      keel_device **out_device) KEEL_NOEXCEPT;
KEEL_API keel_status keel_device_configure(keel_device *device, const keel_attr *options,
                                           size_t option_count) KEEL_NOEXCEPT;
KEEL_API keel_status keel_device_facts(keel_device *device, keel_facts **out_facts) KEEL_NOEXCEPT;
KEEL_API keel_status keel_device_can_access_peer(keel_device *device, keel_device *peer,
                                                 int32_t *out_can) KEEL_NOEXCEPT;
KEEL_API keel_status keel_device_enable_peer(keel_device *device, keel_device *peer) KEEL_NOEXCEPT;
typedef int32_t (*keel_interrupt_fn)(void *user);
KEEL_API keel_status keel_device_set_interrupt(keel_device *device, keel_interrupt_fn function, keel_release_fn release,
                                               void *user) KEEL_NOEXCEPT;
KEEL_API keel_status keel_device_synchronize(keel_device *device, int64_t timeout_ns) KEEL_NOEXCEPT;
KEEL_API keel_status keel_device_close(keel_device *device, int64_t timeout_ns) KEEL_NOEXCEPT;
KEEL_API keel_status keel_device_retain(keel_device *device) KEEL_NOEXCEPT;
KEEL_API keel_status keel_device_release(keel_device *device) KEEL_NOEXCEPT;
KEEL_END_DECLS
#endif
