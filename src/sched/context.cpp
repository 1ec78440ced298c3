#include "sched/context.h"

#include "base/log.h"

namespace keel {
namespace {

class Marker final : public Command, private Completion::Watcher {
 public:
  Marker(Engine& engine, Event& event) noexcept : Command(Role::marker), engine_(engine) {
    awaited = Ref(event);
    event.completion().watch(*this);
  }
  ~Marker() override { let_go(); }

  void let_go() noexcept override {
    if (awaited) awaited->completion().unwatch(*this);
    awaited = {};
  }

 private:
  void on_end() noexcept override { engine_.wake(); }
  Engine& engine_;
};

}  // namespace

// A queue for one synchronous call. Its stream and workspace are kept for the next.
class Context::Loan {
 public:
  explicit Loan(Context& context) : context_(context) {
    const std::lock_guard lock(context.mutex_);
    if (context.spare_queues_.empty()) {
      context.spare_queues_.reserve(context.queue_count_ + 1);  // So that giving it back cannot fail.
      queue_ = make<Queue>(context, QueueOptions{.synchronous = true});
      ++context.queue_count_;
    } else {
      queue_ = std::move(context.spare_queues_.back());
      context.spare_queues_.pop_back();
    }
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    const std::lock_guard lock(context_.mutex_);
    context_.spare_queues_.push_back(std::move(queue_));
  }

  [[nodiscard]] Queue& queue() const noexcept { return *queue_; }

 private:
  Context& context_;
  Ref<Queue> queue_;
};

Context::Context(std::string_view name, std::span<const keel_attr> options)
    : EngineLease(name), Device(engine().processor(), options) {
  log(KEEL_LOG_INFO, "opened a context on {}", processor().name());
  engine().context_opened();
}

Context::~Context() {
  if (counted_open_) engine().context_closed();
}

bool Context::close(Deadline deadline) {
  if (on_keel_thread()) fail(KEEL_INVALID_STATE, "a callback cannot close a device, which waits for callbacks");
  if (!engine().drain(*this, deadline)) return false;
  std::unique_lock lock(mutex_);
  if (!std::exchange(counted_open_, false)) return true;
  spare_queues_.clear();
  lock.unlock();
  engine().context_closed();
  log(KEEL_LOG_INFO, "closed a context on {}", processor().name());
  return true;
}

void Context::run(Ref<Command> command) {
  check_open();
  const Loan loan(*this);
  engine().run(*this, loan.queue(), std::move(command));
}

void Context::reserve(int64_t workspace_bytes) {
  const Loan loan(*this);
  engine().reserve(loan.queue(), workspace_bytes);
}

Context& Context::host() {
  if (processor().is_host()) return *this;
  const std::lock_guard lock(mutex_);
  if (!host_) {
    host_ = make<Context>("host", std::span<const keel_attr>());
    // It runs nothing, so it must not keep the host's threads from being joined.
    host_->counted_open_ = false;
    host_->engine().context_closed();
  }
  return *host_;
}

QueueHandle::QueueHandle(Context& context, const QueueOptions& options) : Object(kKind), context_(context) {
  context.check_open();
  queue_ = make<Queue>(context, options);
  engine().add_handle(*queue_);
}

QueueHandle::~QueueHandle() { engine().remove_handle(*queue_); }

Ref<Event> QueueHandle::submit(Ref<Command> command, bool want_event) const {
  Ref<Event> event;
  if (want_event) event = make<CommandEvent>(*context_, *queue_, *command);
  engine().submit(*context_, *queue_, std::move(command));
  return event;
}

void QueueHandle::await(Event& event) const { submit(make<Marker>(engine(), event), false); }

}  // namespace keel
