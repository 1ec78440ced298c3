#include "shmem/pulse.h"

#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "base/futex.h"
#include "base/linux.h"
#include "base/parsing.h"
#include "base/process.h"
#include "base/text.h"
#include "base/time.h"
#include "shmem/segment.h"

namespace keel::shmem {
namespace {

constexpr int64_t kPollNs = 100'000'000;
using Word = std::atomic<uint32_t>;

// The whole of a pulse's page. The greeting that carries it has the magic number and the version.
Word& word_of(const Segment& page) { return *reinterpret_cast<Word*>(page.data()); }

std::shared_ptr<Segment> open_page(Fd descriptor) {
  return Segment::open(std::move(descriptor), sizeof(Word), Access::read_only, Segment::Use::plumbing);
}

// Has the kernel mark `word` and wake one waiter if this thread dies. A pthread mutex would do the same, but it keeps
// pointers beside the word.
class OwnedFutex {
 public:
  explicit OwnedFutex(Word& word) : word_(word) {
    head_.futex_offset = reinterpret_cast<intptr_t>(&word) - reinterpret_cast<intptr_t>(&entry_);
    syscall(SYS_get_robust_list, 0, &libc_head_, &libc_size_);
    syscall(SYS_set_robust_list, &head_, sizeof head_);  // Where this is refused, the sockets still close.
    word = static_cast<uint32_t>(sys::thread_id()) | FUTEX_WAITERS;
    futex_wake(word);
  }
  OwnedFutex(const OwnedFutex&) = delete;
  OwnedFutex& operator=(const OwnedFutex&) = delete;
  ~OwnedFutex() {
    word_ = FUTEX_OWNER_DIED;
    futex_wake(word_);
    syscall(SYS_set_robust_list, libc_head_, libc_size_);
  }

 private:
  Word& word_;
  robust_list_head head_{{&entry_}, 0, nullptr};
  robust_list entry_{&head_.list};
  robust_list_head* libc_head_ = nullptr;
  size_t libc_size_ = sizeof(robust_list_head);
};

// Whether the kernel is tearing the process down. A first thread that merely ended before the others has no exit code.
bool is_dying(pid_t pid) noexcept try {
  constexpr size_t kFirstAfterName = 3;  // Fields as proc(5) numbers them.
  constexpr size_t kFlags = 9;
  constexpr size_t kExitCode = 52;
  constexpr int64_t kExiting = 0x4;  // PF_EXITING
  const std::string line = read_text(format("/proc/{}/stat", pid));
  const auto fields = split(std::string_view(line).substr(line.rfind(')') + 1), " \n");
  const auto field = [&](size_t number) { return parse_integer(fields[number - kFirstAfterName]).value_or(0); };
  return fields.size() > kExitCode - kFirstAfterName && (field(kFlags) & kExiting) && field(kExitCode) != 0;
} catch (const std::exception&) {
  return false;
}

}  // namespace

class Pulse {
 public:
  Pulse() : thread_(start_thread("keel-pulse", [this] { run(); })) {
    while (word_of(*page_) == 0) futex_wait(word_of(*page_), 0, Deadline::never());
  }
  Pulse(const Pulse&) = delete;
  Pulse& operator=(const Pulse&) = delete;
  ~Pulse() {
    change([&] { over_ = true; });
    thread_.join();
  }

  [[nodiscard]] int descriptor() const noexcept { return for_peers_.get(); }

  void add(int socket, pid_t pid) {
    change([&] { watched_[socket] = {pid, now_ns() + kPollNs}; });
  }
  void remove(int socket) noexcept {
    change([&] { watched_.erase(socket); });
  }
  void follow(int socket, Fd peers_pulse) {
    struct stat status{};
    fstat(peers_pulse.get(), &status);
    auto page = open_page(std::move(peers_pulse));
    change([&] {
      const auto self = watched_.find(socket);
      if (self == watched_.end()) return;
      // Connections to one process share a mapping, and so one of the few places in a wait.
      const auto twin = std::ranges::find_if(
          watched_, [&](const auto& entry) { return entry.second.page && entry.second.inode == status.st_ino; });
      self->second.page = twin == watched_.end() ? page : twin->second.page;
      self->second.inode = status.st_ino;
    });
  }

 private:
  struct Watched {
    pid_t pid = 0;
    int64_t ask_at_ns = 0;
    ino_t inode = 0;
    std::shared_ptr<Segment> page;
  };
  struct Wait {
    std::array<sys::AwaitedWord, sys::kMostAwaitedWords> words{};
    std::array<std::shared_ptr<Segment>, sys::kMostAwaitedWords> pages;
    size_t count = 0;
    bool complete = true;  // Every peer is among the words.

    void add(const Word& word, uint32_t value, const std::shared_ptr<Segment>& page) noexcept {
      if (page && std::find(pages.begin(), pages.begin() + count, page) != pages.begin() + count) return;
      if (count == words.size()) {
        complete = false;
        return;
      }
      pages[count] = page;
      words[count++] = {.value = value, .address = reinterpret_cast<uintptr_t>(&word)};
    }
  };

  template <class Change>
  void change(Change&& apply) {
    {
      const std::lock_guard lock(mutex_);
      std::forward<Change>(apply)();
      ++bell_;
    }
    futex_wake(bell_);
  }

  // Adds a living peer to `wait`.
  static bool lives(Watched& peer, Wait& wait) noexcept {
    if (!peer.page) {
      wait.complete = false;
      if (now_ns() < peer.ask_at_ns) return true;
      peer.ask_at_ns = now_ns() + (kPollNs / 2);
      return !is_dying(peer.pid);
    }
    const Word& word = word_of(*peer.page);
    const uint32_t value = word;
    if (value & FUTEX_OWNER_DIED) {
      futex_wake(word);  // The kernel woke only one of those who watch it.
      return false;
    }
    wait.add(word, value, peer.page);
    return true;
  }

  void run() noexcept {
    const OwnedFutex pulse(word_of(*page_));
    for (;;) {
      Wait wait;
      std::unique_lock lock(mutex_);
      if (over_) return;
      const uint32_t rung = bell_;
      wait.add(bell_, rung, nullptr);
      for (auto next = watched_.begin(); next != watched_.end();) {
        const auto entry = next++;
        if (lives(entry->second, wait)) continue;
        shutdown(entry->first, SHUT_RDWR);
        watched_.erase(entry);
      }
      lock.unlock();
      const Deadline soon = Deadline::after(kPollNs);
      const timespec soon_time = timespec_of(soon.ns());
      const timespec* until = wait.complete ? nullptr : &soon_time;
      if (wait.count == 1) {
        futex_wait(bell_, rung, wait.complete ? Deadline::never() : soon);
      } else if (sys::await_any_word(wait.words.data(), wait.count, until) < 0 && errno != EAGAIN &&
                 errno != ETIMEDOUT) {
        futex_wait(bell_, rung, soon);  // The kernel is too old.
      }
    }
  }

  std::shared_ptr<Segment> page_ = Segment::create(sizeof(Word), Segment::Use::plumbing);
  Fd for_peers_ = page_->descriptor(Access::read_only);
  std::mutex mutex_;
  std::map<int, Watched> watched_;  // By socket.
  bool over_ = false;
  Word bell_{0};
  std::thread thread_;
};

namespace {

struct CurrentPulse {
  std::mutex mutex;
  std::weak_ptr<Pulse> pulse;
};
constinit PerProcess<CurrentPulse> current_pulse;

}  // namespace

std::shared_ptr<Pulse> own_pulse() {
  CurrentPulse& current = current_pulse.get();
  const std::lock_guard lock(current.mutex);
  std::shared_ptr<Pulse> pulse = current.pulse.lock();
  if (!pulse) current.pulse = pulse = std::make_shared<Pulse>();
  return pulse;
}

int descriptor_of(const Pulse& pulse) noexcept { return pulse.descriptor(); }

PeerPulse::PeerPulse(Fd descriptor) : page_(open_page(std::move(descriptor))) {}

bool PeerPulse::has_stopped() const noexcept { return (word_of(*page_) & FUTEX_OWNER_DIED) != 0; }

DeathWatch::DeathWatch(int socket, pid_t pid) : pulse_(own_pulse()), socket_(socket) { pulse_->add(socket, pid); }

DeathWatch::~DeathWatch() { pulse_->remove(socket_); }

int DeathWatch::own_descriptor() const noexcept { return pulse_->descriptor(); }

void DeathWatch::follow(Fd peers_pulse) { pulse_->follow(socket_, std::move(peers_pulse)); }

void unload_pulse() noexcept {
  if (const CurrentPulse* current = current_pulse.peek(); current && current->pulse.expired()) current_pulse.destroy();
}

}  // namespace keel::shmem
