// Inside Keel a failure is an exception. At a C boundary, `guard` makes it a status and this thread's message.
#pragma once

#include <keel/base.h>

#include <stdexcept>
#include <string>
#include <utility>

#include "base/text.h"

namespace keel {

// Copying one never throws, so it can be passed around under a lock.
class Error : public std::runtime_error {
 public:
  Error(keel_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  Error(keel_status status, const std::runtime_error& message) noexcept
      : std::runtime_error(message), status_(status) {}
  [[nodiscard]] keel_status status() const noexcept { return status_; }

 private:
  keel_status status_;
};

[[noreturn]] void throw_error(keel_status status, fmt::string_view pattern, fmt::format_args args);

template <class... Args>
[[noreturn, gnu::cold]] void fail(keel_status status, fmt::format_string<Args...> pattern, Args&&... args) {
  throw_error(status, pattern, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn, gnu::cold]] void refuse(fmt::format_string<Args...> pattern, Args&&... args) {
  throw_error(KEEL_INVALID_ARGUMENT, pattern, fmt::make_format_args(args...));
}

const char* status_name(keel_status status) noexcept;
const char* last_error() noexcept;
keel_status set_last_error(keel_status status, const char* message) noexcept;

// These two are for catch blocks. The first allocates nothing; the second has no text if memory is short.
keel_status report_exception() noexcept;
Error current_error() noexcept;

template <class Body>
keel_status guard(Body&& body) noexcept {
  try {
    std::forward<Body>(body)();
    return KEEL_OK;
  } catch (...) {
    return report_exception();
  }
}

// Runs `body`, and puts the result of `where()` before the message of any Error.
template <class Where, class Body>
decltype(auto) explain(Where&& where, Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (const Error& error) {
    fail(error.status(), "{}: {}", std::forward<Where>(where)(), error.what());
  }
}

}  // namespace keel
