#include "wire.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstring>

#include "checks.h"
#include "spoil.h"

namespace keel::fuzz {
namespace {

using shmem::Fd;

constexpr size_t kMostSent = shmem::kMostDescriptorsInPacket + 4;

Fd make_memory(int64_t bytes, int seals) {
  Fd memory = Fd::open("create memory", [] { return memfd_create("fuzz", MFD_ALLOW_SEALING); });
  require(ftruncate(memory.get(), bytes) == 0 && fcntl(memory.get(), F_ADD_SEALS, seals) == 0, "no memory");
  return memory;
}

Fd wrong_descriptor() {
  if (one_in(5)) return Fd::open("create an event descriptor", [] { return eventfd(0, 0); });
  const int64_t bytes = pick({0, 3, 4096, 16 << 20});
  return make_memory(bytes, pick({0, F_SEAL_SHRINK, F_SEAL_SHRINK, F_SEAL_SHRINK | F_SEAL_WRITE}));
}

}  // namespace

Memory::Memory(int64_t bytes)
    : descriptor_(make_memory(bytes, F_SEAL_SHRINK)),
      bytes_(bytes),
      data_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_.get(), 0)) {
  require(data_ != MAP_FAILED, "no memory");
}

Memory::~Memory() { munmap(data_, bytes_); }

Wire::Wire(Fd socket) : socket_(std::move(socket)) {
  std::array<uint32_t, 2> greeting{0x6C65'656B, 1};
  send(greeting, 12, {pulse()});
}

Wire Wire::connect(const std::string &name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const socklen_t size = offsetof(sockaddr_un, sun_path) + 1 + name.copy(address.sun_path + 1, name.size());
  Fd socket = Fd::open("create a socket", [] { return ::socket(AF_UNIX, SOCK_SEQPACKET, 0); });
  while (::connect(socket.get(), reinterpret_cast<const sockaddr *>(&address), size) != 0) usleep(50);
  return Wire(std::move(socket));
}

Wire Wire::accept(const shmem::Acceptor &door) {
  pollfd caller{door.descriptor(), POLLIN, 0};
  poll(&caller, 1, -1);
  return Wire(Fd::open("accept", [&] { return ::accept(door.descriptor(), nullptr, nullptr); }));
}

void Wire::send_bytes(std::span<std::byte> record, uint64_t odds, std::vector<int> descriptors) const {
  size_t length = record.size();
  Fd stranger;
  if (strikes(odds)) {
    if (!one_in(3)) {
      spoil_bytes(record);
    } else if (one_in(3)) {
      length = 1 + below(length + 8);
    } else {
      stranger = wrong_descriptor();
      if (descriptors.empty() || one_in(3)) {
        descriptors.resize(one_in(2) ? below(3) : below(kMostSent), stranger.get());
      } else {
        descriptors[below(descriptors.size())] = stranger.get();
      }
    }
  }
  std::vector<std::byte> packet(record.begin(), record.end());
  packet.resize(length);
  iovec data{packet.data(), length};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostSent * sizeof(int))> control{};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  if (const size_t bytes = descriptors.size() * sizeof(int); bytes > 0) {
    message.msg_control = control.data();
    message.msg_controllen = CMSG_SPACE(bytes);
    const cmsghdr header{.cmsg_len = CMSG_LEN(bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(control.data(), &header, sizeof header);
    std::memcpy(&control[CMSG_LEN(0)], descriptors.data(), bytes);
  }
  sendmsg(socket_.get(), &message, MSG_NOSIGNAL);  // The other side may have had enough.
}

bool Wire::receive_bytes(std::span<std::byte> record) {
  const auto next = [&] {
    ssize_t bytes = -1;
    while ((bytes = recv(socket_.get(), record.data(), record.size(), 0)) < 0 && errno == ECONNRESET) continue;
    return bytes > 0;
  };
  return (std::exchange(greeted_, true) || next()) && next();
}

void Wire::hang_up() const { shutdown(socket_.get(), SHUT_WR); }

}  // namespace keel::fuzz
