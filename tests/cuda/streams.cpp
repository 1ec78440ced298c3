// Streams, events and graphs. Work starts only when something asks after it, or after a while, so a missing wait shows.
#include <algorithm>
#include <cfenv>
#include <set>
#include <thread>

#include "state.h"

namespace cuda_double {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kDelay = std::chrono::milliseconds(2);
constexpr int kMostUrgent = -5;
constexpr CUstreamCaptureMode kGlobalMode = 0;

// Only a chain, in the order of its nodes. A node's handle is its number, from 1.
struct Graph : Object {
  std::set<uintptr_t> unchained;  // Nodes that should follow the one before, and do not yet.
  std::vector<Task> tasks;
};
struct ReadyGraph : Object {
  std::vector<Task> tasks;
};

struct Queued {
  Task task;
  uint64_t number;
  Clock::time_point due;
};

struct Stream : Object {
  int priority = 0;
  bool legacy = false;
  bool blocking = true;      // It takes turns with the legacy stream.
  std::deque<Queued> queue;  // The first may be running.
  uint64_t finished = 0;     // These two are numbers of tasks.
  uint64_t last = 0;
  bool wanted = false;
  uint32_t first_unfinished = 0;  // If the last task was a kernel.

  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  CUstreamCaptureMode capture_mode = kGlobalMode;
  std::thread::id capturer;
  std::vector<Task> captured;
};

struct Event : Object {
  bool timed = true;
  bool captured = false;
  std::shared_ptr<Stream> stream;  // These three are of the last record.
  uint64_t number = 0;
  std::shared_ptr<Clock::time_point> time;
};

struct Streams {
  std::vector<std::shared_ptr<Stream>> busy, capturing;
  std::map<std::pair<Context *, std::thread::id>, std::shared_ptr<Stream>> defaults;
  uint64_t tasks = 0;
  bool has_thread = false, held = false, at_work = false;
  Running running{};
};

Streams &streams() {
  static auto &the = *new Streams;
  return the;
}

thread_local CUstreamCaptureMode thread_mode = kGlobalMode;

std::shared_ptr<Stream> stream_of(CUstream handle) {
  const auto number = reinterpret_cast<uintptr_t>(handle);
  if (number > CU_STREAM_PER_THREAD) return find<Stream>(handle);
  const bool legacy = number != CU_STREAM_PER_THREAD;
  auto &stream = streams().defaults[{&current(), legacy ? std::thread::id() : std::this_thread::get_id()}];
  if (!stream || stream->was_reset()) stream = make_object<Stream>("default stream", &current());
  stream->legacy = legacy;
  return stream;
}

bool must_follow(const Stream &stream, const Stream &other) {
  return stream.context == other.context && stream.blocking && other.blocking && stream.legacy != other.legacy &&
         other.queue.front().number < stream.queue.front().number;
}

// The most urgent stream that may start, and of those the one whose work came last.
std::shared_ptr<Stream> next_stream() {
  std::shared_ptr<Stream> best;
  const auto rank = [](const Stream &stream) { return std::pair(-stream.priority, stream.queue.front().number); };
  for (const auto &stream : streams().busy) {
    if (!stream->wanted && Clock::now() < stream->queue.front().due) continue;
    if (std::ranges::any_of(streams().busy, [&](const auto &other) { return must_follow(*stream, *other); })) continue;
    if (!best || rank(*stream) > rank(*best)) best = stream;
  }
  return streams().held ? nullptr : best;
}

void run_task(Stream &stream, const Task &task) {
  Context &context = *stream.context;
  Running &now = streams().running;
  if (context.lost || stream.was_reset()) return;
  if (task.is_kernel) {
    context.lost = injected_status("kernel");
    if (context.lost) return;
    ++now.kernel;
    if (!task.starts_early || stream.first_unfinished == 0) stream.first_unfinished = now.kernel;
  } else {
    stream.first_unfinished = 0;
  }
  now = {&context, now.kernel, stream.first_unfinished, task.starts_early};
  Failure failure{};
  streams().at_work = true;
  state().mutex.unlock();
  try {
    task.run();
  } catch (const Failure &caught) {
    failure = caught;
  }
  state().mutex.lock();
  streams().at_work = false;
  if (failure.status != 0) context.lost = failure.status;
  note_rejection(task.is_kernel ? "a kernel" : "a copy", failure);
}

[[noreturn]] void serve_streams() {
  std::fesetenv(FE_DFL_ENV);
  std::unique_lock lock(state().mutex);
  for (;;) {
    const std::shared_ptr<Stream> stream = next_stream();
    if (!stream) {
      close_memory();
      if (streams().busy.empty()) state().changed.wait(lock);
      if (!streams().busy.empty() && !next_stream()) state().changed.wait_for(lock, kDelay);
      continue;
    }
    run_task(*stream, stream->queue.front().task);
    stream->finished = stream->queue.front().number;
    stream->queue.pop_front();
    if (stream->queue.empty()) {
      stream->wanted = false;
      std::erase(streams().busy, stream);
    }
    state().changed.notify_all();
  }
}

void enqueue(const std::shared_ptr<Stream> &stream, Task task) {
  require(stream->capture != CU_STREAM_CAPTURE_STATUS_INVALIDATED, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "");
  if (stream->capture) return stream->captured.push_back(std::move(task));
  if (!std::exchange(streams().has_thread, true)) std::thread(serve_streams).detach();
  if (stream->queue.empty()) {
    streams().busy.push_back(stream);
    state().changed.notify_all();
  }
  stream->queue.push_back({std::move(task), stream->last = ++streams().tasks, Clock::now() + kDelay});
}

bool has_reached(Stream &stream, uint64_t number) {
  require(!stream.context->lost, stream.context->lost, "");
  if (stream.finished >= number) return true;
  if (!std::exchange(stream.wanted, true)) state().changed.notify_all();
  return false;
}

bool has_reached(const Event &event) {
  if (event.captured && event.stream->capture) event.stream->capture = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
  require(!event.captured, kCapturedEvent, "the event was last recorded in a capture");
  return !event.stream || has_reached(*event.stream, event.number);
}

void await_tasks(Stream &stream) {
  const uint64_t number = stream.last;
  while (stream.finished < number && (stream.context->lost || !has_reached(stream, number))) {
    stream.wanted = true;
    state().changed.wait(state().mutex);
  }
  require(!stream.context->lost, stream.context->lost, "");
}

[[noreturn]] void spoil_capture(Stream &stream, const char *why) {
  stream.capture = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
  throw Failure{CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, why};
}

}  // namespace

const Running &running() { return streams().running; }
bool is_capturing(CUstream handle) { return stream_of(handle)->capture != CU_STREAM_CAPTURE_STATUS_NONE; }

void enqueue(CUstream handle, Task task) {
  const auto stream = stream_of(handle);
  require(stream->context == &current(), CUDA_ERROR_INVALID_HANDLE, "the stream is another context's");
  enqueue(stream, std::move(task));
}

void synchronize(CUstream handle) {
  const auto stream = stream_of(handle);
  if (stream->capture) spoil_capture(*stream, "the stream is being captured");
  require_no_capture();
  await_tasks(*stream);
}

void await_pause() {
  state().changed.wait(state().mutex, [] { return !streams().at_work; });
}

void require_no_capture() {
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (const auto &stream : streams().capturing) {
    const bool own = stream->capturer == std::this_thread::get_id();
    if (own ? stream->capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED
            : stream->capture_mode == kGlobalMode && thread_mode == kGlobalMode) {
      spoil_capture(*stream, "this call is not allowed during a capture");
    }
  }
}

}  // namespace cuda_double

using namespace cuda_double;

void cuda_double_hold(int on) {
  const std::lock_guard lock(state().mutex);
  streams().held = on;
  state().changed.notify_all();
}

int cuda_double_enqueue(void *stream, void (*work)(void *), void (*release)(void *), void *argument) {
  const std::shared_ptr<void> kept(argument, release ? release : +[](void *) {});
  return call(__func__, Needs::context, [&] { enqueue(static_cast<CUstream>(stream), {[=] { work(kept.get()); }}); });
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest) {
  return call(__func__, Needs::context, [&] {
    if (least) *least = 0;
    if (greatest) *greatest = kMostUrgent;
  });
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
  return call(__func__, Needs::context, [&] {
    require(flags <= CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE, "there is no such flag");
    const auto made = make_object<Stream>("stream", &current());
    made->blocking = flags == 0;
    made->priority = std::clamp(priority, kMostUrgent, 0);
    publish(stream, made);
  });
}

CUresult cuStreamGetPriority(CUstream stream, int *priority) {
  return call(__func__, Needs::context, [&] { *priority = stream_of(stream)->priority; });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
  return call(__func__, Needs::init, [&] { *context = reinterpret_cast<CUcontext>(stream_of(stream)->context); });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return call(__func__, Needs::init, [&] { synchronize(stream); });
}

CUresult cuCtxSynchronize() {
  return call(__func__, Needs::context, [&] {
    for (const auto &stream : streams().capturing) {
      if (stream->context == &current()) spoil_capture(*stream, "one of the context's streams is being captured");
    }
    for (const auto &stream : std::vector(streams().busy)) {
      if (stream->context == &current()) await_tasks(*stream);
    }
  });
}

CUresult cuStreamDestroy_v2(CUstream stream) {
  return call(__func__, Needs::cleanup, [&] {
    std::erase(streams().capturing, find<Stream>(stream));
    destroy<Stream>(stream);
  });
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  return call(__func__, Needs::context, [&] {
    require(flags < 4, CUDA_ERROR_INVALID_VALUE, "the double has no such flag");
    const auto made = make_object<Event>("event", &current());
    made->timed = (flags & CU_EVENT_DISABLE_TIMING) == 0;
    publish(event, made);
  });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return call(__func__, Needs::context, [&] {
    const auto found = find<Event>(event);
    const auto its_stream = stream_of(stream);
    require(found->context == its_stream->context, CUDA_ERROR_INVALID_HANDLE, "the stream is another context's");
    found->stream = its_stream;
    found->captured = is_capturing(stream);
    if (found->captured) return;
    found->time = std::make_shared<Clock::time_point>();
    enqueue(its_stream, {[time = found->time] { *time = Clock::now(); }});
    found->number = its_stream->last;
  });
}

CUresult cuEventQuery(CUevent event) {
  return call(__func__, Needs::init, [&] {
    require_no_capture();
    require(has_reached(*find<Event>(event)), CUDA_ERROR_NOT_READY, "");
  });
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  return call(__func__, Needs::init, [&] {
    const auto first = find<Event>(start), second = find<Event>(end);
    require(first->timed && second->timed, CUDA_ERROR_INVALID_HANDLE, "an event is not timed");
    require(first->time && second->time, CUDA_ERROR_INVALID_HANDLE, "an event has not been recorded");
    require(first->context == second->context, CUDA_ERROR_INVALID_HANDLE, "the events are of two contexts");
    require(has_reached(*first) && has_reached(*second), CUDA_ERROR_NOT_READY, "");
    *milliseconds = std::chrono::duration<float, std::milli>(*second->time - *first->time).count();
  });
}

CUresult cuEventDestroy_v2(CUevent event) {
  return call(__func__, Needs::cleanup, [&] { destroy<Event>(event); });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  return call(__func__, Needs::context, [&] { *status = stream_of(stream)->capture; });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  return call(__func__, Needs::init, [&] {
    require(*mode >= 0 && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED, CUDA_ERROR_INVALID_VALUE, "there is no such mode");
    std::swap(*mode, thread_mode);
  });
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  return call(__func__, Needs::context, [&] {
    const auto found = stream_of(stream);
    require(!found->legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured");
    require(!found->capture, CUDA_ERROR_ILLEGAL_STATE, "the stream is being captured already");
    found->capture = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    found->capture_mode = mode;
    found->capturer = std::this_thread::get_id();
    streams().capturing.push_back(found);
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  return call(__func__, Needs::init, [&] {
    const auto found = stream_of(stream);
    require(found->capture, CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
    require(found->capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED || found->capturer == std::this_thread::get_id(),
            kCaptureWrongThread, "another thread began the capture");
    std::erase(streams().capturing, found);
    const auto made = make_object<Graph>("graph", found->context);
    made->tasks = std::exchange(found->captured, {});
    const bool whole = std::exchange(found->capture, CU_STREAM_CAPTURE_STATUS_NONE) == CU_STREAM_CAPTURE_STATUS_ACTIVE;
    *graph = nullptr;
    require(!found->context->lost, found->context->lost, "");
    require(whole, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "");
    publish(graph, made);
  });
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
  return call(__func__, Needs::context, [&] {
    require(flags == 0, CUDA_ERROR_INVALID_VALUE, "the flags are not 0");
    publish(graph, make_object<Graph>("graph", &current()));
  });
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode * /*after*/, size_t count,
                                 const CUDA_KERNEL_NODE_PARAMS *kernel) {
  return call(__func__, Needs::context, [&] {
    require(count == 0, CUDA_ERROR_INVALID_VALUE, "the double takes edges only by themselves");
    const auto found = find<Graph>(graph);
    const CUlaunchConfig config{kernel->gridDimX,  kernel->gridDimY,  kernel->gridDimZ,      kernel->blockDimX,
                                kernel->blockDimY, kernel->blockDimZ, kernel->sharedMemBytes};
    found->tasks.push_back(kernel_task(config, kernel->func, kernel->kernelParams, kernel->extra));
    if (found->tasks.size() > 1) found->unchained.insert(found->tasks.size());
    *node = reinterpret_cast<CUgraphNode>(found->tasks.size());
  });
}

CUresult cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                   const CUgraphEdgeData *kinds, size_t count) {
  return call(__func__, Needs::context, [&] {
    const auto found = find<Graph>(graph);
    for (size_t i = 0; i < count; ++i) {
      const auto later = reinterpret_cast<uintptr_t>(to[i]);
      require(reinterpret_cast<uintptr_t>(from[i]) + 1 == later && found->unchained.erase(later),
              CUDA_ERROR_INVALID_VALUE, "the edge is not a new one from a node to the next");
      const CUgraphEdgeData kind = kinds ? kinds[i] : CUgraphEdgeData{};
      const bool early = kind.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
      require(kind.to_port == 0 && kind.from_port == (early ? CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC : 0),
              CUDA_ERROR_INVALID_VALUE, "the edge's ports do not suit its type");
      require(!early || architecture() >= 90, CUDA_ERROR_NOT_SUPPORTED, "kernels overlap only from sm_90 on");
      found->tasks[later - 1].starts_early = early;
    }
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *ready, CUgraph graph, unsigned long long flags) {
  return call(__func__, Needs::context, [&] {
    require(flags < 16, CUDA_ERROR_INVALID_VALUE, "there is no such flag");
    require(find<Graph>(graph)->unchained.empty(), CUDA_ERROR_INVALID_VALUE, "some of its kernels could run at once");
    const auto made = make_object<ReadyGraph>("ready graph", &current());
    made->tasks = find<Graph>(graph)->tasks;
    publish(ready, made);
  });
}

CUresult cuGraphLaunch(CUgraphExec ready, CUstream stream) {
  return call(__func__, Needs::context, [&] {
    const auto graph = find<ReadyGraph>(ready);
    if (is_capturing(stream)) spoil_capture(*stream_of(stream), "a graph's launch cannot be captured");
    // No kernel overlaps with one on the other side of a graph's edge.
    enqueue(stream, {[] {}});
    for (const Task &task : graph->tasks) enqueue(stream, task);
    enqueue(stream, {[] {}});
  });
}

CUresult cuGraphExecDestroy(CUgraphExec ready) {
  return call(__func__, Needs::cleanup, [&] { destroy<ReadyGraph>(ready); });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return call(__func__, Needs::cleanup, [&] { destroy<Graph>(graph); });
}
