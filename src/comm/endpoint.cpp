#include "comm/endpoint.h"

#include <keel/link.h>

namespace keel::comm {
namespace {

constexpr int64_t kLookInNs = 1'000'000;
// With fewer polls than this between two looks, the caller is mostly doing something else.
constexpr uint32_t kAttentivePolls = 4;
constexpr uint32_t kPollsPerClock = 16;
constexpr int kQuickPolls = 64;
constexpr int64_t kThreadSpinNs = 50'000;

}  // namespace

void Endpoint::note_poll() noexcept {
  const uint32_t polls = polls_.load(std::memory_order_relaxed) + 1;
  polls_.store(polls, std::memory_order_relaxed);
  attend();
  if (polls % kPollsPerClock == 0) put_off_look();
}

// Waking that thread on a busy core costs far more than moving its timer.
void Endpoint::put_off_look() noexcept {
  const int64_t now = now_ns();
  if (now - put_off_ns_ < kLookInNs * 3 / 4) return;
  put_off_ns_ = now;
  attachment_.serve_instead_at(now + kLookInNs);
}

Poller::Pace Endpoint::poll() noexcept {
  const Turn turn(*this);
  note_poll();
  return step();
}

[[gnu::flatten]] bool Endpoint::poll_until(const Completion& awaited) noexcept {
  {
    const Turn turn(*this);
    note_poll();
    for (int i = 0; i < kQuickPolls && !awaited.ended() && finished_.empty() && step() == Pace::idle; ++i) {
    }
  }
  return awaited.ended();
}

void Endpoint::leave() noexcept {
  const Turn turn(*this);
  if (attended_) rest();
}

Deadline Endpoint::serve() noexcept {
  // Without the lock, which a polling caller holds most of the time.
  if (polls_.exchange(0, std::memory_order_relaxed) >= kAttentivePolls ||
      caller_inside_.load(std::memory_order_relaxed)) {
    return Deadline::after(kLookInNs);
  }
  const Turn turn(*this);
  const Pace pace = step();
  if (pace == Pace::moved) moved_ns_ = now_ns();
  if (pace == Pace::moved || (pace == Pace::idle && expects_news() && now_ns() - moved_ns_ < kThreadSpinNs)) {
    return Deadline::after(0);
  }
  rest();
  return Deadline::never();
}

Poller::Pace Endpoint::step() noexcept {
  if (!attachment_) return Pace::idle;
  Pace pace = Pace::moved;
  try {
    pace = advance();
  } catch (...) {
    break_down(current_error());
  }
  if (has_chores_) settle();
  return pace;
}

void Endpoint::settle() noexcept {
  while (has_chores_ && attachment_) {
    has_chores_ = false;
    try {
      do_chores();
    } catch (...) {
      break_down(current_error());
    }
  }
}

void Endpoint::start_attending() noexcept {
  attended_ = true;
  attachment_.serve_at(now_ns() + kLookInNs);
}

void Endpoint::rest() noexcept {
  attended_ = false;
  polls_.store(0, std::memory_order_relaxed);
  if (!attachment_) return;
  try {
    int32_t descriptor = -1;
    int64_t timeout_ns = KEEL_FOREVER;
    if (native_ && wants_news()) check_transport(table().arm(native_, &descriptor, &timeout_ns));
    if (descriptor >= 0 && timeout_ns != 0) attachment_.serve_when_readable(descriptor);
    attachment_.serve_at(std::min(Deadline::after(timeout_ns).ns(), alarm_ns()));
  } catch (...) {
    break_down(current_error());
    attachment_.serve_at(alarm_ns());
  }
}

void Endpoint::end_turn() noexcept {
  if (has_chores_) {
    attend();
    settle();
  }
  if (request_count_ == 0 && holders_.load(std::memory_order_relaxed) == 0 && attachment_) abandon();
  const bool was_last = std::exchange(was_last_, false);
  Request* next = finished_.take_all();
  caller_inside_.store(false, std::memory_order_relaxed);
  mutex_.unlock();
  while (next) {
    const Ref<Request> request = Ref<Request>::adopt(next);
    next = RequestList::after(*request);
    request->end();
  }
  if (was_last) join_progress_threads();
}

void Endpoint::drop_holder() noexcept {
  const Turn turn(*this);
  --holders_;
}

void Endpoint::admit(Request& request, RequestList& list) {
  if (request_count_ >= KEEL_MAX_REQUESTS && request.role != Request::Role::close) {
    fail(KEEL_WOULD_BLOCK, "{} has {} unfinished requests, which is the limit", address(), request_count_);
  }
  ++request_count_;
  request.count();
  request.retain();
  list.push(request);
}

void Endpoint::finish(Request& request, const Error& error) noexcept {
  request.completion().error = error;
  finish(request);
}

void Endpoint::finish_all(RequestList& list, const Error& error) noexcept {
  while (!list.empty()) finish(*list.first(), error);
}

void Endpoint::destroy_native() noexcept {
  attachment_.forget_descriptor();
  if (native_) table().destroy(std::exchange(native_, nullptr));
}

void Endpoint::shut_down() noexcept {
  destroy_native();
  was_last_ = attachment_.detach() || was_last_;
}

}  // namespace keel::comm
