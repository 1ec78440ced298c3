// Noticing at once that a peer has died. Its sockets close only after the kernel has freed its memory, which takes a
// second for a large process. But robust futexes are released before that. So each process has a thread that owns one,
// its pulse, in a page that peers map read-only. The same thread sleeps on the pulses of this process's peers.
#pragma once

#include <sys/types.h>

#include <memory>

#include "shmem/fd.h"

namespace keel::shmem {

// This process's pulse and its thread, which last while anything holds them.
class Pulse;
std::shared_ptr<Pulse> own_pulse();
// What a peer needs to follow it.
int descriptor_of(const Pulse& pulse) noexcept;

class Segment;

// Another process's pulse, for one who looks at it now and then.
class PeerPulse {
 public:
  explicit PeerPulse(Fd descriptor);
  // The process has died, or has let go of its pulse.
  [[nodiscard]] bool has_stopped() const noexcept;

 private:
  std::shared_ptr<Segment> page_;
};

// Shuts a connected socket down when the process at its other end dies. Packets already in it can still be read.
class DeathWatch {
 public:
  // The socket outlasts this. Until `follow`, /proc is asked about `pid` ten times a second.
  DeathWatch(int socket, pid_t pid);
  DeathWatch(const DeathWatch&) = delete;
  DeathWatch& operator=(const DeathWatch&) = delete;
  ~DeathWatch();

  // What the peer needs for its own `follow`.
  [[nodiscard]] int own_descriptor() const noexcept;
  void follow(Fd peers_pulse);

 private:
  std::shared_ptr<Pulse> pulse_;
  int socket_;
};

void unload_pulse() noexcept;

}  // namespace keel::shmem
