#include "drivers/cuda/stream.h"

#include "drivers/cuda/function.h"

namespace keel::cuda {
namespace {

// A stream that cannot be waited for, as when its owner has destroyed it, may still have work in the context.
void await_stop(CUstream stream) noexcept {
  const BesideCaptures beside;
  const CUresult status = cu().cuStreamSynchronize.unchecked(stream);
  if (status != CUDA_SUCCESS && !is_sticky(status)) cu().cuCtxSynchronize.unchecked();
}

class EventMarker final : public gpu::Marker {
 public:
  EventMarker(Events::Loan event, CUstream stream, Pacer& pacer)
      : event_(std::move(event)), stream_(stream), pacer_(pacer), point_(pacer.work_ns()) {}

  bool wait(Deadline deadline) override {
    const BesideCaptures beside;
    const int64_t since_ns = now_ns();
    CUresult status = CUDA_SUCCESS;
    while ((status = cu().cuEventQuery.unchecked(event_.get())) == CUDA_ERROR_NOT_READY) {
      if (deadline.passed()) return false;
      pacer_.pause(point_, since_ns, deadline);
    }
    pacer_.reach(point_);
    // The work may still be using its memory.
    if (status != CUDA_SUCCESS && !is_sticky(status)) await_stop(stream_);
    cu().cuEventQuery.check(status);
    return true;
  }

  [[nodiscard]] int64_t ns_since(const Marker& earlier) const override {
    float milliseconds = 0;
    const auto* const start = dynamic_cast<const EventMarker*>(&earlier);
    if (start) cu().cuEventElapsedTime(&milliseconds, start->event_.get(), event_.get());
    return static_cast<int64_t>(milliseconds * 1e6);
  }

 private:
  Events::Loan event_;
  CUstream stream_;
  Pacer& pacer_;
  int64_t point_;
};

// In a stream that its owner is capturing, where no event can be recorded and Keel has put nothing.
class ReachedMarker final : public gpu::Marker {
 public:
  bool wait(Deadline /*deadline*/) override { return true; }
  [[nodiscard]] int64_t ns_since(const Marker& /*earlier*/) const override { return 0; }
};

// Launching a graph costs the host about as much as launching two kernels.
bool is_worth_recording(const gpu::Slice& slice) {
  constexpr size_t kFewestSteps = 3;
  return slice.end.step - slice.begin.step >= kFewestSteps;
}

bool has_library_calls(const gpu::Plan& plan, const gpu::Slice& slice) {
  bool found = false;
  plan.for_each_piece(
      slice, [&](const gpu::Step& step, int64_t /*first*/, int64_t /*groups*/) { found = found || step.call; });
  return found;
}

}  // namespace

OwnedStream create_stream(int priority) {
  CUstream stream = nullptr;
  cu().cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, priority);
  return OwnedStream(stream);
}

uint64_t Stream::next_serial() noexcept {
  static constinit std::atomic<uint64_t> streams{0};
  return ++streams;
}

Stream::Stream(Device& device, OwnedStream own)
    : gpu::Stream(device), adopted_(false), own_(std::move(own)), current_(own_.get()) {}

Stream::Stream(Device& device, CUstream adopted) : gpu::Stream(device), adopted_(true), current_(adopted) {
  if (reinterpret_cast<uintptr_t>(adopted) == CU_STREAM_PER_THREAD) {
    refuse("stream: the per-thread default stream cannot be adopted, since several threads feed a queue");
  }
  CUcontext context = nullptr;
  cu().cuStreamGetCtx(adopted, &context);
  if (context != device.context()) refuse("stream: it belongs to another GPU, or not to this one's primary context");
}

Stream::~Stream() { drain(); }

bool Stream::owner_is_capturing() const noexcept {
  if (!adopted_ || (own_ && current_ == own_.get())) return false;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUresult result = cu().cuStreamIsCapturing.unchecked(current_, &status);
  if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return true;  // The default stream, which would join a capture.
  return result == CUDA_SUCCESS && status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void Stream::refuse_owners_capture() const {
  if (!owner_is_capturing()) return;
  fail(KEEL_UNSUPPORTED, "the adopted stream is being captured into a CUDA graph, where Keel's work cannot go");
}

void Stream::write(const keel_buffer& target, const void* source, int64_t bytes) {
  refuse_owners_capture();
  copier_.write(address_of(target), static_cast<const std::byte*>(source), bytes);
}

void Stream::read(void* target, const keel_buffer& source, int64_t bytes) {
  refuse_owners_capture();
  copier_.read(static_cast<std::byte*>(target), address_of(source), bytes);
}

std::unique_ptr<gpu::Marker> Stream::mark(bool timed) {
  if (owner_is_capturing()) return std::make_unique<ReachedMarker>();
  Events::Loan event = cuda().events().lend(timed);
  cu().cuEventRecord(event.get(), current_);
  return std::make_unique<EventMarker>(std::move(event), current_, pacer_);
}

void Stream::await_idle() noexcept { await_stop(current_); }

void Stream::issue(const gpu::Plan& plan, const gpu::Slice& slice, const gpu::Frame& frame) {
  pacer_.add_work(slice.expected_ns);
  const Graph graph = cuda().records_graphs() && is_worth_recording(slice) ? graph_for(plan, slice, frame) : nullptr;
  refuse_owners_capture();
  graph ? cu().cuGraphLaunch(graph.get(), current_) : gpu::Stream::issue(plan, slice, frame);
}

Graph Stream::graph_for(const gpu::Plan& plan, const gpu::Slice& slice, const gpu::Frame& frame) {
  const Occasion occasion{serial_, slice, frame};
  std::unique_lock lock(plan.recordings_mutex);
  Recordings::Found found = Recordings::of(plan).find(occasion);
  if (!found.is_due) return std::move(found.graph);
  lock.unlock();
  // A capture would fail the program's wait for the device, so it is left until the program's own thread launches.
  const bool needs_capture = has_library_calls(plan, slice);
  if (needs_capture && services->on_own_thread()) return nullptr;
  forget_timing();
  const auto record = [&] {
    found.graph =
        needs_capture ? capture(plan, slice, frame) : build_graph(plan, slice, frame, cuda().overlaps_kernels());
  };
  if (guard(record) != KEEL_OK) {
    services->log(KEEL_LOG_WARNING, format("kernels are launched one by one: {}", last_error()).c_str());
  }
  lock.lock();
  Recordings::of(plan).add(occasion, found.graph);
  return std::move(found.graph);
}

Graph Stream::capture(const gpu::Plan& plan, const gpu::Slice& slice, const gpu::Frame& frame) {
  if (!own_) {
    int priority = 0;
    cu().cuStreamGetPriority(current_, &priority);
    own_ = create_stream(priority);
  }
  const auto restore = [outer = std::exchange(current_, own_.get())](CUstream* current) { *current = outer; };
  const std::unique_ptr<CUstream, decltype(restore)> restorer(&current_, restore);
  return capture_graph(current_, [&] { gpu::Stream::issue(plan, slice, frame); });
}

// Overlapping is right whatever came before, since every kernel awaits that before it touches more than constants.
void Stream::dispatch(const gpu::Dispatch& dispatch, const gpu::Frame& frame, int64_t first_group, int64_t groups) {
  refuse_owners_capture();
  function_of(dispatch).launch(dispatch, frame, first_group, groups, current_, cuda().overlaps_kernels());
}

keel_buffer Stream::fault_record(size_t slot) {
  while (fault_records_.size() <= slot) {
    FaultRecord record{cuda().pinned_memory().lend(sizeof(gpu::Fault)), 0};
    *static_cast<gpu::Fault*>(record.memory.get()) = {};
    cu().cuMemHostGetDevicePointer_v2(&record.address, record.memory.get(), 0);
    fault_records_.push_back(std::move(record));
  }
  return {as_memory(fault_records_[slot].address), 0};
}

void Stream::collect_fault(size_t slot, gpu::Fault& into) {
  then([&into, &record = *static_cast<gpu::Fault*>(fault_records_[slot].memory.get())] {
    const int32_t site = std::atomic_ref(record.site).load(std::memory_order_acquire);
    if (site == 0) return;
    into = {1, site, record.first, record.second};
    std::atomic_ref(record.site).store(0, std::memory_order_relaxed);
    std::atomic_ref(record.claimed).store(0, std::memory_order_release);
  });
}

}  // namespace keel::cuda
