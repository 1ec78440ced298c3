// What CANN's libraries have in common: where they are, and what their statuses mean.
#pragma once

#include "drivers/common/vendor_calls.h"
#include "vendor/cann/base.h"

namespace keel::ascend {

// Gives and clears CANN's message for this thread's last failure. It is null until the runtime has loaded.
extern const char* (*recent_message)();

class Library : public VendorCalls {
 public:
  // `files` are separated by ':'. `feature` is what is lost if none of them loads; null if the driver is.
  Library(const char* name, const char* files, const char* feature, uint64_t flags = 0);

  [[nodiscard]] Error translate(int status) const override;
  [[nodiscard]] bool counts_as_failure(int status) const noexcept override;
};

}  // namespace keel::ascend
