// Small packets and descriptors between two processes of one user, over a Unix socket with an abstract name: there is
// no file, and the name goes with its listener. Nothing here blocks but `wait`, and nothing raises SIGPIPE.
//
// A channel's descriptor hangs up within milliseconds of the peer's death, even if the peer is huge or has forked, and
// watching for that takes no CPU. A thread runs while the process has a channel or an acceptor, and the last joins it.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/time.h"
#include "shmem/pulse.h"

namespace keel::shmem {

inline constexpr size_t kLongestSocketName = 107;
inline constexpr size_t kMostDescriptorsInPacket = 8;

class Channel {
 public:
  struct Packet {
    size_t bytes = 0;
    std::vector<Fd> descriptors;
  };

  // Null if the listener's backlog is full, so try again. Fails with KEEL_NOT_FOUND if nothing listens at `name`, with
  // KEEL_PERMISSION_DENIED if another user does, and with KEEL_PEER_LOST. It does not wait for the listener to accept.
  static std::unique_ptr<Channel> connect(std::string_view name);

  Channel(Fd socket, pid_t peer_pid);

  // For poll and epoll. Call `receive` whenever it is readable: the peer's pulse comes that way.
  [[nodiscard]] int descriptor() const noexcept { return socket_.get(); }
  // As the kernel vouches for it; 0 if the peer is outside this pid namespace.
  [[nodiscard]] pid_t peer_pid() const noexcept { return peer_pid_; }

  // Sends at least one byte, whole. False if the socket is full. Fails with KEEL_PEER_LOST. Safe from any thread.
  [[nodiscard]] bool send(std::span<const std::byte> bytes, std::span<const int> descriptors = {}) const;
  // Nothing, if no packet is there. Fails with KEEL_PEER_LOST once the peer has closed or died and all that it sent has
  // been read, and with KEEL_PROTOCOL_ERROR for a packet longer than `buffer`. One thread calls it at a time.
  [[nodiscard]] std::optional<Packet> receive(std::span<std::byte> buffer);
  // Until the descriptor is readable or has hung up. False if the deadline comes first.
  [[nodiscard]] bool wait(Deadline deadline) const;

 private:
  std::optional<Packet> receive_any(std::span<std::byte> buffer);

  Fd socket_;
  pid_t peer_pid_;
  DeathWatch watch_;
  bool greeted_ = false;
};

class Acceptor {
 public:
  // Fails with KEEL_INVALID_STATE if the name is taken.
  explicit Acceptor(std::string_view name);

  // Readable while a connection waits.
  [[nodiscard]] int descriptor() const noexcept { return socket_.get(); }
  // Null if none waits. Those of other users, and of peers that have left, are dropped. After a failure, such as a
  // lack of descriptors, the connection may still be waiting: do not call again at once.
  [[nodiscard]] std::unique_ptr<Channel> accept() const;

 private:
  std::shared_ptr<Pulse> pulse_ = own_pulse();  // Saves starting its thread for each connection.
  Fd socket_;
};

}  // namespace keel::shmem
