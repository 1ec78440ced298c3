// What every C entry point uses to check and translate its arguments. Each check names the argument.
#pragma once

#include <keel/keel.h>

#include <functional>
#include <span>
#include <string_view>

#include "base/attrs.h"
#include "base/error.h"
#include "base/object.h"
#include "base/time.h"

namespace keel {

// The linker defines these.
[[gnu::visibility("hidden")]] extern const char library_start[] __asm__("__ehdr_start");
[[gnu::visibility("hidden")]] extern const char library_end[] __asm__("_end");

// A process may hold several copies of Keel, of any versions. An object starts with the address of its virtual table,
// which lies in the copy that made it.
inline const void* virtual_table_of(const void* handle) noexcept { return *static_cast<const void* const*>(handle); }

inline bool is_own(const Object* object, Kind kind) noexcept {
  if (!object || object->kind() != kind) return false;
  const void* table = virtual_table_of(object);
  return std::less<const void*>()(library_start, table) && std::less<const void*>()(table, library_end);
}

[[noreturn]] void refuse_handle(const void* handle, Kind expected, const char* argument);

template <class T>
T& from_handle(void* handle, const char* argument) {
  auto* object = static_cast<Object*>(handle);
  if (!is_own(object, T::kKind) || object->inherited()) refuse_handle(handle, T::kKind, argument);
  return static_cast<T&>(*object);
}

template <class Handle, class T>
Handle* to_handle(Ref<T> object) noexcept {
  return reinterpret_cast<Handle*>(static_cast<Object*>(object.leak()));
}

keel_status retain_handle(void* handle, Kind kind, const char* argument) noexcept;
keel_status release_handle(void* handle, Kind kind, const char* argument) noexcept;

template <class T>
T& required(T* pointer, const char* argument) {
  if (!pointer) refuse("{}: expected a pointer, got NULL", argument);
  return *pointer;
}

// A handle result, which is NULL until the call succeeds.
template <class Handle>
Handle*& cleared(Handle** out, const char* argument) {
  return required(out, argument) = nullptr;
}

inline std::string_view text(const char* pointer, const char* argument) { return &required(pointer, argument); }

// The count is checked before anything is read.
template <class T>
std::span<T> items(T* first, size_t count, const char* argument, const char* count_argument, size_t most,
                   keel_status too_many = KEEL_LIMIT_EXCEEDED) {
  if (count > most) fail(too_many, "{}: expected at most {} for {}, got {}", count_argument, most, argument, count);
  if (count > 0 && !first) refuse("{}: expected {} entries, got NULL", argument, count);
  return {first, count};
}

inline std::span<const int64_t> per_axis(const int64_t* first, size_t rank, const char* argument) {
  return items(first, rank, argument, "rank", KEEL_MAX_RANK);
}

std::span<const keel_attr> named_values(const keel_attr* first, size_t count, const char* argument,
                                        const char* count_argument);
inline std::span<const keel_attr> options_of(const keel_attr* first, size_t count) {
  return named_values(first, count, "options", "option_count");
}

Deadline deadline_of(int64_t timeout_ns);

// Runs a wait, which gives false if its time ran out. Polling is common, so that is not an exception.
template <class Wait>
keel_status guard_wait(const char* unfinished, Wait&& wait) noexcept {
  bool done = false;
  const keel_status status = guard([&] { done = std::forward<Wait>(wait)(); });
  return status != KEEL_OK || done ? status : set_last_error(KEEL_TIMEOUT, unfinished);
}

}  // namespace keel
