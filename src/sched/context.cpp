#include "sched/context.h"

#include <algorithm>

#include "base/custom_tile.h"
#include "base/log.h"

namespace keel {

Context::Context(std::string_view name, const ContextOptions& options, bool counted)
    : EngineLease(name),
      Device(engine().processor(), options.for_driver),
      direct_queues_(std::in_place, *this, engine(), options.terms),
      callers_(options.callers),
      realtime_(options.realtime),
      counted_open_(counted),
      asked_for_policy_(options.policy != nullptr) {
  if (realtime_ && !is_solo()) refuse("options: 'realtime': expected the host, with 'threads' of 1");
  log(KEEL_LOG_INFO, "opened a context on {}", processor().name());
  budget().set_limit(options.memory_budget.value_or(Budget::kUnlimited));
  if (!counted) return;
  const Ref<Facts> known = options.domain.empty() ? Ref<Facts>() : facts();
  const keel_attr* const other = known ? known->entries().view().find("takes_turns_on") : nullptr;
  engine().context_opened(options, other && other->kind == KEEL_ATTR_TEXT ? other->text : processor().name().c_str());
  try {
    notice_.emplace(processor().name());
  } catch (...) {
    engine().context_closed(asked_for_policy_);
    throw;
  }
}

void Context::configure(const ContextOptions& options) {
  const std::lock_guard lock(mutex_);
  check_open();
  if (options.policy) engine().choose_policy(*options.policy, asked_for_policy_);
  asked_for_policy_ = asked_for_policy_ || options.policy;
  if (options.memory_budget) budget().set_limit(*options.memory_budget);
  direct_queues_->configure(options.terms);
}

Ref<Facts> Context::describe() {
  Ref<Facts> described = facts();
  terms().describe(*described);
  described->add_int("callers", callers_);
  described->add_int("realtime", realtime_ ? 1 : 0);
  engine().describe(*described);
  return described;
}

Context::~Context() {
  direct_queues_.reset();
  if (counted_open_) engine().context_closed(asked_for_policy_);
}

bool Context::close(Deadline deadline) {
  if (CustomTile::is_running()) fail(KEEL_INVALID_STATE, "a kernel cannot close a device, which waits for kernels");
  if (on_keel_thread()) fail(KEEL_INVALID_STATE, "a callback cannot close a device, which waits for callbacks");
  if (Interrupt::is_being_asked()) fail(KEEL_INVALID_STATE, "an interrupt function cannot close a device");
  if (!engine().drain(*this, deadline) || !direct_queues_->close(deadline)) return false;
  std::unique_lock lock(mutex_);
  if (!std::exchange(counted_open_, false)) return true;
  lock.unlock();
  engine().context_closed(asked_for_policy_);
  notice_.reset();
  log(KEEL_LOG_INFO, "closed a context on {}", processor().name());
  return true;
}

void Context::run(Ref<Command> command) {
  check_open();
  const DirectQueues::Lease leased = lease(command->workspace_bytes);
  engine().run(*this, leased.queue(), std::move(command), is_solo());
}

void Context::reserve(int64_t workspace_bytes) { direct_queues_->reserve(callers_, workspace_bytes, realtime_); }

Context& Context::host() {
  if (processor().is_host()) return *this;
  const std::lock_guard lock(mutex_);
  if (!host_) host_ = make<Context>("host", ContextOptions{}, false);
  return *host_;
}

void CommandEvent::add_times(Facts& facts) const {
  if (command_->started_at != 0) facts.add_int("start_time_ns", command_->started_at);
  facts.add_int("end_time_ns", command_->ended_at);
  // A launch that its driver does not time counts until Keel saw it end, which may be well into the next one.
  facts.add_int("device_ns", std::min(command_->device_ns, command_->ended_at - command_->started_at));
}

QueueHandle::QueueHandle(Context& context, const QueueOptions& options) : Object(kKind), context_(context) {
  context.check_open();
  queue_ = make<Queue>(context, options);
  engine().add(*queue_);
}

QueueHandle::~QueueHandle() { engine().release(*queue_); }

Ref<Event> QueueHandle::submit(Ref<Command> command, bool want_event) const {
  Ref<Event> event;
  if (want_event) event = make<CommandEvent>(*context_, *queue_, *command);
  engine().submit(*context_, *queue_, std::move(command));
  return event;
}

void QueueHandle::await(Event& event) const { submit(make<EventWait>(event), false); }

}  // namespace keel
