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

std::unique_ptr<Member> Engine::take_member() noexcept {
  arbiter_.observe({});
  process_suspended_ = false;
  return std::move(member_);
}

void Engine::dismiss_threads(std::unique_lock<std::mutex>& lock) noexcept {
  std::unique_ptr<Member> member = take_member();
  const std::unique_ptr<Member> departed = std::move(departed_);
  workers_.dismiss(lock);
  member.reset();
  if (const auto rest = processor_->table().device_rest) rest(processor_->native());
}

void Engine::check_policy(const Policy* policy, bool asked_before) const {
  if (policy && policy != asked_policy_ && policy_askers_ > (asked_before ? 1 : 0)) {
    fail(KEEL_INVALID_STATE, "options: 'policy': another context on {} has asked for '{}', and is still open",
         processor_->name(), asked_policy_->name);
  }
}

void Engine::context_opened(const ContextOptions& options, std::string_view contended) {
  Turn turn(*this);
  if (member_ && open_contexts_ == 0 && active_count_ == 0) {  // Its keeper has yet to notice.
    std::unique_ptr<Member> left_over = take_member();
    turn.unlock();
    left_over.reset();
    turn.relock();
  }
  const bool first = open_contexts_ == 0;
  check_policy(options.policy, false);
  if (member_ && !options.domain.empty() && options.domain != member_->domain()) {
    fail(KEEL_INVALID_STATE, "domain: this process has {} in the domain '{}', and cannot put it in '{}' too",
         processor_->name(), member_->domain(), options.domain);
  }
  if (first) default_policy_ = options.first_policy;
  const Policy* const policy = options.policy ? options.policy : own_policy();
  if (!member_ && !options.domain.empty()) {
    join(options.domain, contended, policy);
  } else if (member_ && (options.policy || first)) {
    member_->ask_for(policy);
  }
  if (options.policy) {
    asked_policy_ = options.policy;
    ++policy_askers_;
  }
  follow_policy();
  if (first) change_process(options.process);
  ++open_contexts_;
  reschedule();
  if (member_) report();
}

void Engine::context_closed(bool asked_for_policy) noexcept {
  std::unique_lock lock(mutex_);
  if (asked_for_policy && --policy_askers_ == 0) {
    tick();
    if (member_) member_->fall_back_on(default_policy_, arbiter_.now());
    follow_policy();
    reschedule();
  }
  if (--open_contexts_ > 0) return;
  if (active_count_ == 0 && !on_keel_thread()) return dismiss_threads(lock);
  if (member_) member_->wake_keeper();
}

bool Engine::idle() noexcept {
  const std::lock_guard lock(mutex_);
  return active_count_ == 0;
}

void Engine::join(const std::string& domain, std::string_view contended, const Policy* policy) {
  auto member = std::make_unique<Member>(domain, processor_->name(), contended, policy);
  member->start([this, own = member.get()](bool rung) { tend(*own, rung); });
  member_ = std::move(member);
  log(KEEL_LOG_INFO, "{} joined the domain '{}'", processor_->name(), domain);
}

void Engine::choose_policy(const Policy& policy, bool asked_before) {
  Turn turn(*this);
  check_policy(&policy, asked_before);
  if (member_) member_->ask_for(&policy);
  asked_policy_ = &policy;
  if (!asked_before) ++policy_askers_;
  follow_policy();
  reschedule();
}

void Engine::follow_policy() noexcept {
  const Policy* const asked = member_ ? member_->policy() : own_policy();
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
  if (member_.get() != &member) return;             // It is leaving.
  if (open_contexts_ == 0 && active_count_ == 0) {  // The last context went on a thread that could not join this one.
    member.depart();
    departed_ = take_member();
    return;
  }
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
      if (mail.terms[i] == Mail::kUnchanged) continue;
      if (__builtin_sub_overflow(mail.terms[i], i == 0 ? priority_base : 0, &terms[i])) return before;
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
                               .name = FixedText<64>(queue.options.name)});
  }
  member_->write_report({.reported_at = now,
                         .terms = to_board(process_),
                         .policy = policy_number(&arbiter_.policy()),
                         .suspended = process_suspended_ ? 1 : 0,
                         .device_ns = arbiter_.device_ns(),
                         .queue_count = std::ssize(queues_)});
}

}  // namespace keel
