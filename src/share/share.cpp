#include "share/share.h"

#include <sys/socket.h>

#include <map>

#include "base/log.h"
#include "share/exchange.h"
#include "shmem/random.h"

namespace keel::share {
namespace {

class Offers {
 public:
  void add(uint64_t secret, std::shared_ptr<Offer> offer) {
    const std::lock_guard lock(mutex_);
    by_secret_.emplace(secret, std::move(offer));
  }
  void remove(uint64_t secret) noexcept {
    const std::lock_guard lock(mutex_);
    by_secret_.erase(secret);
  }
  std::shared_ptr<Offer> find(uint64_t secret) {
    const std::lock_guard lock(mutex_);
    const auto found = by_secret_.find(secret);
    return found == by_secret_.end() ? nullptr : found->second;
  }

 private:
  std::mutex mutex_;
  std::map<uint64_t, std::shared_ptr<Offer>> by_secret_;
};

// One import, from its connection until the exporter owes it nothing more.
class Visit final : public Party, private Completion::Watcher {
 public:
  Visit(std::unique_ptr<shmem::Channel> channel, std::shared_ptr<Offers> offers) noexcept
      : channel_(std::move(channel)), offers_(std::move(offers)) {}
  ~Visit() override {
    if (duty_.event) duty_.event->completion().unwatch(*this);
  }

  [[nodiscard]] int descriptor() const noexcept override { return channel_->descriptor(); }
  [[nodiscard]] bool has_handle() const noexcept override { return false; }

  bool attend() override {
    Request request;
    if (!receive(*channel_, request)) return true;
    if (!offers_) fail(KEEL_PROTOCOL_ERROR, "process {} asked twice", channel_->peer_pid());
    const std::shared_ptr<Offer> offer = std::exchange(offers_, nullptr)->find(request.secret);
    if (!offer) {
      send(*channel_,
           Reply{.admission = Result(Error(KEEL_NOT_FOUND, "its exporter has released the share, or it is mistyped"))});
      return false;
    }
    {
      const std::lock_guard lock(mutex_);  // So that a flush that follows the reply finds the duty.
      duty_ = offer->answer(request, *channel_);
    }
    if (!duty_.event) return duty_.loan != nullptr;
    duty_.event->completion().watch(*this);
    duty_.event->leave();
    flush();
    return true;
  }

  void flush() noexcept override {
    const std::lock_guard lock(mutex_);
    if (!duty_.event || !duty_.event->completion().ended() || std::exchange(told_, true)) return;
    // If this fails, the importer is gone, or learns from the hang-up.
    try {
      send(*channel_, Result(duty_.event->completion().error));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    }
    shutdown(descriptor(), SHUT_RDWR);  // Which has the exchange dismiss this visit.
  }

 private:
  void on_end() noexcept override { flush(); }

  std::unique_ptr<shmem::Channel> channel_;
  std::shared_ptr<Offers> offers_;  // Until the request has come.
  std::mutex mutex_;
  Offer::Duty duty_;
  bool told_ = false;
};

// Where importers connect. One serves all of a process's shares.
class Door final : public Party {
 public:
  const uint64_t address = shmem::random_number();
  const std::shared_ptr<Offers> offers = std::make_shared<Offers>();

  [[nodiscard]] int descriptor() const noexcept override { return acceptor_.descriptor(); }

  bool attend() override {
    const keel_status status = guard([&] {
      if (auto channel = acceptor_.accept()) enlist(std::make_shared<Visit>(std::move(channel), offers));
    });
    if (status != KEEL_OK) {
      log(KEEL_LOG_WARNING, "an importer has to wait: {}", last_error());
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    return true;
  }

 private:
  shmem::Acceptor acceptor_{socket_name(address)};
};

struct CurrentDoor {
  std::mutex mutex;
  std::weak_ptr<OpenDoor> door;
};
constinit PerProcess<CurrentDoor> current_door;

}  // namespace

// Keeps a door attended to for as long as some share needs it.
class OpenDoor {
 public:
  static std::shared_ptr<OpenDoor> get() {
    CurrentDoor& current = current_door.get();
    const std::lock_guard lock(current.mutex);
    std::shared_ptr<OpenDoor> door = current.door.lock();
    if (!door) current.door = door = std::make_shared<OpenDoor>();
    return door;
  }

  OpenDoor() { enlist(door_); }
  OpenDoor(const OpenDoor&) = delete;
  OpenDoor& operator=(const OpenDoor&) = delete;
  ~OpenDoor() { dismiss(*door_); }

  [[nodiscard]] uint64_t address() const noexcept { return door_->address; }
  [[nodiscard]] Offers& offers() const noexcept { return *door_->offers; }

 private:
  std::shared_ptr<Door> door_ = std::make_shared<Door>();
};

Share::Share(std::shared_ptr<Offer> offer)
    : Object(kKind),
      offer_(std::move(offer)),
      door_(OpenDoor::get()),
      secret_(shmem::random_number()),
      token_(Token{door_->address(), secret_}.text()) {
  door_->offers().add(secret_, offer_);
}

Share::~Share() {
  door_->offers().remove(secret_);
  offer_->revoke();
  // A waiter can see an event end before its watchers do, and may be about to leave by _exit().
  if (offer_->subject() == Subject::event) flush_parties();
}

void unload_shares() noexcept {
  unload_exchange();
  if (const CurrentDoor* current = current_door.peek(); current && current->door.expired()) current_door.destroy();
}

}  // namespace keel::share
