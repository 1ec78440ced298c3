// The memory that is registered with one link. The link's lock guards it.
#pragma once

#include <map>

#include "comm/request.h"

namespace keel::comm {

struct Region {
  int64_t bytes;
  void* native = nullptr;
  int64_t users = 1;  // Its handle, and unfinished requests.
  bool registered = true;
};

class Regions {
 public:
  [[nodiscard]] int64_t count() const noexcept { return std::ssize(by_address_); }

  Region& add(const keel_transport& table, void* connection, std::byte* address, int64_t bytes);
  void unregister(Region& region) noexcept;

  // Points the request's spans at the regions that hold them, until `release`.
  void use(Request& request) {
    if (!by_address_.empty()) find_for(request);
  }
  void release(Request& request) noexcept;

  [[nodiscard]] bool has_unused() const noexcept { return has_unused_; }
  // `connection` is null once it has been destroyed, and its regions with it.
  void destroy_unused(const keel_transport& table, void* connection) noexcept;

 private:
  void find_for(Request& request);

  std::multimap<std::byte*, Region> by_address_;
  bool has_unused_ = false;
};

}  // namespace keel::comm
