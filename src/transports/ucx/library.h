// UCX's transport layer, UCT, reached through Keel's loader.
#pragma once

#include <keel/driver_services.h>
#include <uct/api/uct.h>

#include <type_traits>

#include "base/services.h"

// What moves data is inline in uct.h, and calls through the endpoint's own table.
#define KEEL_UCX_SYMBOLS(X)       \
  X(ucs_async_context_create)     \
  X(ucs_async_context_destroy)    \
  X(ucs_status_string)            \
  X(uct_component_query)          \
  X(uct_config_modify)            \
  X(uct_config_release)           \
  X(uct_ep_connect_to_ep)         \
  X(uct_ep_create)                \
  X(uct_ep_destroy)               \
  X(uct_ep_get_address)           \
  X(uct_iface_close)              \
  X(uct_iface_event_arm)          \
  X(uct_iface_event_fd_get)       \
  X(uct_iface_get_address)        \
  X(uct_iface_get_device_address) \
  X(uct_iface_open)               \
  X(uct_iface_query)              \
  X(uct_iface_set_am_handler)     \
  X(uct_md_close)                 \
  X(uct_md_config_read)           \
  X(uct_md_iface_config_read)     \
  X(uct_md_open)                  \
  X(uct_query_components)         \
  X(uct_release_component_list)   \
  X(uct_worker_create)            \
  X(uct_worker_destroy)

#define KEEL_UCX(name, ...) ::keel::ucx::call(::keel::ucx::Symbol::name, ::keel::ucx::functions.name, __VA_ARGS__)
// Throws unless the call succeeds.
#define KEEL_UCX_CHECKED(name, ...) ::keel::ucx::check(#name, KEEL_UCX(name, __VA_ARGS__))

namespace keel::ucx {

struct Functions {
#define KEEL_AS_POINTER(name) decltype(&::name) name;  // NOLINT(bugprone-macro-parentheses): it is a declarator.
  KEEL_UCX_SYMBOLS(KEEL_AS_POINTER)
#undef KEEL_AS_POINTER
};

enum class Symbol : uint8_t {
#define KEEL_AS_INDEX(name) name,
  KEEL_UCX_SYMBOLS(KEEL_AS_INDEX)
#undef KEEL_AS_INDEX
};

extern Functions functions;
extern uct_component_h tcp_component;

// Sets `functions` and `tcp_component`, or fails with KEEL_UNAVAILABLE.
void load_ucx();

class CountedCall {
 public:
  explicit CountedCall(Symbol symbol) noexcept : symbol_(symbol), started_ns_(services->now_ns()) {}
  ~CountedCall();
  CountedCall(const CountedCall&) = delete;
  CountedCall& operator=(const CountedCall&) = delete;

  bool failed = false;

 private:
  Symbol symbol_;
  int64_t started_ns_;
};

template <class Result, class... Parameters>
Result call(Symbol symbol, Result (*function)(Parameters...), std::type_identity_t<Parameters>... arguments) {
  CountedCall counted(symbol);
  if constexpr (std::is_same_v<Result, ucs_status_t>) {
    const ucs_status_t status = function(arguments...);
    counted.failed = status < UCS_OK && status != UCS_ERR_NO_RESOURCE && status != UCS_ERR_BUSY;  // Those mean "later".
    return status;
  } else {
    return function(arguments...);
  }
}

void check(const char* name, ucs_status_t status);

}  // namespace keel::ucx
