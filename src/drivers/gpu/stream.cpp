#include "drivers/gpu/stream.h"

#include <algorithm>

#include "drivers/gpu/steps.h"

namespace keel::gpu {

struct Batch {
  // Where a node's steps in this launch end.
  struct NodeEnd {
    int32_t node;
    bool finished;
    std::unique_ptr<Marker> marker;
    int64_t after_ns = 0;  // Since the start.
  };

  Stream* stream = nullptr;
  std::unique_ptr<Marker> start;  // If it is timed.
  std::unique_ptr<Marker> end;
  std::vector<NodeEnd> node_ends;
  bool open = true;
  bool reached = false;
  int64_t launched_ns = 0;
  std::optional<int64_t> elapsed_ns;
  const Plan* plan = nullptr;
  Slice slice;
  bool teaches = false;
  std::optional<size_t> fault_slot;
  Fault fault{};
  std::optional<Error> failure;
  std::vector<std::shared_ptr<const void>> kept;
  std::vector<std::function<void()>> steps;
  std::function<void()> watch;
};

namespace {

// Two launches are in the device at once, so urgent work waits for two slices at most. They are finer while a more
// urgent queue exists. A CPU loses more to each launch.
constexpr double kSliceNs = 450'000;
constexpr double kFineSliceNs = 150'000;
constexpr double kWorthTimingNs = 30'000;
constexpr int32_t kGroupBits = 40;

Position position_of(uint64_t cursor) {
  return {cursor >> kGroupBits, static_cast<int64_t>(cursor & ((uint64_t{1} << kGroupBits) - 1))};
}

bool await_end(Batch& batch, Deadline deadline) {
  constexpr int64_t kWatchEveryNs = 20'000'000;
  if (!batch.end) return true;
  while (batch.watch) {
    if (batch.end->wait(Deadline::at(std::min(deadline.ns(), now_ns() + kWatchEveryNs)))) return true;
    try {
      batch.watch();
    } catch (...) {
      batch.failure = current_error();
      batch.watch = nullptr;
    }
    if (deadline.passed()) return false;
  }
  return batch.end->wait(deadline);
}

}  // namespace

Stream::Stream(Device& device) : device_(device) {}

Stream::~Stream() = default;

void Stream::drain() noexcept {
  if (!batches_.empty() && guard([&] { (void)mark(false)->wait(Deadline::never()); }) != KEEL_OK) await_idle();
  batches_.clear();
  host_state.reset();
}

void Stream::forget_timing() {
  if (Batch& batch = open_batch(); std::exchange(batch.teaches, false)) batch.start.reset();
}

Batch& Stream::open_batch() {
  if (!batches_.empty() && batches_.back()->open) return *batches_.back();
  if (spare_batches_.empty()) spare_batches_.push_back(std::make_unique<Batch>());
  batches_.push_back(std::move(spare_batches_.back()));
  spare_batches_.pop_back();
  batches_.back()->stream = this;
  return *batches_.back();
}

void Stream::keep(std::shared_ptr<const void> object) { open_batch().kept.push_back(std::move(object)); }

void Stream::then(std::function<void()> step) { open_batch().steps.push_back(std::move(step)); }

void Stream::watch(std::function<void()> check) { open_batch().watch = std::move(check); }

// A command has one slot, which no other that is still in the device has. The lowest makes recordings repeat.
void Stream::choose_fault_slot() {
  size_t slot = 0;
  while (std::ranges::any_of(batches_, [&](const auto& batch) { return batch->fault_slot == slot; })) ++slot;
  fault_slot_ = slot;
}

int32_t Stream::launch(const Plan& plan, const keel_launch_args& args) {
  if (plan.steps().empty()) return KEEL_LAUNCH_DONE;
  // A first step that yields leaves a cursor that is not 0, so that the command is not begun twice.
  constexpr uint64_t kBegun = uint64_t{1} << 63;
  if (*args.cursor == 0) {
    fault_slot_.reset();
    host_state.reset();
    timing_ = plan.wants_timing();
  }
  const bool fine = (args.flags & KEEL_HINT_CONTESTED) != 0 && !device_.traits().is_cpu;
  const Slice slice = plan.slice(position_of(*args.cursor & ~kBegun), fine ? kFineSliceNs : kSliceNs);
  Frame frame{{args.buffers, args.buffer_count}, args.scratch};
  *args.cursor |= kBegun;

  Batch& batch = open_batch();
  const bool traced = device_.traced.load(std::memory_order_relaxed);
  if (const auto& host = plan.steps()[slice.begin.step].host) {
    if (const int32_t progress = host(*this, frame, args); progress != KEEL_LAUNCH_DONE) return progress;
  } else {
    *args.out_expected_ns = static_cast<int64_t>(slice.expected_ns);
    batch.plan = &plan;
    batch.slice = slice;
    batch.teaches = timing_ && !traced && slice.expected_ns > kWorthTimingNs;
    if (slice.may_fault) {
      if (!fault_slot_) choose_fault_slot();
      batch.fault_slot = fault_slot_;
      frame.fault = fault_record(*fault_slot_);
    }
    if (traced || batch.teaches) {
      batch.launched_ns = now_ns();
      batch.start = mark(true);
    }
    const keel_status issued =
        guard([&] { traced ? issue_node_by_node(plan, slice, frame) : issue(plan, slice, frame); });
    const std::string why = issued == KEEL_OK ? "" : last_error();
    if (batch.fault_slot) collect_fault(*batch.fault_slot, batch.fault);  // Some of it may have gone in.
    if (issued != KEEL_OK) throw Error(issued, why);
  }
  *args.cursor = kBegun | slice.end.step << kGroupBits | slice.end.group;
  return slice.end.step == plan.steps().size() ? KEEL_LAUNCH_DONE : KEEL_LAUNCH_YIELDED;
}

void Stream::issue(const Plan& plan, const Slice& slice, const Frame& frame) {
  plan.for_each_piece(slice, [&](const Step& step, int64_t first_group, int64_t groups) {
    step.call ? step.call(*this, frame) : dispatch(step.dispatch, frame, first_group, groups);
  });
}

void Stream::issue_node_by_node(const Plan& plan, const Slice& slice, const Frame& frame) {
  const std::deque<Step>& steps = plan.steps();
  for (Slice part{.end = slice.begin}; part.end < slice.end;) {
    part.begin = part.end;
    const int32_t node = steps[part.begin.step].node;
    size_t after = part.begin.step;
    while (after < steps.size() && steps[after].node == node) ++after;
    part.end = std::min(Position{after, 0}, slice.end);
    Stream::issue(plan, part, frame);
    open_batch().node_ends.push_back({node, part.end.step == after, mark(true)});
  }
}

void Stream::copy_within(const keel_buffer& target, const Layout& target_layout, const keel_buffer& source,
                         const Layout& source_layout) {
  Steps steps(device_, nullptr);
  steps.copy({target_layout, {Place::kFixed, target.memory, target.offset}},
             {source_layout, {Place::kFixed, source.memory, source.offset}});
  const std::unique_ptr<Plan> plan = steps.finish();
  for (Slice slice; slice.end.step < plan->steps().size();) {
    slice = plan->slice(slice.end, kSliceNs);
    Stream::issue(*plan, slice, {});
  }
}

void Stream::upload(const keel_buffer& target, const Layout& layout, const void* source) {
  open_batch();
  const int64_t bytes = dense_bytes(layout.type);
  if (is_dense(layout)) return write(target, source, bytes);
  const std::shared_ptr<void> packed = device_.memory().lend(bytes);
  keep(packed);
  write({packed.get(), 0}, source, bytes);
  copy_within(target, layout, {packed.get(), 0}, dense_layout(layout.type));
}

void Stream::download(void* target, const keel_buffer& source, const Layout& layout) {
  open_batch();
  const int64_t bytes = dense_bytes(layout.type);
  if (is_dense(layout)) return read(target, source, bytes);
  const std::shared_ptr<void> packed = device_.memory().lend(bytes);
  keep(packed);
  copy_within({packed.get(), 0}, dense_layout(layout.type), source, layout);
  read(target, {packed.get(), 0}, bytes);
}

// Once work has gone in, this does not fail: Keel could then never tell when its memory is free.
Batch* Stream::fence() {
  Batch& batch = open_batch();
  try {
    batch.end = mark(batch.start != nullptr);
  } catch (...) {
    batch.failure = current_error();
    await_idle();
  }
  batch.open = false;
  return &batch;
}

void Stream::finish(Batch& batch) noexcept {
  try {
    for (const auto& step : batch.steps) {
      if (!batch.failure) step();
    }
    if (batch.fault.site != 0) batch.plan->fail_with(batch.fault);
  } catch (...) {
    if (!batch.failure) batch.failure = current_error();
  }
  if (batch.start && !batch.failure) {
    guard([&] {
      for (Batch::NodeEnd& end : batch.node_ends) end.after_ns = end.marker->ns_since(*batch.start);
      batch.elapsed_ns = batch.end->ns_since(*batch.start);
      if (batch.teaches) batch.plan->learn(batch.slice, *batch.elapsed_ns);
    });
  }
  batch.reached = true;
  batch.fault_slot.reset();
  batch.steps.clear();
  batch.kept.clear();
  for (Batch::NodeEnd& end : batch.node_ends) end.marker.reset();
  batch.start.reset();
  batch.end.reset();
}

bool Stream::wait(Batch& batch, int64_t timeout_ns) {
  if (!batch.reached) {
    try {
      if (!await_end(batch, Deadline::after(timeout_ns))) return false;
    } catch (...) {
      batch.failure = current_error();
    }
    batch.stream->finish(batch);
  }
  if (batch.failure) throw Error(*batch.failure);
  return true;
}

// The device gives only lengths of time. It began when it was launched, or when the batch before it ended.
void Stream::report_times(Batch& batch, keel_time_fn report, void* sink) {
  if (!batch.elapsed_ns || batch.teaches) return;
  int64_t& last_end_ns = batch.stream->last_end_ns_;
  const int64_t start_ns = std::max(batch.launched_ns, last_end_ns);
  last_end_ns = std::max(start_ns, std::min(start_ns + *batch.elapsed_ns, now_ns()));
  for (int64_t from_ns = start_ns; const Batch::NodeEnd& end : batch.node_ends) {
    const int64_t until_ns = std::clamp(start_ns + end.after_ns, from_ns, last_end_ns);
    report(sink, end.node, std::exchange(from_ns, until_ns), until_ns, end.finished ? 1 : 0);
  }
  report(sink, KEEL_WHOLE_LAUNCH, start_ns, last_end_ns, 1);
}

// One that could not be waited for stays until the stream goes, and keeps what its work may be using.
void Stream::destroy(Batch& batch) noexcept {
  if (!batch.reached) return;
  Stream& stream = *batch.stream;
  const auto place = std::ranges::find(stream.batches_, &batch, &std::unique_ptr<Batch>::get);
  batch = Batch();
  guard([&] { stream.spare_batches_.push_back(std::move(*place)); });
  stream.batches_.erase(place);
}

}  // namespace keel::gpu
