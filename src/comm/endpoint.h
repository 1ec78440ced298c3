// What a link and a listener have in common: a transport's endpoint, the lock that keeps its calls apart, and
// unfinished requests. Either a caller is polling it and the progress thread looks in every millisecond, or it is armed
// and that thread sleeps on its descriptor. So a busy link makes no system call, and an idle one takes no time.
#pragma once

#include "comm/progress.h"
#include "comm/request.h"
#include "comm/route.h"

namespace keel::comm {

// For code that cannot throw.
template <class... Args>
Error make_error(keel_status status, fmt::format_string<Args...> pattern, Args&&... args) noexcept {
  try {
    return {status, format_packed(pattern, fmt::make_format_args(args...))};
  } catch (...) {
    return current_error();
  }
}

class Endpoint : public Served, public Poller {
 public:
  [[nodiscard]] const std::string& address() const noexcept { return route_.address; }
  // Whether its transport moves the memory where it is, with no copy through the host.
  [[nodiscard]] bool carries(const Piece& piece) const noexcept {
    if (!piece.on_device()) return true;
    const char* const driver = route_.transport->device_driver;
    const Processor& processor = piece.tensor->processor();
    return !piece.strided && driver && processor.has_addresses() && processor.driver().name() == driver;
  }

  Pace poll() noexcept final;
  // Polls a few times, while that is all that can be done. True if `awaited` has ended.
  [[nodiscard]] bool poll_until(const Completion& awaited) noexcept;
  void leave() noexcept final;
  Deadline serve() noexcept final;
  virtual void cancel(Request& request) noexcept = 0;
  virtual void abort() noexcept = 0;

  // Handles keep it open, as unfinished requests do.
  void add_holder() noexcept { ++holders_; }
  void drop_holder() noexcept;

 protected:
  // Holds the lock. At its end it does the chores, unlocks, and then ends the requests that were finished meanwhile.
  class Turn {
   public:
    explicit Turn(Endpoint& endpoint) : endpoint_(endpoint) { endpoint.mutex_.lock(); }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { endpoint_.end_turn(); }

   private:
    Endpoint& endpoint_;
  };

  explicit Endpoint(Route route) noexcept : route_(std::move(route)) {}

  // These are called under the lock. What the first two throw goes to `break_down`.
  virtual Pace advance() = 0;
  // What was put off, because a transport must not be called from inside its own call.
  virtual void do_chores() = 0;
  virtual void break_down(const Error& error) noexcept = 0;
  // Nobody can use it any more.
  virtual void abandon() noexcept = 0;
  // When `advance` is due although nothing has happened.
  [[nodiscard]] virtual int64_t alarm_ns() const noexcept = 0;
  // Whether news from the transport is wanted at all, and whether it is worth spinning for.
  [[nodiscard]] virtual bool wants_news() const noexcept { return true; }
  [[nodiscard]] virtual bool expects_news() const noexcept { return false; }

  [[nodiscard]] const keel_transport& table() const noexcept { return *route_.transport; }
  [[nodiscard]] int64_t request_count() const noexcept { return request_count_; }

  // Takes a reference, unless there are too many requests.
  void admit(Request& request, RequestList& list);
  void finish(Request& request) noexcept {
    --request_count_;
    finished_.push(request);
  }
  void finish(Request& request, const Error& error) noexcept;
  void finish_all(RequestList& list, const Error& error) noexcept;

  // Follows any use of the transport by a caller, since that undoes its arming.
  void attend() noexcept {
    caller_inside_.store(true, std::memory_order_relaxed);
    if (!attended_) start_attending();
  }
  void destroy_native() noexcept;
  // Lets go of the transport and the progress thread, for good.
  void shut_down() noexcept;

  Route route_;
  void* native_ = nullptr;
  Attachment attachment_;
  bool has_chores_ = false;

 private:
  void note_poll() noexcept;
  void put_off_look() noexcept;
  Pace step() noexcept;
  void settle() noexcept;
  void start_attending() noexcept;
  void rest() noexcept;
  void end_turn() noexcept;

  std::mutex mutex_;
  RequestList finished_;
  int64_t request_count_ = 0;
  std::atomic<int64_t> holders_{0};
  std::atomic<uint32_t> polls_{0};          // By callers, since the progress thread last looked.
  int64_t moved_ns_ = 0;                    // When that thread last got something done.
  int64_t put_off_ns_ = 0;                  // When a caller last put off its look.
  std::atomic<bool> caller_inside_{false};  // One step can take longer than that thread waits between looks.
  bool attended_ = false;
  bool was_last_ = false;
};

// The user's hold on a link or a listener.
template <class Target, Kind kHandleKind>
class EndpointHandle final : public Object {
 public:
  static constexpr Kind kKind = kHandleKind;
  explicit EndpointHandle(Target& target) noexcept : Object(kKind), target_(target) { target.add_holder(); }
  ~EndpointHandle() override { target_->drop_holder(); }

  Target* operator->() const noexcept { return target_.get(); }
  Target& operator*() const noexcept { return *target_; }

 private:
  Ref<Target> target_;
};

}  // namespace keel::comm
