#include "sched/context.h"

#include "base/log.h"

namespace keel {

// A queue for one synchronous call. Its stream and workspace are kept for the next.
class Context::Borrowed {
 public:
  explicit Borrowed(Context& context) : context_(context) {
    const std::lock_guard lock(context.mutex_);
    context.check_open();
    if (context.spare_queues_.empty()) {
      const size_t count = context.direct_queues_.size() + 1;
      context.direct_queues_.reserve(count);
      context.spare_queues_.reserve(count);  // So that giving it back cannot fail.
      queue_ = make<Queue>(context, QueueOptions{.terms = context.terms_, .name = "direct calls", .synchronous = true});
      context.engine().add(*queue_);
      context.direct_queues_.push_back(queue_);
    } else {
      queue_ = std::move(context.spare_queues_.back());
      context.spare_queues_.pop_back();
    }
  }
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;
  ~Borrowed() {
    const std::lock_guard lock(context_.mutex_);
    context_.spare_queues_.push_back(std::move(queue_));
  }

  [[nodiscard]] Queue& queue() const noexcept { return *queue_; }

 private:
  Context& context_;
  Ref<Queue> queue_;
};

Context::Context(std::string_view name, const ContextOptions& options, bool counted)
    : EngineLease(name),
      Device(engine().processor(), options.for_driver),
      counted_open_(counted),
      asked_for_policy_(options.policy != nullptr) {
  log(KEEL_LOG_INFO, "opened a context on {}", processor().name());
  options.terms.apply_to(terms_);
  budget().set_limit(options.memory_budget.value_or(Budget::kUnlimited));
  if (!counted) return;
  const Ref<Facts> known = options.domain.empty() ? make<Facts>() : facts();
  const keel_attr* const other = known->entries().view().find("takes_turns_on");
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
  options.terms.apply_to(terms_);
  for (const Ref<Queue>& queue : direct_queues_) engine().configure(*queue, options.terms);
}

Terms Context::terms() {
  const std::lock_guard lock(mutex_);
  return terms_;
}

Ref<Facts> Context::describe() {
  Ref<Facts> described = facts();
  terms().describe(*described);
  engine().describe(*described);
  return described;
}

void Context::release_direct_queues() noexcept {
  for (const Ref<Queue>& queue : direct_queues_) engine().release(*queue);
  direct_queues_.clear();
  spare_queues_.clear();
}

Context::~Context() {
  release_direct_queues();
  if (counted_open_) engine().context_closed(asked_for_policy_);
}

bool Context::close(Deadline deadline) {
  if (on_keel_thread()) fail(KEEL_INVALID_STATE, "a callback cannot close a device, which waits for callbacks");
  if (!engine().drain(*this, deadline)) return false;
  std::unique_lock lock(mutex_);
  if (!std::exchange(counted_open_, false)) return true;
  release_direct_queues();
  lock.unlock();
  engine().context_closed(asked_for_policy_);
  notice_.reset();
  log(KEEL_LOG_INFO, "closed a context on {}", processor().name());
  return true;
}

void Context::run(Ref<Command> command) {
  const Borrowed borrowed(*this);
  engine().run(*this, borrowed.queue(), std::move(command));
}

void Context::reserve(int64_t workspace_bytes) {
  const Borrowed borrowed(*this);
  engine().reserve(borrowed.queue(), workspace_bytes);
}

Context& Context::host() {
  if (processor().is_host()) return *this;
  const std::lock_guard lock(mutex_);
  if (!host_) host_ = make<Context>("host", ContextOptions{}, false);
  return *host_;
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
