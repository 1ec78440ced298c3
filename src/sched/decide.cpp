// How an engine works out its next tasks, and sees that some thread will do them.
#include "sched/domain/member.h"
#include "sched/engine.h"

namespace keel {
namespace {

// A launch that is bounded nearly as well as it should be is left alone.
constexpr int64_t kBoundSlackNs = 200'000;
// For a launch that other processes have no way to interrupt.
constexpr int64_t kBlindLaunchNs = 1'000'000;

// A queue that is only passing a marker keeps its place, or less urgent work would slip in at each one.
bool wants_device(const Queue& queue, bool is_host) {
  if (queue.blocked || (queue.launching && (is_host || queue.occupying()))) return false;
  if (queue.next_work()) return true;
  return queue.head_is_due() && queue.head->role != Command::Role::callback && queue.head->next;
}

}  // namespace

Engine::Task Engine::chore_of(const Queue& queue) noexcept {
  if (!queue.head || queue.busy()) return Task::none;
  if (!queue.flights.empty() && queue.head->flights > 0) return Task::retire;
  const Command& head = *queue.head;
  if (const Errand* errand = queue.parked_errand(); errand && head.cancelled && errand->owns_event) {
    if (errand->awaited->completion().ended()) return Task::end;
    return errand->cancel_forwarded ? Task::none : Task::forward_cancel;
  }
  if (head.issued || head.stopped() || queue.head_is_due()) {
    return head.is_called_at_end() ? Task::call : Task::end;
  }
  return head.role == Command::Role::errand && !queue.parked && !queue.held() ? Task::begin : Task::none;
}

Engine::Task Engine::task_of(const Queue& queue) const noexcept {
  const Task chore = chore_of(queue);
  if (chore != Task::none && chore != Task::retire) return chore;
  const bool its_turn = decision().leader == &queue && decision().may_launch;
  return its_turn && !queue.busy() && queue.next_work() ? Task::launch : chore;
}

void Engine::refresh(Queue& queue) noexcept {
  queue.process_suspended = process_suspended_;
  if (queue.launching && queue.held()) queue.ask_to_yield();
  arbiter_.update(queue, queue.current_urgency(process_, active_count_), wants_device(queue, is_host_));
  // A caller never runs a callback, which could outlast its timeout.
  if (const Task chore = chore_of(queue); chore == Task::call || (chore != Task::none && queue.helpers == 0)) {
    chores_.set(queue, queue.verdict.rank);
  } else {
    chores_.erase(queue);
  }
  if (queue.parked) note_what_is_owed(queue);
  if (queue.sleepers > 0) queue.changed.notify_all();
}

// Gives a new launch its terms, and stops one that is on terms that no longer hold.
void Engine::steer_launches() noexcept {
  const Contender* previous = nullptr;
  for (Contender* holder : arbiter_.holders()) {
    if (holder == std::exchange(previous, holder)) continue;  // It is listed once for each launch.
    Queue& queue = static_cast<Queue&>(*holder);
    if (!queue.launching || queue.preempted) continue;
    int64_t until = arbiter_.bound(queue);
    if (member_ && queue.yield == &queue.own_yield) until = std::min(until, arbiter_.now() + kBlindLaunchNs);
    const bool offers_cores = arbiter_.may_be_outranked(queue);
    if (queue.launch_until == Contender::kUnset) {
      queue.launch_until = until;
      queue.offers_cores = offers_cores;
    }
    queue.preempted = arbiter_.must_yield(queue);
    if (queue.preempted || until < queue.launch_until - kBoundSlackNs || (offers_cores && !queue.offers_cores)) {
      queue.ask_to_yield();
    }
  }
}

void Engine::decide() noexcept {
  const int64_t now = arbiter_.now();
  // A process looks at the board after writing on it, so of two that change at once, one sees the other.
  constexpr int kMostRounds = 3;
  for (int round = 0;; ++round) {
    if (member_) arbiter_.observe(member_->look(now));
    arbiter_.decide();
    steer_launches();
    if (!member_) return;
    if (round > 0) member_->tell_rivals(arbiter_.capacity(), now);
    if (round == kMostRounds || !member_->publish(arbiter_.claim(), now)) return;
  }
}

Queue* Engine::queue_for_worker() const noexcept {
  auto* const leader = static_cast<Queue*>(decision().leader);
  const bool launches = leader && (leader->helpers == 0 || leader->occupying()) && task_of(*leader) == Task::launch;
  const auto* const chore = chores_.top();
  if (launches && (!chore || leader->verdict.rank < chore->key)) return leader;
  return chore ? chore->item : nullptr;
}

void Engine::rouse() noexcept {
  auto* const leader = static_cast<Queue*>(decision().leader);
  if (!leader && !chores_.top()) return;
  const bool needs_timekeeper = decision().alarm < alarm_kept_;
  const bool has_helper = leader && leader->helpers > 0 && !leader->busy();
  if (has_helper && leader->sleepers > 0 && (needs_timekeeper || task_of(*leader) == Task::launch)) {
    leader->changed.notify_all();
  }
  if (queue_for_worker() || (needs_timekeeper && !has_helper)) workers_.summon();
}

}  // namespace keel
