// Streams, each with a thread of its own, and events.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <deque>
#include <map>
#include <thread>
#include <utility>
#include <vector>

#include "control.h"
#include "state.h"

namespace cann_double {
namespace {

using Clock = std::chrono::steady_clock;

struct Stream {
  Context context;
  std::deque<std::function<void()>> tasks;
  uint64_t submitted = 0;
  uint64_t finished = 0;
  std::optional<Failure> fault;
  bool persistent = false;  // Its tasks wait for a model to run them, and the double has none.
  bool ending = false;
  std::atomic<bool> aborted{false};
  std::condition_variable has_work;
  std::thread thread;
};

// What one aclrtRecordEvent() captured.
struct Record {
  std::optional<Clock::time_point> reached;
};

struct Event {
  uint32_t flags;
  bool reusable;  // Made by the call with Ex in its name.
  std::shared_ptr<Record> latest;
};

struct Streams {
  std::map<aclrtStream, std::shared_ptr<Stream>> streams;  // A default stream is under its context's handle.
  std::map<aclrtEvent, Event> events;
  std::condition_variable progressed;
  bool held = false;
};

Streams &all() { return the<Streams>(); }

thread_local const Stream *served = nullptr;

void serve(Stream &stream) {
  served = &stream;
  become_stream_thread(stream.context);
  for (Lock lock;;) {
    stream.has_work.wait(lock, [&] { return stream.ending || (!stream.tasks.empty() && !all().held); });
    if (stream.ending) return;
    std::function<void()> task = std::move(stream.tasks.front());
    stream.tasks.pop_front();
    lock.unlock();
    std::optional<Failure> fault;
    try {
      task();
    } catch (const Failure &failure) {
      fault = {failure.status / 1000 == 507 ? failure.status : ACL_ERROR_RT_AICORE_EXCEPTION, failure.message};
    }
    task = nullptr;
    forget_reached();
    lock.lock();
    if (!stream.fault) stream.fault = fault;
    ++stream.finished;
    all().progressed.notify_all();
  }
}

std::shared_ptr<Stream> add_stream(aclrtStream handle, Context context) {
  constexpr size_t kMostStreams = 1984;
  if (all().streams.size() >= kMostStreams) fail(ACL_ERROR_RT_NO_STREAM_RESOURCE, "there are too many streams");
  const auto stream = std::make_shared<Stream>(context);
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  stream->thread = std::thread([own = stream.get()] { serve(*own); });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return all().streams[handle] = stream;
}

std::shared_ptr<Stream> find_stream(aclrtStream handle) {
  const Context context = current_context();
  const Lock lock;
  const auto found = all().streams.find(handle ? handle : context.handle);
  if (found == all().streams.end() && !handle) return add_stream(context.handle, context);
  expect(found != all().streams.end(), ACL_ERROR_RT_PARAM_INVALID, "the stream is not a live one");
  expect(found->second->context.handle == context.handle, ACL_ERROR_RT_STREAM_CONTEXT,
         "the stream is of another context");
  return found->second;
}

void push(Stream &stream, std::function<void()> task) {
  if (stream.persistent) return;
  stream.tasks.push_back(std::move(task));
  ++stream.submitted;
  stream.has_work.notify_one();
}

void await(Lock &lock, int32_t milliseconds, int late, const std::function<bool()> &done) {
  expect(milliseconds == -1 || milliseconds > 0, ACL_ERROR_RT_PARAM_INVALID, "a timeout is -1, or above 0");
  if (milliseconds == -1) return all().progressed.wait(lock, done);
  if (all().progressed.wait_for(lock, std::chrono::milliseconds(milliseconds), done)) return;
  count_live("expired wait", 1);
  fail(late, "");
}

void synchronize(const std::vector<std::shared_ptr<Stream>> &streams, int32_t milliseconds) {
  Lock lock;
  std::map<Stream *, uint64_t> ends;
  for (const auto &stream : streams) ends[stream.get()] = stream->submitted;
  await(lock, milliseconds, ACL_ERROR_RT_STREAM_SYNC_TIMEOUT,
        [&] { return std::ranges::all_of(ends, [](const auto &end) { return end.first->finished >= end.second; }); });
  for (const auto &stream : streams) {
    if (const auto fault = std::exchange(stream->fault, std::nullopt)) fail(fault->status, fault->message);
  }
}

void destroy(aclrtStream handle) {
  Lock lock;
  const std::shared_ptr<Stream> stream = all().streams.extract(handle).mapped();
  all().progressed.wait(lock, [&] { return stream->finished == stream->submitted; });
  stream->ending = true;
  stream->has_work.notify_one();
  lock.unlock();
  stream->thread.join();
  if (handle != stream->context.handle) count_live("stream", -1);
}

std::map<aclrtStream, std::shared_ptr<Stream>> streams_of(aclrtContext context) {
  const Lock lock;
  auto found = all().streams;
  std::erase_if(found, [&](const auto &entry) { return entry.second->context.handle != context; });
  return found;
}

Event &find_event(aclrtEvent handle) {
  expect(all().events.contains(handle), ACL_ERROR_RT_PARAM_INVALID, "the event is not a live one");
  return all().events.at(handle);
}

aclError add_event(aclrtEvent *event, uint32_t flags, bool reusable) {
  constexpr uint32_t kKnown = ACL_EVENT_SYNC | ACL_EVENT_CAPTURE_STREAM_PROGRESS | ACL_EVENT_TIME_LINE;
  expect(flags != 0 && (flags & ~kKnown) == 0, ACL_ERROR_RT_PARAM_INVALID, "the flags are invalid");
  current_context();
  const Lock lock;
  all().events[given(event) = new_handle()] = {flags, reusable, nullptr};
  count_live("event", 1);
  return ACL_SUCCESS;
}

}  // namespace

bool stream_is_aborted() { return served && served->aborted; }

void check_stream(aclrtStream stream) { find_stream(stream); }

void enqueue(aclrtStream stream, std::function<void()> task) {
  const std::shared_ptr<Stream> found = find_stream(stream);
  const Lock lock;
  push(*found, [run = std::move(task)] {
    const struct Scope {
      ~Scope() { leave(); }
    } scope;
    enter("task");
    run();
  });
}

void destroy_streams_of(aclrtContext context) {
  for (const auto &[handle, stream] : streams_of(context)) destroy(handle);
}

aclError aclrtCreateStreamWithConfig(aclrtStream *stream, uint32_t priority, uint32_t flags) {
  expect(stream && priority <= 7, ACL_ERROR_INVALID_PARAM, "the pointer is NULL, or the priority is above 7");
  const Context context = current_context();
  const Lock lock;
  aclrtStream handle = new_handle();
  add_stream(handle, context)->persistent = (flags & ACL_STREAM_PERSISTENT) != 0;
  *stream = handle;
  count_live("stream", 1);
  return ACL_SUCCESS;
}

aclError aclrtCreateStream(aclrtStream *stream) { return aclrtCreateStreamWithConfig(stream, 0, 0); }

aclError aclrtCtxGetCurrentDefaultStream(aclrtStream *stream) {
  given(stream) = find_stream(nullptr)->context.handle;
  return ACL_SUCCESS;
}

aclError aclrtDestroyStream(aclrtStream stream) {
  expect(stream != nullptr, ACL_ERROR_INVALID_PARAM, "the stream is NULL");
  find_stream(stream);
  destroy(stream);
  return ACL_SUCCESS;
}

aclError aclrtStreamAbort(aclrtStream stream) {
  const std::shared_ptr<Stream> found = find_stream(stream);
  std::deque<std::function<void()>> dropped;
  Lock lock;
  dropped.swap(found->tasks);
  found->finished += dropped.size();
  found->aborted = true;
  all().progressed.notify_all();
  all().progressed.wait(lock, [&] { return found->finished == found->submitted; });
  found->aborted = false;
  found->fault = {ACL_ERROR_RT_STREAM_ABORT, "the stream was aborted"};
  return ACL_SUCCESS;
}

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus *status) {
  const std::shared_ptr<Stream> found = find_stream(stream);
  const Lock lock;
  given(status) = found->finished == found->submitted ? ACL_STREAM_STATUS_COMPLETE : ACL_STREAM_STATUS_NOT_READY;
  return ACL_SUCCESS;
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t milliseconds) {
  synchronize({find_stream(stream)}, milliseconds);
  return ACL_SUCCESS;
}

aclError aclrtSynchronizeStream(aclrtStream stream) { return aclrtSynchronizeStreamWithTimeout(stream, -1); }

aclError aclrtSynchronizeDeviceWithTimeout(int32_t milliseconds) {
  std::vector<std::shared_ptr<Stream>> streams;
  for (const auto &[handle, stream] : streams_of(current_context().handle)) streams.push_back(stream);
  synchronize(streams, milliseconds);
  return ACL_SUCCESS;
}

aclError aclrtSynchronizeDevice() { return aclrtSynchronizeDeviceWithTimeout(-1); }

aclError aclrtLaunchHostFunc(aclrtStream stream, aclrtHostFunc function, void *argument) {
  expect(function != nullptr, ACL_ERROR_INVALID_PARAM, "the function is NULL");
  enqueue(stream, [=] { function(argument); });
  return ACL_SUCCESS;
}

aclError aclrtCreateEvent(aclrtEvent *event) { return add_event(event, ACL_EVENT_SYNC | ACL_EVENT_TIME_LINE, false); }
aclError aclrtCreateEventWithFlag(aclrtEvent *event, uint32_t flags) { return add_event(event, flags, false); }
aclError aclrtCreateEventExWithFlag(aclrtEvent *event, uint32_t flags) { return add_event(event, flags, true); }

aclError aclrtDestroyEvent(aclrtEvent event) {
  const Lock lock;
  find_event(event);
  all().events.erase(event);
  count_live("event", -1);
  return ACL_SUCCESS;
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  const std::shared_ptr<Stream> found = find_stream(stream);
  const Lock lock;
  push(*found, [record = find_event(event).latest = std::make_shared<Record>()] {
    const Lock inner;
    record->reached = Clock::now();
  });
  return ACL_SUCCESS;
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream) {
  find_stream(stream);
  const Lock lock;
  expect(!find_event(event).reusable, ACL_ERROR_RT_PARAM_INVALID, "such an event cannot be reset");
  find_event(event).latest = nullptr;
  return ACL_SUCCESS;
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  const std::shared_ptr<Stream> found = find_stream(stream);
  const Lock lock;
  expect((find_event(event).flags & ACL_EVENT_SYNC) != 0, ACL_ERROR_RT_PARAM_INVALID,
         "no stream may wait for such an event");
  push(*found, [record = find_event(event).latest] {
    Lock inner;
    all().progressed.wait(inner, [&] { return !record || record->reached || stream_is_aborted(); });
  });
  return ACL_SUCCESS;
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus *status) {
  const Lock lock;
  const Event &found = find_event(event);
  const bool complete = found.latest ? found.latest->reached.has_value() : found.reusable;
  given(status) = complete ? ACL_EVENT_RECORDED_STATUS_COMPLETE : ACL_EVENT_RECORDED_STATUS_NOT_READY;
  return ACL_SUCCESS;
}

// As in CANN, it says nothing of a fault.
aclError aclrtSynchronizeEventWithTimeout(aclrtEvent event, int32_t milliseconds) {
  Lock lock;
  await(lock, milliseconds, ACL_ERROR_RT_EVENT_SYNC_TIMEOUT,
        [record = find_event(event).latest] { return !record || record->reached; });
  return ACL_SUCCESS;
}

aclError aclrtSynchronizeEvent(aclrtEvent event) { return aclrtSynchronizeEventWithTimeout(event, -1); }

aclError aclrtEventElapsedTime(float *milliseconds, aclrtEvent start, aclrtEvent end) {
  const Lock lock;
  const auto time_of = [](aclrtEvent handle) {
    const Event &event = find_event(handle);
    if (!(event.flags & ACL_EVENT_TIME_LINE) || !event.latest || !event.latest->reached) {
      reject(ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID, "the event has no time");
    }
    return *event.latest->reached;
  };
  given(milliseconds) = std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count();
  return ACL_SUCCESS;
}

}  // namespace cann_double

void cann_double_hold(int on) {
  const cann_double::Lock lock;
  cann_double::all().held = on != 0;
  for (const auto &[handle, stream] : cann_double::all().streams) stream->has_work.notify_one();
}
