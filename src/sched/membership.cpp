// An engine's life: its contexts, its policy, and its place in a domain.
#include "base/log.h"
#include "sched/domain/member.h"
#include "sched/engine.h"

namespace keel {
namespace {

// One that is rung and still finds the device taken looks again this soon, so that a rival's gaps do not each ring it.
constexpr int64_t kSecondLookNs = 1'000'000;

}  // namespace

Engine::Engine(ProcessorId id)
    : processor_(make<Processor>(std::move(id))),
      is_host_(processor_->is_host()),
      arbiter_(is_host_ ? 0 : Queue::kWindow),
      workers_([this](Workers::Shift& shift) { serve(shift); }) {}

Engine::~Engine() {
  std::unique_lock lock(mutex_);
  dismiss_threads(lock);
}

void Engine::dismiss_threads(std::unique_lock<std::mutex>& lock) noexcept {
  std::unique_ptr<Member> member = std::move(member_);
  arbiter_.observe({});
  process_suspended_ = false;
  workers_.dismiss(lock);
  member.reset();
  if (const auto rest = processor_->table().device_rest) rest(processor_->native());
}

void Engine::context_opened(const ContextOptions& options) {
  Turn turn(*this);
  const bool first = open_contexts_ == 0;
  const Policy* const policy = options.policy || !first ? options.policy : options.first_policy;
  if (member_ && !options.domain.empty() && options.domain != member_->domain()) {
    fail(KEEL_INVALID_STATE, "domain: this process has {} in the domain '{}', and cannot put it in '{}' too",
         processor_->name(), member_->domain(), options.domain);
  }
  if (!member_ && !options.domain.empty()) {
    join(options.domain, policy ? policy : asked_policy_);
  } else if (member_ && policy) {
    member_->ask_for(policy);
  }
  if (policy || first) asked_policy_ = policy;
  follow_policy();
  if (first) change_process(options.process);
  ++open_contexts_;
  reschedule();
  if (member_) report();
}

void Engine::context_closed() noexcept {
  std::unique_lock lock(mutex_);
  if (--open_contexts_ > 0) return;
  asked_policy_ = nullptr;
  if (active_count_ == 0 && !on_keel_thread()) dismiss_threads(lock);
}

bool Engine::idle() noexcept {
  const std::lock_guard lock(mutex_);
  return active_count_ == 0;
}

void Engine::join(const std::string& domain, const Policy* policy) {
  auto member = std::make_unique<Member>(domain, processor_->name(), policy);
  member->start([this, own = member.get()](bool rung) { tend(*own, rung); });
  member_ = std::move(member);
  log(KEEL_LOG_INFO, "{} joined the domain '{}'", processor_->name(), domain);
}

void Engine::choose_policy(const Policy& policy) {
  Turn turn(*this);
  if (member_) member_->ask_for(&policy);
  asked_policy_ = &policy;
  follow_policy();
  reschedule();
}

void Engine::follow_policy() noexcept {
  const Policy* const asked = member_ ? member_->policy() : asked_policy_;
  const Policy& policy = asked ? *asked : kPolicies.front();
  if (&policy == &arbiter_.policy()) return;
  arbiter_.set_policy(policy);
  for (const Ref<Queue>& queue : queues_) {
    queue->account.virtual_time = 0;  // It has drifted apart under a policy that paid it no heed.
    refresh(*queue);
  }
}

void Engine::change_process(const Terms& terms) noexcept {
  const Terms before = std::exchange(process_, terms);
  arbiter_.set_process_share(terms.share);
  update_keenest();
  for (const Ref<Queue>& queue : queues_) {
    if (before.applied_to(queue->terms).deadline_ns == 0) queue->deadline_since = arbiter_.now();
    refresh(*queue);
  }
}

void Engine::describe(Facts& facts) {
  const std::lock_guard lock(mutex_);
  facts.add_text("policy", arbiter_.policy().name);
  facts.add_text("domain", member_ ? member_->domain() : "");
}

void Engine::tend(Member& member, bool rung) noexcept {
  Turn turn(*this);
  if (member_.get() != &member) return;  // It is leaving.
  const int64_t now = arbiter_.now();
  const std::optional<Mail> mail = member.take_mail(now);
  if (mail) member.answer(*mail, obey(*mail));
  arbiter_.observe(member.look(now));
  follow_policy();
  if (rung) arbiter_.look_again_by(now + kSecondLookNs);
  // What is on the board may have been overwritten.
  member.forget_published();
  for (Contender* holder : arbiter_.holders()) {
    if (auto& queue = static_cast<Queue&>(*holder); queue.launching && queue.asked_to_yield) queue.ask_to_yield();
  }
  reschedule();
  if (member.report_due(now) || mail) report();
}

keel_status Engine::obey(const Mail& mail) noexcept {
  const auto changed = [&](const Terms& before, int64_t priority_base) {
    BoardTerms terms = to_board(before);
    for (size_t i = 0; i < terms.size(); ++i) {
      if (mail.terms[i] != Mail::kUnchanged) terms[i] = mail.terms[i] - (i == 0 ? priority_base : 0);
    }
    return from_board(terms).value_or(before);
  };
  const bool changes_suspension = mail.suspended != Mail::kUnchanged;
  if (mail.queue == 0) {
    if (changes_suspension) process_suspended_ = mail.suspended != 0;
    change_process(changed(process_, 0));
    return KEEL_OK;
  }
  const auto found = std::ranges::find(queues_, mail.queue, [](const Ref<Queue>& queue) { return queue->id; });
  if (found == queues_.end()) return KEEL_NOT_FOUND;
  // The sender means the priority that it sees, which has the process's added.
  change(**found, changed((*found)->terms, process_.priority));
  if (changes_suspension) set_suspended(**found, mail.suspended != 0);
  return KEEL_OK;
}

void Engine::report() noexcept {
  const int64_t now = arbiter_.now();
  for (size_t index = 0; index < std::min(queues_.size(), kRows); ++index) {
    const Queue& queue = *queues_[index];
    member_->write_row(index, {.reported_at = now,
                               .id = queue.id,
                               .terms = to_board(process_.applied_to(queue.terms)),
                               .state = static_cast<int64_t>(queue.state()),
                               .pending = static_cast<int64_t>(queue.submitted - queue.completed),
                               .completed = static_cast<int64_t>(queue.completed),
                               .interruptions = queue.interruptions,
                               .device_ns = queue.device_ns,
                               .waiting_ns = queue.waiting_ns(now),
                               .name = BoardText<64>(queue.options.name)});
  }
  member_->write_report({.reported_at = now,
                         .terms = to_board(process_),
                         .policy = policy_number(&arbiter_.policy()),
                         .suspended = process_suspended_ ? 1 : 0,
                         .device_ns = arbiter_.device_ns(),
                         .queue_count = std::ssize(queues_)});
}

}  // namespace keel
