// The inside of the test double for CANN, which its libraries share. It lives in libruntime.so.
//
// A library defines each call of a list from vendor/cann in this namespace, under its own name, between
// LIST(DOUBLE_DECLARE) and LIST(DOUBLE_EXPORT). The export counts the call, fails it on demand, turns an exception into
// a status and a message, and is absent if CANN_DOUBLE_OMIT names it.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <functional>
#include <string>
#include <type_traits>

#include "vendor/cann/runtime.h"

#pragma GCC visibility push(default)
namespace cann_double {

struct Failure {
  int status;
  std::string message;
};

// For a caller's mistake. It is counted, and with CANN_DOUBLE_ABORT=1 it ends the process, so none can go unseen.
[[noreturn]] void reject(int status, const std::string &message);
inline void expect(bool condition, int status, const char *message) {
  if (!condition) reject(status, message);
}
// For what may happen to a correct caller, such as a lack of memory or support.
[[noreturn]] void fail(int status, const std::string &message);

// The device of this thread's context. Rejects a thread that has none.
int32_t current_device();

// Rejects a stream that is dead, or not of this thread's context. Null is the context's default stream.
void check_stream(aclrtStream stream);
// Checks likewise, and has the stream's own thread run `task` after all that came before. A Failure from the task is a
// fault, which only synchronizing the stream or device reports. Later tasks still run.
void enqueue(aclrtStream stream, std::function<void()> task);

// The host cannot read or write at a device address: this gives the bytes behind one. It rejects a range that is not
// within one live allocation that the current device may use. Call it inside a task, which is on its stream's device,
// so that memory freed too early is a fault. The result lasts until that task or call ends.
std::byte *reach(const void *address, size_t bytes);

// Two of the chips before Atlas A2.
inline bool is_early_chip() {
  const char *const name = std::getenv("CANN_DOUBLE_SOC");
  return name && (std::string(name) == "Ascend910B" || std::string(name) == "Ascend310P3");
}
bool is_device_address(const void *address);

// Counts objects of a kind, such as "aclTensor", for cann_double_live().
void count_live(const char *kind, int change);

// The rest serves DOUBLE_EXPORT.
bool is_omitted(const char *name);
void enter(const char *name);
void leave() noexcept;
int report(const char *name, const Failure &failure);

template <auto Function, const char *Name>
struct Entry;

template <class Result, class... Parameters, Result (*Function)(Parameters...), const char *Name>
struct __attribute__((visibility("hidden"))) Entry<Function, Name> {
  static Result call(Parameters... arguments) {
    const struct Scope {
      ~Scope() { leave(); }
    } scope;
    try {
      enter(Name);
      return Function(arguments...);
    } catch (const Failure &failure) {
      [[maybe_unused]] const int status = report(Name, failure);
      if constexpr (std::is_same_v<Result, int>) {
        return status;
      } else {
        return Result();
      }
    }
  }
};

}  // namespace cann_double
#pragma GCC visibility pop

// NOLINTBEGIN(bugprone-macro-parentheses): these are declarators.
#define DOUBLE_DECLARE(Result, name, parameters, need) \
  namespace cann_double {                              \
  Result name parameters;                              \
  }

// The dynamic linker asks an indirect function for its address, and null makes dlsym() find nothing. It may ask before
// the sanitizers are ready.
#define DOUBLE_EXPORT(Result, name, parameters, need)                                                              \
  static constexpr char double_name_##name[] = #name;                                                              \
  extern "C" {                                                                                                     \
  __attribute__((used,                                                                                             \
                 no_sanitize("address", "thread", "undefined"))) static Result(*double_find_##name()) parameters { \
    if (cann_double::is_omitted(double_name_##name)) return nullptr;                                               \
    return cann_double::Entry<static_cast<Result(*) parameters>(cann_double::name), double_name_##name>::call;     \
  }                                                                                                                \
  __attribute__((visibility("default"), ifunc("double_find_" #name))) Result name parameters;                      \
  }
// NOLINTEND(bugprone-macro-parentheses)
