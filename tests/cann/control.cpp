// Counting, failing and omitting calls.
#include "control.h"

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <sstream>
#include <utility>

#include "state.h"

namespace cann_double {
namespace {

struct Tally {
  int64_t calls = 0;
  int status = 0;
  int skip = 0;
  int times = 0;
};

// It has its own lock, since calls are rejected under the main one.
struct Ledger {
  Ledger() {
    const char *const wanted = std::getenv("CANN_DOUBLE_FAIL");
    std::istringstream entries(wanted ? wanted : "");
    for (std::string entry; std::getline(entries, entry, ',');) {
      std::istringstream fields(entry);
      std::string field;
      std::getline(fields, field, ':');
      Tally &tally = tallies[field] = {.times = -1};
      for (int *number : {&tally.status, &tally.skip, &tally.times}) {
        if (std::getline(fields, field, ':')) *number = std::stoi(field);
      }
    }
  }

  std::mutex mutex;
  std::map<std::string, Tally> tallies;
  std::map<std::string, int64_t> live;
  int64_t rejections = 0;
  std::string last_rejection;
};

thread_local const char *current_call = "";
thread_local int depth = 0;
thread_local std::string recent_message;

}  // namespace

Lock::Lock() : unique_lock(the<std::mutex>()) {}

void *new_handle() {
  static std::atomic<uintptr_t> last{uintptr_t{0x20} << 48};
  return reinterpret_cast<void *>(last += 64);  // NOLINT(performance-no-int-to-ptr): nothing is behind it.
}

int64_t setting(const char *name, int64_t preset) {
  const char *const text = std::getenv(name);
  return text && *text ? std::stoll(text) : preset;
}

void reject(int status, const std::string &message) {
  auto &ledger = the<Ledger>();
  const std::lock_guard lock(ledger.mutex);
  ++ledger.rejections;
  ledger.last_rejection = std::string(current_call) + ": " + message;
  if (setting("CANN_DOUBLE_ABORT", 0) != 0) {
    std::fprintf(stderr, "the CANN double rejects %s\n", ledger.last_rejection.c_str());
    std::abort();
  }
  fail(status, message);
}

void fail(int status, const std::string &message) {
  throw Failure{status, message};  // NOLINT(bugprone-std-exception-baseclass): only an entry may catch it.
}

void count_live(const char *kind, int change) {
  auto &ledger = the<Ledger>();
  const std::lock_guard lock(ledger.mutex);
  ledger.live[kind] += change;
}

// The dynamic linker may call this before any library is ready, so it uses none.
__attribute__((no_sanitize("address", "thread", "undefined"))) bool is_omitted(const char *name) {
  for (char *const *entry = environ; entry && *entry; ++entry) {
    const char *next = *entry;
    const char *wanted = "CANN_DOUBLE_OMIT=";
    for (; *wanted && *wanted == *next; ++wanted) ++next;
    while (!*wanted && *next) {
      const char *letter = name;
      for (; *letter && *letter == *next; ++letter) ++next;
      if (*next == '*' || (!*letter && (!*next || *next == ','))) return true;
      while (*next && *next++ != ',') continue;
    }
  }
  return false;
}

void enter(const char *name) {
  ++depth;
  current_call = name;
  auto &ledger = the<Ledger>();
  const std::lock_guard lock(ledger.mutex);
  Tally &tally = ledger.tallies[name];
  ++tally.calls;
  if (tally.times == 0) return;
  if (tally.skip > 0) {
    --tally.skip;
    return;
  }
  if (tally.times > 0) --tally.times;
  fail(tally.status, "it was made to fail");
}

void leave() noexcept {
  if (--depth == 0) forget_reached();
}

int report(const char *name, const Failure &failure) {
  if (!failure.message.empty()) recent_message = std::string("EE9999: ") + name + ": " + failure.message + "\n";
  return failure.status;
}

const char *aclGetRecentErrMsg() {
  thread_local std::string given_out;
  given_out = std::exchange(recent_message, {});
  return given_out.empty() ? nullptr : given_out.c_str();
}

}  // namespace cann_double

using cann_double::Ledger;
using cann_double::the;

void cann_double_fail(const char *name, int status, int skip, int times) {
  const std::lock_guard lock(the<Ledger>().mutex);
  auto &tally = the<Ledger>().tallies[name];
  tally = {tally.calls, status, skip, times};
}

int64_t cann_double_calls(const char *name) {
  const std::lock_guard lock(the<Ledger>().mutex);
  return the<Ledger>().tallies[name].calls;
}

int64_t cann_double_rejections() {
  const std::lock_guard lock(the<Ledger>().mutex);
  return the<Ledger>().rejections;
}

const char *cann_double_last_rejection() {
  thread_local std::string given_out;
  const std::lock_guard lock(the<Ledger>().mutex);
  given_out = the<Ledger>().last_rejection;
  return given_out.c_str();
}

int64_t cann_double_live(const char *kind) {
  const std::lock_guard lock(the<Ledger>().mutex);
  return the<Ledger>().live[kind];
}
