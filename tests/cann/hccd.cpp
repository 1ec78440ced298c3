// libhccd.so. In HCCL a receiver reads the sender's buffer. Here a copy travels, but a send still ends only when it has
// been received, a receive fails if its sender has closed, and a buffer that changes meanwhile is rejected.
#include <poll.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "state.h"
#include "vendor/cann/hccl_raw.h"
#include "wire.h"

CANN_HCCL_RAW_CALLS(DOUBLE_DECLARE)

namespace cann_double {
namespace {

constexpr int kSocketType = SOCK_SEQPACKET | SOCK_NONBLOCK;
constexpr size_t kMostUnread = 48;
constexpr size_t kLargestPacket = 2048;  // A larger message travels as a file.

struct Packet {
  uint64_t number;
  int count;  // -1 says that the message with this number has been received.
  HcclDataType type;
  size_t bytes;
  std::array<std::byte, kLargestPacket> start;
};
constexpr size_t kHeaderBytes = offsetof(Packet, start);

struct Message {
  HcclConn connection;
  Packet packet;
  int file;
};

struct Request {
  HcclConn connection;
  const void *buffer;  // Null for a receive.
  Packet sent;
  bool ended;
  bool failed;
};

struct Connection {
  int socket = -1;
  int bind_attempts = 0;
  bool listening = false;
  std::string name;  // What it is bound or connected to.
  bool dialled = false;
  uint64_t sent = 0;
  std::map<uint64_t, HcclRequest> unread;
  std::deque<Message> arrived;
  std::deque<uint64_t> receipts;
};

struct Raw {
  std::mutex mutex;
  std::map<HcclConn, Connection> connections;
  std::map<HcclMessage, Message> messages;
  std::map<HcclRequest, Request> requests;
  std::map<const void *, uint64_t> registered;
};

Raw &all() { return the<Raw>(); }

Connection &find(HcclConn handle) {
  expect(all().connections.contains(handle), HCCL_E_PARA, "the connection is not a live one");
  return all().connections.at(handle);
}

Connection &connected(HcclConn handle) {
  Connection &connection = find(handle);
  expect(connection.socket >= 0 && !connection.listening, HCCL_E_PARA, "it is not connected");
  return connection;
}

std::string name_of(const HcclAddr *address) {
  expect(address != nullptr, HCCL_E_PTR, "the address is NULL");
  expect(address->type == HCCL_ADDR_TYPE_ROCE, HCCL_E_NOT_SUPPORT, "the address is not one of RoCE");
  return std::to_string(address->info.tcp.ipv4Addr) + ":" + std::to_string(address->info.tcp.port);
}

HcclConn add_connection(int socket) {
  count_live("HcclConn", 1);
  return all().connections.emplace(new_handle(), Connection{.socket = socket}).first->first;
}

size_t bytes_of(int count, HcclDataType type) {
  expect(count >= 0 && (type == HCCL_DATA_TYPE_INT8 || type == HCCL_DATA_TYPE_FP32), HCCL_E_PARA,
         "the count or type is unknown");
  return count * (type == HCCL_DATA_TYPE_INT8 ? size_t{1} : size_t{4});
}

// These calls need no context.
std::byte *contents_of(const void *buffer, size_t bytes) {
  if (!is_device_address(buffer)) return static_cast<std::byte *>(const_cast<void *>(buffer));
  const std::shared_ptr<Allocation> found = find_allocation(buffer, bytes);
  return found->contents + (static_cast<const std::byte *>(buffer) - found->address);
}

struct Datagram {
  Datagram(Packet &packet, size_t bytes) : whole{&packet, bytes} {}
  int &file() { return *reinterpret_cast<int *>(CMSG_DATA(reinterpret_cast<cmsghdr *>(control.data()))); }

  iovec whole;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &whole, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

// False if the socket is full. What goes to a peer that has gone is lost.
bool transmit(int socket, Packet packet, int file) {
  Datagram datagram(packet, kHeaderBytes + std::min(packet.bytes, kLargestPacket));
  *reinterpret_cast<cmsghdr *>(datagram.control.data()) = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  datagram.file() = file;
  if (file < 0) datagram.header.msg_controllen = 0;
  return sendmsg(socket, &datagram.header, MSG_NOSIGNAL) >= 0 || errno != EAGAIN;
}

// Gives whether the peer is still there.
bool pump(HcclConn handle) {
  Connection &connection = connected(handle);
  pollfd state{.fd = connection.socket, .events = POLLRDHUP};
  const bool alive = poll(&state, 1, 0) == 0;
  while (!connection.receipts.empty() && transmit(connection.socket, {connection.receipts.front(), -1}, -1))
    connection.receipts.pop_front();
  for (Packet packet{};;) {
    Datagram datagram(packet, sizeof packet);
    const ssize_t got = recvmsg(connection.socket, &datagram.header, MSG_CMSG_CLOEXEC);
    if (got < 0 && errno == ECONNRESET) continue;
    if (got <= 0) return alive;
    if (packet.count >= 0) {
      connection.arrived.push_back({handle, packet, packet.bytes > kLargestPacket ? datagram.file() : -1});
    } else {
      all().requests.at(connection.unread.extract(packet.number).mapped()).ended = true;
    }
  }
}

}  // namespace

HcclResult HcclRawOpen(HcclConn *connection) {
  const std::lock_guard lock(all().mutex);
  given(connection) = add_connection(-1);
  return HCCL_SUCCESS;
}

HcclResult HcclRawClose(HcclConn connection) {
  const std::lock_guard lock(all().mutex);
  close(find(connection).socket);
  for (const Message &message : find(connection).arrived) close(message.file);
  std::erase_if(all().messages, [&](const auto &entry) {
    return entry.second.connection == connection && (close(entry.second.file), true);
  });
  std::erase_if(all().requests, [&](const auto &entry) { return entry.second.connection == connection; });
  all().connections.erase(connection);
  count_live("HcclConn", -1);
  return HCCL_SUCCESS;
}

HcclResult HcclRawForceClose(HcclConn connection) { return HcclRawClose(connection); }

// The first attempt always asks for another.
HcclResult HcclRawBind(HcclConn connection, HcclAddr *address) {
  const std::lock_guard lock(all().mutex);
  Connection &own = find(connection);
  expect(own.name.empty(), HCCL_E_PARA, "it is bound already");
  if (own.bind_attempts++ == 0) return HCCL_E_AGAIN;
  own.name = name_of(address);
  return HCCL_SUCCESS;
}

HcclResult HcclRawListen(HcclConn connection, int /*backlog*/) {
  const std::lock_guard lock(all().mutex);
  Connection &own = find(connection);
  expect(!own.name.empty(), HCCL_E_PTR, "HcclRawBind must come first");
  expect(own.socket < 0, HCCL_E_PARA, "it is in use");
  own.socket = listen_at(own.name, kSocketType);
  own.listening = own.socket >= 0;
  return own.listening ? HCCL_SUCCESS : HCCL_E_UNAVAIL;
}

HcclResult HcclRawAccept(HcclConn listener, HcclAddr *peer, HcclConn *connection) {
  const std::lock_guard lock(all().mutex);
  expect(find(listener).listening, HCCL_E_PARA, "HcclRawListen must come first");
  const int socket = accept4(find(listener).socket, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (socket < 0) return HCCL_E_AGAIN;
  given(peer) = {};
  given(connection) = add_connection(socket);
  return HCCL_SUCCESS;
}

// As in HCCL, an address at which nobody listens looks like a slow handshake.
HcclResult HcclRawConnect(HcclConn connection, HcclAddr *address) {
  const std::lock_guard lock(all().mutex);
  Connection &own = find(connection);
  expect(!own.name.empty() && !own.listening, HCCL_E_PTR, "HcclRawBind must come first, and HcclRawListen not at all");
  const std::string name = name_of(address);
  if (std::ranges::any_of(all().connections,
                          [&](const auto &entry) { return entry.second.dialled && entry.second.name == name; })) {
    return HCCL_E_UNAVAIL;
  }
  own.socket = connect_to(name, kSocketType);
  if (own.socket < 0) return HCCL_E_AGAIN;
  own.name = name;
  own.dialled = true;
  return HCCL_SUCCESS;
}

HcclResult HcclRawIsend(const void *buffer, int count, HcclDataType type, HcclConn connection, HcclRequest *request) {
  const std::lock_guard lock(all().mutex);
  Connection &own = connected(connection);
  expect(buffer != nullptr, HCCL_E_PARA, "the buffer is NULL");
  if (own.unread.size() >= kMostUnread) return HCCL_E_AGAIN;
  Packet packet{own.sent, count, type, bytes_of(count, type)};
  const std::byte *const contents = contents_of(buffer, packet.bytes);
  std::copy_n(contents, std::min(packet.bytes, kLargestPacket), packet.start.begin());
  const int file = packet.bytes > kLargestPacket ? memfd_create("cann-double", MFD_CLOEXEC) : -1;
  const bool copied = file < 0 || write(file, contents, packet.bytes) == static_cast<ssize_t>(packet.bytes);
  const bool went = copied && transmit(own.socket, packet, file);
  close(file);
  if (!went) return copied ? HCCL_E_AGAIN : HCCL_E_MEMORY;
  all().requests[own.unread[own.sent++] = given(request) = new_handle()] = {connection, buffer, packet};
  return HCCL_SUCCESS;
}

// As in HCCL, it says nothing of a peer that has gone.
HcclResult HcclRawImprobe(HcclConn connection, int *found, HcclMessage *message, HcclStatus *status) {
  const std::lock_guard lock(all().mutex);
  std::deque<Message> &arrived = connected(connection).arrived;
  if (arrived.empty()) pump(connection);
  given(found) = arrived.empty() ? 0 : 1;
  given(message) = nullptr;
  if (arrived.empty()) return HCCL_SUCCESS;
  given(status) = {.count = arrived.front().packet.count};
  all().messages.emplace(*message = new_handle(), arrived.front());
  arrived.pop_front();
  return HCCL_SUCCESS;
}

HcclResult HcclRawGetCount(const HcclStatus *status, HcclDataType /*type*/, int *count) {
  given(count) = given(status).count;
  return status->error == 0 ? HCCL_SUCCESS : HCCL_E_PARA;
}

HcclResult HcclRawImrecvScatter(void **buffers, int *counts, int buffer_count, HcclDataType type, HcclMessage *message,
                                HcclRequest *request) {
  const std::lock_guard lock(all().mutex);
  expect(all().messages.contains(given(message)), HCCL_E_PTR, "the message is not a probed one");
  const Message taken = all().messages.at(*message);
  expect(buffer_count <= 64 && std::count(buffers, buffers + buffer_count, nullptr) == 0, HCCL_E_PARA,
         "there are over 64 buffers, or one is NULL");
  size_t room = 0;
  for (int i = 0; i < buffer_count; ++i) room += bytes_of(counts[i], type);
  expect(type == taken.packet.type && room >= taken.packet.bytes, HCCL_E_PARA,
         "the type is another, or the room too little");
  bool read = pump(taken.connection);
  for (size_t i = 0, done = 0; read && done < taken.packet.bytes; done += bytes_of(counts[i++], type)) {
    const size_t bytes = std::min(bytes_of(counts[i], type), taken.packet.bytes - done);
    std::byte *const target = contents_of(buffers[i], bytes);
    if (taken.file < 0) std::copy_n(taken.packet.start.begin() + done, bytes, target);
    read = taken.file < 0 || pread(taken.file, target, bytes, static_cast<off_t>(done)) == static_cast<ssize_t>(bytes);
  }
  close(taken.file);
  all().messages.erase(std::exchange(*message, nullptr));
  if (read) find(taken.connection).receipts.push_back(taken.packet.number);
  pump(taken.connection);
  all().requests[given(request) = new_handle()] = {.connection = taken.connection, .ended = read, .failed = !read};
  return HCCL_SUCCESS;
}

HcclResult HcclRawImrecv(void *buffer, int count, HcclDataType type, HcclMessage *message, HcclRequest *request) {
  return HcclRawImrecvScatter(&buffer, &count, 1, type, message, request);
}

HcclResult HcclRawTestSome(int count, HcclRequest *requests, int *ended, int *indices, HcclStatus *statuses) {
  const std::lock_guard lock(all().mutex);
  HcclResult result = HCCL_SUCCESS;
  std::map<HcclConn, bool> alive;
  given(ended) = 0;
  for (int i = 0; i < count; ++i) {
    if (!requests[i]) continue;
    expect(all().requests.contains(requests[i]), HCCL_E_PTR, "a request is not a live one");
    const Request &request = all().requests.at(requests[i]);
    if (!request.ended && !alive.contains(request.connection)) alive[request.connection] = pump(request.connection);
    if (!request.ended && !request.failed && alive[request.connection]) continue;
    indices[*ended] = i;
    statuses[(*ended)++] = {.error = request.ended ? HCCL_SUCCESS : HCCL_E_ROCE_TRANSFER};
    if (!request.ended) result = HCCL_E_INTERNAL;
    if (!request.ended) continue;
    expect(!request.buffer || std::memcmp(contents_of(request.buffer, request.sent.bytes), request.sent.start.data(),
                                          std::min(request.sent.bytes, kLargestPacket)) == 0,
           HCCL_E_PARA, "a buffer changed before its send had ended");
    all().requests.erase(std::exchange(requests[i], nullptr));
  }
  return result;
}

HcclResult HcclRegisterGlobalMemory(void *memory, uint64_t bytes) {
  const std::lock_guard lock(all().mutex);
  expect(memory && bytes > 0, HCCL_E_PARA, "the memory is NULL or empty");
  contents_of(memory, bytes);
  expect(all().registered.emplace(memory, bytes).second, HCCL_E_PARA, "the address is registered already");
  count_live("registration", 1);
  return HCCL_SUCCESS;
}

HcclResult HcclUnregisterGlobalMemory(void *memory) {
  const std::lock_guard lock(all().mutex);
  expect(all().registered.erase(memory) == 1, HCCL_E_PARA, "the address is not registered");
  count_live("registration", -1);
  return HCCL_SUCCESS;
}

}  // namespace cann_double

CANN_HCCL_RAW_CALLS(DOUBLE_EXPORT)
