#include "base/error.h"

#include <cstring>
#include <new>
#include <system_error>

#include "base/fixed_text.h"
#include "base/last_status.h"

namespace keel {
namespace {

// Plain bytes: a thread-local destructor could outlive the library.
thread_local char message_of_thread[2048];
thread_local keel_status status_of_thread;

}  // namespace

void throw_error(keel_status status, fmt::string_view pattern, fmt::format_args args) {
  throw Error(status, format_packed(pattern, args));
}

const char* status_name(keel_status status) noexcept {
#define KEEL_NAME(code) \
  case code:            \
    return #code
  switch (status) {
    KEEL_NAME(KEEL_OK);
    KEEL_NAME(KEEL_INVALID_ARGUMENT);
    KEEL_NAME(KEEL_NOT_FOUND);
    KEEL_NAME(KEEL_UNSUPPORTED);
    KEEL_NAME(KEEL_OUT_OF_MEMORY);
    KEEL_NAME(KEEL_OUT_OF_RANGE);
    KEEL_NAME(KEEL_LIMIT_EXCEEDED);
    KEEL_NAME(KEEL_TIMEOUT);
    KEEL_NAME(KEEL_WOULD_BLOCK);
    KEEL_NAME(KEEL_CANCELLED);
    KEEL_NAME(KEEL_CLOSED);
    KEEL_NAME(KEEL_INVALID_STATE);
    KEEL_NAME(KEEL_UNAVAILABLE);
    KEEL_NAME(KEEL_DEVICE_ERROR);
    KEEL_NAME(KEEL_IO_ERROR);
    KEEL_NAME(KEEL_INTERNAL);
    KEEL_NAME(KEEL_PERMISSION_DENIED);
    KEEL_NAME(KEEL_PEER_CLOSED);
    KEEL_NAME(KEEL_PEER_LOST);
    KEEL_NAME(KEEL_PROTOCOL_ERROR);
    KEEL_NAME(KEEL_TOO_SMALL);
    default:
      return "KEEL_UNKNOWN_STATUS";
  }
#undef KEEL_NAME
}

const char* last_error() noexcept { return message_of_thread; }

keel_status last_status() noexcept { return status_of_thread; }

void forget_last_status() noexcept { status_of_thread = KEEL_OK; }

keel_status set_last_error(keel_status status, const char* message) noexcept {
  if (message == nullptr || *message == '\0') message = status_name(status);
  const size_t length = shortened(message, sizeof message_of_thread - 1).size();
  std::memmove(message_of_thread, message, length);
  message_of_thread[length] = '\0';
  status_of_thread = status;
  return status;
}

keel_status report_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return set_last_error(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return set_last_error(KEEL_OUT_OF_MEMORY, "the host is out of memory");
  } catch (const std::system_error& error) {
    const bool exhausted = error.code() == std::errc::resource_unavailable_try_again;
    return set_last_error(exhausted ? KEEL_OUT_OF_MEMORY : KEEL_INTERNAL, error.what());
  } catch (const std::exception& error) {
    return set_last_error(KEEL_INTERNAL, error.what());
  } catch (...) {
    return set_last_error(KEEL_INTERNAL, "an unknown exception was thrown");
  }
}

Error current_error() noexcept {
  const keel_status status = report_exception();
  try {
    return {status, last_error()};
  } catch (const std::bad_alloc&) {
    return {status, std::string()};  // The empty string takes no memory.
  }
}

}  // namespace keel
