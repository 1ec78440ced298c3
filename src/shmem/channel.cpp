#include "shmem/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/error.h"
#include "base/futex.h"
#include "base/log.h"

namespace keel::shmem {
namespace {

// Each side's first packet, which carries its pulse.
struct Greeting {
  uint32_t magic = 0x6C65'656B;  // "keel"
  uint32_t version = 1;
  bool operator==(const Greeting&) const = default;
};

struct alignas(cmsghdr) Control {
  std::array<char, CMSG_SPACE(kMostDescriptorsInPacket * sizeof(int))> bytes{};
};

class Address {
 public:
  explicit Address(std::string_view name) : size_(offsetof(sockaddr_un, sun_path) + 1 + name.size()) {
    if (name.size() > kLongestSocketName) {
      fail(KEEL_LIMIT_EXCEEDED, "expected a socket name of at most {} bytes, got {}", kLongestSocketName, name.size());
    }
    name.copy(address_.sun_path + 1, name.size());  // The leading zero makes it abstract.
  }
  [[nodiscard]] const sockaddr* get() const noexcept { return reinterpret_cast<const sockaddr*>(&address_); }
  [[nodiscard]] socklen_t size() const noexcept { return size_; }

 private:
  sockaddr_un address_{.sun_family = AF_UNIX};
  socklen_t size_;
};

Fd open_socket() {
  return Fd::open("create a socket", [] { return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0); });
}

ucred peer_of(const Fd& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) fail_system("identify a peer");
  return peer;
}

[[noreturn]] void fail_lost(pid_t pid) { fail(KEEL_PEER_LOST, "process {} has died or hung up", pid); }

// `into` has room already, so that no failure can strand a descriptor.
void adopt_descriptors(const Fd::NoForks& held, msghdr& message, std::span<Fd> into) noexcept {
  size_t count = 0;
  for (cmsghdr* part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= part->cmsg_len; at += sizeof(int)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(part) + at, sizeof number);
      into[count++] = Fd(held, number);
    }
  }
}

}  // namespace

std::unique_ptr<Channel> Channel::connect(std::string_view name) {
  const Address address(name);
  Fd socket = open_socket();
  if (::connect(socket.get(), address.get(), address.size()) != 0) {
    if (errno == EAGAIN) return nullptr;
    if (errno == ECONNREFUSED) fail(KEEL_NOT_FOUND, "nothing listens there");
    fail_system("connect");
  }
  const ucred peer = peer_of(socket);
  if (peer.uid != geteuid()) {
    fail(KEEL_PERMISSION_DENIED, "it belongs to user {}, and this process to user {}", peer.uid, geteuid());
  }
  return std::make_unique<Channel>(std::move(socket), peer.pid);
}

Channel::Channel(Fd socket, pid_t peer_pid)
    : socket_(std::move(socket)), peer_pid_(peer_pid), watch_(socket_.get(), peer_pid) {
  const Greeting greeting;
  const int pulse = watch_.own_descriptor();
  (void)send(std::as_bytes(std::span(&greeting, 1)), {&pulse, 1});  // A new socket is not full.
}

bool Channel::send(std::span<const std::byte> bytes, std::span<const int> descriptors) const {
  if (descriptors.size() > kMostDescriptorsInPacket) fail(KEEL_INTERNAL, "too many descriptors for one packet");
  iovec data{const_cast<std::byte*>(bytes.data()), bytes.size()};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  Control control;
  if (!descriptors.empty()) {
    message.msg_control = &control;
    message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    auto* part = reinterpret_cast<cmsghdr*>(&control);
    *part = {.cmsg_len = CMSG_LEN(descriptors.size_bytes()), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(control.bytes.data() + CMSG_LEN(0), descriptors.data(), descriptors.size_bytes());
  }
  if (sendmsg(socket_.get(), &message, MSG_NOSIGNAL) >= 0) return true;
  if (errno == EAGAIN) return false;
  if (errno == EPIPE || errno == ECONNRESET || errno == ECONNREFUSED || errno == ENOTCONN) fail_lost(peer_pid_);
  fail_system("send to a peer");
}

std::optional<Channel::Packet> Channel::receive_any(std::span<std::byte> buffer) {
  iovec data{buffer.data(), buffer.size()};
  Control control;
  msghdr message{.msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  std::array<Fd, kMostDescriptorsInPacket> descriptors;
  ssize_t bytes = 0;
  {
    const Fd::NoForks held;
    bytes = recvmsg(socket_.get(), &message, MSG_CMSG_CLOEXEC);
    // A peer that left packets unread causes this once, ahead of the packets that it sent.
    if (bytes < 0 && errno == ECONNRESET) bytes = recvmsg(socket_.get(), &message, MSG_CMSG_CLOEXEC);
    if (bytes < 0 && errno == EAGAIN) return std::nullopt;
    if (bytes < 0) fail_system("receive from a peer");
    adopt_descriptors(held, message, descriptors);
  }
  if (bytes == 0) fail_lost(peer_pid_);
  if ((message.msg_flags & MSG_CTRUNC) && !descriptors.back()) {
    errno = EMFILE;
    fail_system("receive a descriptor");
  }
  if (message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) {
    fail(KEEL_PROTOCOL_ERROR, "process {} sent a packet that is too long", peer_pid_);
  }
  Packet packet{static_cast<size_t>(bytes)};
  for (Fd& fd : descriptors) {
    if (fd) packet.descriptors.push_back(std::move(fd));
  }
  return packet;
}

std::optional<Channel::Packet> Channel::receive(std::span<std::byte> buffer) {
  if (!greeted_) {
    Greeting greeting;
    std::optional<Packet> packet = receive_any(std::as_writable_bytes(std::span(&greeting, 1)));
    if (!packet) return std::nullopt;
    if (packet->bytes != sizeof greeting || greeting != Greeting() || packet->descriptors.size() != 1) {
      fail(KEEL_PROTOCOL_ERROR, "process {} does not speak this version of Keel's protocol", peer_pid_);
    }
    watch_.follow(std::move(packet->descriptors[0]));
    greeted_ = true;
  }
  return receive_any(buffer);
}

bool Channel::wait(Deadline deadline) const {
  for (;;) {
    pollfd entry{.fd = socket_.get(), .events = POLLIN};
    const timespec timeout = timespec_of(deadline.remaining());
    const int ready = ppoll(&entry, 1, deadline.finite() ? &timeout : nullptr, nullptr);
    if (ready >= 0) return ready > 0;
    if (errno != EINTR) fail_system("wait for a peer");
  }
}

Acceptor::Acceptor(std::string_view name) : socket_(open_socket()) {
  const Address address(name);
  if (bind(socket_.get(), address.get(), address.size()) == 0 && listen(socket_.get(), SOMAXCONN) == 0) return;
  if (errno == EADDRINUSE) fail(KEEL_INVALID_STATE, "something already listens there");
  fail_system("listen");
}

std::unique_ptr<Channel> Acceptor::accept() const {
  for (;;) {
    Fd socket = Fd::try_open([&] { return accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK); });
    if (!socket && errno == EAGAIN) return nullptr;
    if (!socket) fail_system("accept a connection");
    const ucred peer = peer_of(socket);
    if (peer.uid != geteuid()) {
      log(KEEL_LOG_WARNING, "refused process {}, which belongs to user {}", peer.pid, peer.uid);
      continue;
    }
    try {
      return std::make_unique<Channel>(std::move(socket), peer.pid);
    } catch (const Error& error) {
      if (error.status() != KEEL_PEER_LOST) throw;
    }
  }
}

}  // namespace keel::shmem
