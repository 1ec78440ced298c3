// How two sockets meet. UCX believes whatever it reads, so it reads nothing until the other side has shown that it is
// a live Keel, by answering a random challenge. That keeps out strangers and garbage, but it is not authentication.
#pragma once

#include <array>
#include <future>
#include <list>
#include <memory>
#include <optional>

#include "channel.h"
#include "socket.h"

namespace keel::ucx {

// The listener speaks first. Each side sends its name, its version and a challenge, and then the other's challenge
// with every bit turned over.
class Greeting {
 public:
  enum class Role : uint8_t { listener, caller };
  explicit Greeting(Role role);

  // Whether both sides have answered. Throws if the other has gone, or is a stranger.
  bool advance(int socket);

 private:
  struct Words {
    std::array<char, 8> name;
    uint64_t version;
    uint64_t challenge;
    uint64_t answer;
  };
  void speak(int socket, size_t up_to);

  Role role_;
  Words mine_{};
  Words theirs_{};
  size_t spoken_ = 0;
  size_t heard_ = 0;
};

// What the table calls an endpoint.
class Endpoint {
 public:
  Endpoint() = default;
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  virtual ~Endpoint() = default;
  virtual void arm(int32_t& descriptor, int64_t& timeout_ns) = 0;
};

class Listener final : public Endpoint {
 public:
  Listener(Address address, const Options& options);

  [[nodiscard]] const std::string& address() const noexcept { return address_; }
  [[nodiscard]] const Options& options() const noexcept { return options_; }
  // The next caller that has been greeted, or nothing.
  std::unique_ptr<Socket> accept();
  void arm(int32_t& descriptor, int64_t& timeout_ns) override;

 private:
  struct Caller {
    std::unique_ptr<Socket> socket;
    int64_t admitted_ns;
    Greeting greeting{Greeting::Role::listener};
  };

  void bind_first(const Address& address);
  bool watch(int operation, const Socket& socket, uint32_t events) noexcept;
  void admit_callers();
  std::unique_ptr<Socket> forget(std::list<Caller>::iterator caller) noexcept;

  Options options_;
  std::string address_;
  Descriptor events_;
  std::unique_ptr<Socket> socket_;
  std::list<Caller> callers_;  // Oldest first.
  bool starved_ = false;       // Of descriptors or room, so a waiting caller must not wake anyone for now.
};

// Tries each address of a host in turn. It waits through the channel's descriptor, and leaves its socket there.
class Dialer {
 public:
  Dialer(Address address, const Options& options, Channel& channel);

  // Whether the listener has been greeted. KEEL_NOT_FOUND says that nobody listens.
  bool advance();

 private:
  void look_up_name();
  void dial_next();

  Address address_;
  Options options_;
  Channel& channel_;
  std::future<std::vector<SocketAddress>> lookup_;
  std::vector<SocketAddress> targets_;
  size_t dialled_ = 0;
  int last_error_ = 0;
  std::optional<Greeting> greeting_;
};

}  // namespace keel::ucx
