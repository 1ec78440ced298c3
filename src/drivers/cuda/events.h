// A device's events, which are used again and again.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "drivers/cuda/driver.h"

namespace keel::cuda {

class Events {
 public:
  struct Return {
    void operator()(CUevent event) const noexcept;
    Events* events;
    bool timed;
  };
  using Loan = std::unique_ptr<std::remove_pointer_t<CUevent>, Return>;

  // One that is not timed is quicker to record.
  [[nodiscard]] Loan lend(bool timed);
  // Destroys those that are not on loan.
  void empty() noexcept;

 private:
  std::vector<CUevent>& idle(bool timed) noexcept { return timed ? idle_timed_ : idle_; }

  std::mutex mutex_;
  std::vector<CUevent> idle_;
  std::vector<CUevent> idle_timed_;
};

}  // namespace keel::cuda
