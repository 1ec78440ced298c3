// A plan's run on the calling thread alone, while the scheduler has nothing to decide. It is no command, so it takes no
// lock and counts no reference. It becomes one if the scheduler wants a say after all, or if it needs other threads.
#include "base/host_launch.h"
#include "base/log.h"
#include "base/small_array.h"
#include "ops/plan.h"

namespace keel {
namespace {

// Reading the clock at each step would add a tenth to a shorter run, so those are sampled.
constexpr int64_t kSampledBelowNs = 20'000;

struct StepSink {
  static void note(void* sink, int64_t node, int64_t start_ns, int64_t end_ns, int32_t finished) noexcept {
    StepSink& self = *static_cast<StepSink*>(sink);
    OperatorTimings* const timings = self.prepared.step_timings(node);
    if (!timings) return;
    self.unfinished_ns += end_ns - start_ns;
    self.unfinished = finished ? nullptr : &timings->execute;
    if (finished) timings->execute.add(std::exchange(self.unfinished_ns, 0), false, self.weight);
  }

  const Prepared& prepared;
  int64_t weight;
  Timing* unfinished = nullptr;
  int64_t unfinished_ns = 0;
};

}  // namespace

void Plan::call(Ports ports) const {
  Context& context = prepared_->context();
  const DirectQueues::Lease lease = context.lease(workspace_bytes());
  Queue& queue = lease.queue();
  const bool solo = !shared_.load(std::memory_order_relaxed);
  const uint32_t* const yield = solo ? context.unscheduled_yield_word() : nullptr;
  if (!yield) return context.engine().run(context, queue, command(Ref(*this), ports, std::nullopt), solo);

  void* const workspace = queue.workspace ? queue.workspace->memory() : nullptr;
  const SmallArray<keel_buffer, kPortsOnStack + 1> buffers(ports.size() + 1);
  buffers[kWorkspaceBuffer] = {workspace, 0};
  for (size_t i = 0; i < ports.size(); ++i) buffers[i + 1] = ports[i] ? ports[i]->buffer() : keel_buffer{};

  Timing& timing = prepared_->timings().execute;
  const bool sampled = sampled_.load(std::memory_order_relaxed);
  StepSink steps{*prepared_, sampled ? timing.next_weight(lease.index()) : 1};
  const bool timed = steps.weight > 0;
  // The scheduler takes over a run that lasts until it is time to ask.
  Interrupt::Clock clock(context.interrupt());
  const Deadline until = sampled || context.is_realtime() ? Deadline::never() : clock.next();
  uint64_t cursor = 0;
  const keel_launch_args args{.size = sizeof args,
                              .plan = native_,
                              .buffers = buffers.items().data(),
                              .buffer_count = buffers.items().size(),
                              .scratch = {workspace, scratch_offset_},
                              .cursor = &cursor,
                              .yield = yield,
                              .deadline_ns = until.ns(),
                              .width = context.width(),
                              .flags = kLaunchSolo,
                              .report_time = timed && prepared_->program().is_graph ? StepSink::note : nullptr,
                              .sink = &steps};
  int32_t progress = KEEL_LAUNCH_DONE;
  const int64_t started_ns = timed ? now_ns() : 0;
  const keel_status status = processor_.table().launch(processor_.native(), &args, &progress);
  const int64_t ns = timed ? now_ns() - started_ns : 0;
  if (timed) {
    queue.unscheduled_ns.fetch_add(ns * steps.weight, std::memory_order_relaxed);
    if (sampled != (ns < kSampledBelowNs && progress == KEEL_LAUNCH_DONE))
      sampled_.store(!sampled, std::memory_order_relaxed);
  }

  const bool unfinished = status == KEEL_OK && progress != KEEL_LAUNCH_DONE;
  // Asked here, since the scheduler's first interval only starts now.
  const bool interrupted = unfinished && until.passed() && clock.fires();
  if (unfinished && !interrupted) {
    Ref<Command> rest = command(Ref(*this), ports, std::nullopt);
    rest->cursor = cursor;
    rest->device_ns = ns;
    rest->step_timing = steps.unfinished;
    rest->step_ns = steps.unfinished_ns;
    if (progress == KEEL_LAUNCH_BLOCKED) shared_.store(true, std::memory_order_relaxed);
    return context.engine().run(context, queue, std::move(rest), progress != KEEL_LAUNCH_BLOCKED);
  }
  const bool failed = interrupted || status != KEEL_OK;
  timing.note_weight(steps.weight, lease.index());
  if (timed || failed) timing.add(ns, failed, steps.weight);
  if (!failed) return;
  if (steps.unfinished) steps.unfinished->add(steps.unfinished_ns, true);
  if (interrupted) Interrupt::Clock::fail();
  try {
    processor_.driver().check(status);
  } catch (const Error& error) {
    log(KEEL_LOG_ERROR, "a command failed: {}", error.what());
    throw;
  }
}

}  // namespace keel
