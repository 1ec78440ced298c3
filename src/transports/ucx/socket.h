// Addresses, and the TCP sockets that Keel makes for them.
#pragma once

#include <keel/attr.h>
#include <sys/socket.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "process.h"

namespace keel::ucx {

struct Options {
  explicit Options(std::span<const keel_attr> given);
  [[nodiscard]] int peer_timeout_ms() const noexcept { return static_cast<int>(peer_timeout_ns / 1'000'000); }

  int64_t peer_timeout_ns = 10'000'000'000;
};

struct Address;

struct SocketAddress {
  // A socket's own address (getsockname) or its peer's (getpeername). All zero if it has none.
  static SocketAddress of(int socket, decltype(&getsockname) name_of) noexcept;

  [[nodiscard]] const sockaddr* get() const noexcept { return reinterpret_cast<const sockaddr*>(&storage); }
  [[nodiscard]] Address numeric() const;

  sockaddr_storage storage{};
  socklen_t bytes = sizeof storage;
};

// tcp://HOST:PORT
struct Address {
  static Address parse(std::string_view text);

  [[nodiscard]] std::string text() const;
  // Without a name server, so it is empty unless the host is a number.
  [[nodiscard]] std::vector<SocketAddress> resolve_number() const;
  // It may block, and is never empty.
  [[nodiscard]] std::vector<SocketAddress> resolve() const;

  bool operator==(const Address&) const = default;

  std::string host;
  int port = 0;
};

// It does not block, and neither exec() nor fork() inherits it.
class Socket {
 public:
  // These give nothing, and leave errno set, when the system call fails.
  static std::unique_ptr<Socket> create(int family);
  [[nodiscard]] std::unique_ptr<Socket> accept() const;

  explicit Socket(int number) : descriptor_(number, "socket"), hidden_(number) {}

  [[nodiscard]] int get() const noexcept { return descriptor_.get(); }
  void set(int level, int option, int value) const;
  // For a connection: small messages leave at once, and the kernel notices a peer that has gone silent.
  void configure(const Options& options) const;

 private:
  Descriptor descriptor_;
  HiddenFromChildren hidden_;
};

}  // namespace keel::ucx
