// What every call goes through, how tests steer that, and NVTX.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "state.h"

namespace cuda_double {
namespace {

struct CallRecord {
  int64_t count = 0;
  int status = 0, skip = 0, times = 0;
};

struct Controls {
  Controls() {
    const char *rest = getenv("CUDA_DOUBLE_FAIL");
    for (; rest && *rest; rest = strchr(rest + 1, ',')) {
      char name[64];
      CallRecord record{.times = -1};
      // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): a test wrote it.
      if (sscanf(rest + (*rest == ','), "%63[^:]:%d:%d:%d", name, &record.status, &record.skip, &record.times) >= 2)
        calls[name] = record;
    }
  }
  std::map<std::string, CallRecord> calls;
  int64_t rejections = 0;
  std::string last_rejection, last_mark;
};

// Never destroyed, since the streams' thread outlives main().
Controls &controls() {
  static auto &the = *new Controls;
  return the;
}

const char *copy_for_thread(const std::string &text) {
  thread_local char copy[1024];
  const std::lock_guard lock(state().mutex);
  snprintf(copy, sizeof copy, "%s", text.c_str());
  return copy;
}

thread_local int range_depth = 0;

}  // namespace

State &state() {
  static auto &the = *new State;
  return the;
}

int64_t setting(const char *name, int64_t otherwise) {
  const char *text = getenv(name);
  return text && *text ? strtoll(text, nullptr, 0) : otherwise;
}

int injected_status(const char *name) {
  CallRecord &record = controls().calls[name];
  ++record.count;
  if (record.times == 0) return 0;
  if (record.skip > 0) return --record.skip, 0;
  if (record.times > 0) --record.times;
  return record.status;
}

void note_rejection(const char *name, const Failure &failure) {
  if (failure.why.empty()) return;
  ++controls().rejections;
  controls().last_rejection = std::string(name) + ": " + failure.why;
  fprintf(stderr, "CUDA double: error %d in %s\n", failure.status, controls().last_rejection.c_str());
  if (setting("CUDA_DOUBLE_ABORT", 0)) abort();
}

int call(const char *name, Needs needs, const std::function<void()> &body) {
  const std::lock_guard lock(state().mutex);
  if (const int status = injected_status(name)) return status;
  try {
    if (needs >= Needs::init)
      require(state().initialised_by == getpid(), CUDA_ERROR_NOT_INITIALIZED, "this process has not called cuInit()");
    if (needs == Needs::context && current().lost) return current().lost;
    body();
    return needs >= Needs::cleanup && current_or_null() ? current_or_null()->lost : 0;
  } catch (const Failure &failure) {
    note_rejection(name, failure);
    return failure.status;
  }
}

}  // namespace cuda_double

using namespace cuda_double;

void cuda_double_fail(const char *name, int status, int skip, int times) {
  const std::lock_guard lock(state().mutex);
  CallRecord &record = controls().calls[name];
  record = {record.count, status, skip, times};
}

int64_t cuda_double_calls(const char *name) {
  const std::lock_guard lock(state().mutex);
  return controls().calls[name].count;
}

void cuda_double_lose(int device, int status) {
  call(__func__, Needs::init, [&] { context_of(device).lost = status; });
  state().changed.notify_all();
}

int64_t cuda_double_rejections() {
  const std::lock_guard lock(state().mutex);
  return controls().rejections;
}

const char *cuda_double_last_rejection() { return copy_for_thread(controls().last_rejection); }
const char *cuda_double_last_mark() { return copy_for_thread(controls().last_mark); }

int64_t cuda_double_live(const char *kind) {
  const std::lock_guard lock(state().mutex);
  const std::string_view wanted = kind;
  int64_t count = wanted == "range" ? state().ranges : 0;
  for (const Context &context : state().contexts) count += wanted == "context" ? context.references : 0;
  for (const auto &[handle, object] : state().objects) count += wanted == object->kind;
  for (const auto &[start, allocation] : state().allocations) count += wanted == allocation->kind;
  return count;
}

void nvtxMarkA(const char *text) {
  call(__func__, Needs::nothing, [&] { controls().last_mark = text; });
}

int nvtxRangePushA(const char *text) {
  call(__func__, Needs::nothing, [&] {
    controls().last_mark = text;
    ++state().ranges;
  });
  return range_depth++;
}

int nvtxRangePop() {
  const int status = call(__func__, Needs::nothing, [&] {
    require(range_depth > 0, -1, "this thread has no range open");
    --state().ranges;
  });
  return status == 0 ? --range_depth : -1;
}
