// HCCL's raw library, and what listeners and connections have in common.
#pragma once

#include <memory>
#include <span>

#include "address.h"
#include "drivers/ascend/library.h"
#include "vendor/cann/hccl_raw.h"

namespace keel::ascend {

struct RawLibrary : Library {
  RawLibrary() : Library("hccd", "libhccd.so", nullptr) {}
  CANN_HCCL_RAW_CALLS(KEEL_VENDOR_CALL)
};

RawLibrary& raw();

// The address of the port through which to reach `peer`: the option `local_address`, or else the route's.
HcclAddr local_address(const HcclAddr& peer, std::span<const keel_attr> options);

// Owns one of HCCL's handles.
class Endpoint {
 public:
  // Opens one, unless it is given.
  explicit Endpoint(HcclConn given = nullptr);
  virtual ~Endpoint();
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;

  // In place of `delete`.
  virtual void retire() noexcept { delete this; }

  // HCCL has nothing to sleep on, so this is how long until it should be asked again.
  [[nodiscard]] virtual int64_t pause_ns() const noexcept { return kLongestPauseNs; }

 protected:
  static constexpr int64_t kLongestPauseNs = 2'000'000;

  // False if it is to be tried again.
  bool bind(HcclAddr address);
  void close(bool at_once) noexcept;

  HcclConn native_;
};

class Listener final : public Endpoint {
 public:
  // Port 0 is any free one.
  static std::unique_ptr<Listener> open(HcclAddr address);

  [[nodiscard]] const std::string& address() const noexcept { return address_; }
  // Null if no caller is ready.
  HcclConn accept();

 private:
  bool listen(const HcclAddr& address);

  std::string address_;
};

// HCCL registers memory for the whole process, and by its address alone, so links share registrations.
[[nodiscard]] bool register_memory(void* address, int64_t bytes);
void unregister_memory(void* address) noexcept;

}  // namespace keel::ascend
