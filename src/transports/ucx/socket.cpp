#include "socket.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "base/settings.h"

namespace keel::ucx {
namespace {

// The kernel asks after a silent peer in whole seconds, and must ask once before it gives up.
constexpr int64_t kLeastPeerTimeoutNs = 2'000'000'000;
constexpr int64_t kMostPeerTimeoutNs = 3'600'000'000'000;

int look_up(const Address& address, int flags, std::vector<SocketAddress>& results) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error = getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found);
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> free_found(found, freeaddrinfo);
  for (const addrinfo* entry = found; entry; entry = entry->ai_next) {
    std::memcpy(&results.emplace_back(SocketAddress{.bytes = entry->ai_addrlen}).storage, entry->ai_addr,
                entry->ai_addrlen);
  }
  return error;
}

}  // namespace

Options::Options(std::span<const keel_attr> given) {
  for (const keel_attr& option : given) {
    if (std::strcmp(option.name, "peer_timeout_ns") != 0) {
      refuse("options: tcp:// has no option '{}'; it takes window_bytes and peer_timeout_ns", option.name);
    }
    if (option.kind != KEEL_ATTR_INT) refuse("peer_timeout_ns: expected an int");
    if (option.integer < kLeastPeerTimeoutNs || option.integer > kMostPeerTimeoutNs) {
      refuse("peer_timeout_ns: expected {} to {}, got {}", kLeastPeerTimeoutNs, kMostPeerTimeoutNs, option.integer);
    }
    peer_timeout_ns = option.integer;
  }
}

SocketAddress SocketAddress::of(int socket, decltype(&getsockname) name_of) noexcept {
  SocketAddress address;
  name_of(socket, reinterpret_cast<sockaddr*>(&address.storage), &address.bytes);
  return address;
}

Address SocketAddress::numeric() const {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(get(), bytes, host.data(), host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return {host.data(), static_cast<int>(parse_integer(port.data()).value_or(0))};
}

Address Address::parse(std::string_view text) {
  constexpr std::string_view kScheme = "tcp://";
  const auto expect = [&](bool holds, std::string_view what) {
    if (!holds) refuse("address: expected {}, got '{}'", what, text);
  };
  expect(text.starts_with(kScheme), "tcp://HOST:PORT");
  std::string_view rest = text.substr(kScheme.size());
  if (rest.ends_with('/')) rest.remove_suffix(1);
  const size_t colon = rest.rfind(':');
  expect(colon != std::string_view::npos && !rest.ends_with(']'), "a port after the host, as in tcp://HOST:PORT");

  std::string_view host = rest.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else {
    expect(host.find(':') == std::string_view::npos, "brackets around an IPv6 host, as in tcp://[::1]:PORT");
  }
  expect(!host.empty() && host != "*", "a host: 127.0.0.1 is this machine alone, and 0.0.0.0 listens to any");
  expect(host.find_first_of(" \t\r\n/@[]") == std::string_view::npos, "a host's name or number");
  const int64_t port = parse_integer(rest.substr(colon + 1)).value_or(-1);
  expect(port >= 0 && port <= UINT16_MAX, "a port from 0 to 65535");
  return {std::string(host), static_cast<int>(port)};
}

std::string Address::text() const {
  return host.find(':') == std::string::npos ? format("tcp://{}:{}", host, port) : format("tcp://[{}]:{}", host, port);
}

std::vector<SocketAddress> Address::resolve_number() const {
  std::vector<SocketAddress> results;
  look_up(*this, AI_NUMERICHOST, results);
  return results;
}

std::vector<SocketAddress> Address::resolve() const {
  std::vector<SocketAddress> results;
  if (const int error = look_up(*this, 0, results); error != 0) {
    // Only a name server that may yet answer is worth another try.
    fail(error == EAI_AGAIN ? KEEL_NOT_FOUND : KEEL_INVALID_ARGUMENT, "address: cannot find the host '{}': {}", host,
         gai_strerror(error));
  }
  return results;
}

std::unique_ptr<Socket> Socket::create(int family) {
  const std::lock_guard no_fork(process_mutex());
  const int number = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  return number < 0 ? nullptr : std::make_unique<Socket>(number);
}

std::unique_ptr<Socket> Socket::accept() const {
  const std::lock_guard no_fork(process_mutex());
  const int number = accept4(get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
  return number < 0 ? nullptr : std::make_unique<Socket>(number);
}

void Socket::set(int level, int option, int value) const {
  if (setsockopt(get(), level, option, &value, sizeof value) != 0) fail_with_errno("setsockopt");
}

void Socket::configure(const Options& options) const {
  const int seconds = options.peer_timeout_ms() / 1000;
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(IPPROTO_TCP, TCP_USER_TIMEOUT, options.peer_timeout_ms());
  set(IPPROTO_TCP, TCP_KEEPIDLE, seconds / 2);
  set(IPPROTO_TCP, TCP_KEEPINTVL, std::max(seconds / 10, 1));
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
}

}  // namespace keel::ucx
