// The greeting and the frames of tcp://. The fuzzer plays the peer of the real plugin, over a loopback socket of its
// own, and keeps to UCX's headers, which UCX does not check. Whatever it sends, the connection ends with a reason, no
// transfer finishes twice, and the listener serves the next caller.
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "checks.h"
#include "peer.h"
#include "target.h"

namespace keel::fuzz {
namespace {

struct TcpGreeting {
  std::array<char, 8> name{'K', 'E', 'E', 'L', '-', 'U', 'C', 'X'};
  uint64_t version = 1;
  uint64_t challenge = 7;
  uint64_t answer = 0;
};
enum class FrameKind : uint32_t { message = 1, offer, fetch, data, done, release };
struct FrameHeader {
  FrameKind kind;
  uint32_t bytes;
  uint64_t number;
  keel_envelope envelope;
};
struct [[gnu::packed]] UcxHeader {
  uint8_t id;  // 0 for frames.
  uint32_t bytes;
};
constexpr uint8_t kUcxWrite = 33;  // Its second word counts bytes that follow it.
constexpr int64_t kOfferedBytes = 132'000;

const keel_transport *tcp = nullptr;
void *tcp_listener = nullptr;
sockaddr_in keels_door{}, own_door{};
int own_listener = -1;

int new_socket() {
  const int number = socket(AF_INET, SOCK_STREAM, 0);
  if (number < 0) abort();
  return number;
}

sockaddr *as_address(sockaddr_in &address) { return reinterpret_cast<sockaddr *>(&address); }

class TcpPeer : TransportPeer {
 public:
  TcpPeer() : TransportPeer(*tcp) {
    if (calling_) {
      socket_ = new_socket();
      require(connect(socket_, as_address(keels_door), sizeof keels_door) == 0, "the listener has gone");
    } else {
      require_ok(tcp->connect(format("tcp://127.0.0.1:{}", ntohs(own_door.sin_port)).c_str(), nullptr, 0, &theirs_));
      socket_ = accept(own_listener, nullptr, nullptr);
    }
    const linger abrupt{1, 0};  // Or a long run would use up the ports.
    const int on = 1;
    setsockopt(socket_, SOL_SOCKET, SO_LINGER, &abrupt, sizeof abrupt);
    setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }
  ~TcpPeer() override { close(socket_); }

  void converse() {
    const bool greeted = greet();
    for (uint64_t turns = greeted ? 1 + below(4) : 0; turns > 0 && !ended_; --turns) {
      (this->*pick({&TcpPeer::tell, &TcpPeer::offer, &TcpPeer::offer, &TcpPeer::fetch, &TcpPeer::fetch}))();
    }
    if (greeted) require_unbroken();
    shutdown(socket_, SHUT_WR);
    while (!ended_) {
      pump();
      require(greeted || !calling_ || !theirs_, "a stranger was accepted");
    }
  }

 private:
  bool pump() override {
    const bool moved = theirs_ && progress();
    if (!theirs_) require_ok(tcp->accept(tcp_listener, &theirs_));
    static std::array<char, 1 << 16> room;
    const ssize_t bytes = recv(socket_, room.data(), room.size(), MSG_DONTWAIT);
    if (bytes > 0) heard_.append(room.data(), bytes);
    if (!theirs_ && (bytes == 0 || (bytes < 0 && errno != EAGAIN))) {
      reach("dropped a caller");
      ended_ = true;
    }
    return moved || bytes > 0;
  }

  void write(const void *data, size_t bytes) {
    for (size_t at = 0, cut = below(bytes + 1); at < bytes && !ended_; pump()) {
      const size_t most = (at < cut ? cut : bytes) - at;
      at +=
          std::max<ssize_t>(send(socket_, static_cast<const char *>(data) + at, most, MSG_DONTWAIT | MSG_NOSIGNAL), 0);
    }
  }

  bool greet() {
    constexpr size_t kOpening = offsetof(TcpGreeting, answer);
    TcpGreeting right, keels;
    if (strikes(12)) spoil_bytes(std::as_writable_bytes(std::span(&right, 1)).first(kOpening));
    const bool opens_well = right.name == keels.name && right.version == keels.version;
    if (!calling_) write(&right, kOpening);
    while (heard_.size() < kOpening && !ended_) pump();
    heard_.copy(reinterpret_cast<char *>(&keels), kOpening);
    if (calling_) write(&right, kOpening);
    uint64_t answer = ~keels.challenge;
    if (strikes(20)) answer ^= uint64_t{1} << below(64);
    const size_t bytes = strikes(20) ? below(sizeof answer) : sizeof answer;
    write(&answer, bytes);
    if (!opens_well || answer != ~keels.challenge || bytes < sizeof answer) return false;
    while ((!theirs_ || heard_.size() < sizeof keels) && !ended_) pump();
    heard_.copy(reinterpret_cast<char *>(&keels), sizeof keels);
    require(!ended_ && keels.answer == ~right.challenge, "a right greeting was not answered");
    heard_.erase(0, sizeof keels);
    return true;
  }

  void say(FrameKind kind, uint64_t number, std::vector<std::byte> body = {}) {
    FrameHeader header{kind, static_cast<uint32_t>(body.size()), number};
    if (strikes(24)) header.kind = static_cast<FrameKind>(below(8));
    if (strikes(16)) spoil_bytes(std::as_writable_bytes(std::span(&header, 1)).first(offsetof(FrameHeader, envelope)));
    if (kind == FrameKind::fetch && !body.empty() && strikes(3)) spoil_bytes(body);
    std::string frames(reinterpret_cast<char *>(&header), sizeof header);
    frames.append(reinterpret_cast<char *>(body.data()), body.size());
    if (strikes(30)) frames.resize(below(frames.size()));
    if (frames.size() <= 128 << 10 && strikes(16)) frames += frames;
    const UcxHeader front{0, static_cast<uint32_t>(frames.size())};
    frames.insert(0, reinterpret_cast<const char *>(&front), sizeof front);
    write(frames.data(), frames.size());
  }

  // Reads Keel's frames, up to one of this kind.
  bool hear(FrameKind kind) {
    return await([&] {
      bool found = false;
      for (UcxHeader front{}; !found && heard_.copy(reinterpret_cast<char *>(&front), sizeof front) == sizeof front;) {
        size_t end = sizeof front + front.bytes;
        uint64_t written = 0;
        if (front.id == kUcxWrite && heard_.size() >= end) std::memcpy(&written, &heard_[sizeof front + 8], 8);
        end += written;
        if (heard_.size() < end) break;
        FrameHeader header{};
        for (size_t at = sizeof front; front.id == 0 && at < end; at += sizeof header + header.bytes) {
          std::memcpy(&header, &heard_[at], sizeof header);
          found = found || header.kind == kind;
        }
        heard_.erase(0, end);
      }
      return found;
    });
  }

  void tell() {
    const std::vector body(pick({0, 1, 100, 5000}), kFilling);
    arrived_bytes_ = -1;
    say(FrameKind::message, 0, body);
    require_message(body);
  }

  void offer() {
    offer_ = nullptr;
    say(FrameKind::offer, kOfferedBytes);
    if (!await([&] { return offer_ != nullptr; }) || ended_) return;
    const auto number = reinterpret_cast<uint64_t>(offer_);
    if (arrived_bytes_ > 2 * kOfferedBytes || one_in(6)) {
      tcp->decline(theirs_, offer_);
    } else {
      const Parcel &parcel = start_fetch(offer_, arrived_bytes_, pick({1, 3, 300}));
      hear(FrameKind::fetch);
      const auto first = static_cast<int64_t>(below(kOfferedBytes));
      for (const int64_t bytes : {first, kOfferedBytes - first}) {
        say(FrameKind::data, number, std::vector(bytes, kFilling));
      }
      say(FrameKind::done, number);
      require_fetched(parcel);
    }
    hear(FrameKind::release);
  }

  // The places are only ever written into Keel's frames, which the fuzzer drops.
  void fetch() {
    const Parcel &parcel = start_send(kOfferedBytes, pick({1, 3, 300}));
    const uint64_t number = ++offers_heard_;
    hear(FrameKind::offer);
    if (!one_in(6)) {
      const int64_t first = 1 + static_cast<int64_t>(below(kOfferedBytes - 1));
      const std::array<int64_t, 4> places{0x1000, first, 0x2000, kOfferedBytes - first};
      const auto body = std::as_bytes(std::span(places)).first(one_in(3) ? 0 : sizeof places);
      say(FrameKind::fetch, number, {body.begin(), body.end()});
      if (!strikes(12)) hear(FrameKind::done);
    }
    say(FrameKind::release, number);
    await([&] { return parcel.finished; });
  }

  bool calling_ = one_in(2);
  int socket_ = -1;
  std::string heard_;
  uint64_t offers_heard_ = 0;
};

void open_doors() {
  tcp = &built_transport("tcp");
  const char *address = nullptr;
  require_ok(tcp->listen("tcp://127.0.0.1:0", nullptr, 0, &tcp_listener, &address));
  keels_door = own_door = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  keels_door.sin_port = htons(strtol(strrchr(address, ':') + 1, nullptr, 10));
  own_listener = new_socket();
  socklen_t bytes = sizeof own_door;
  require(bind(own_listener, as_address(own_door), bytes) == 0 && listen(own_listener, 1) == 0 &&
              getsockname(own_listener, as_address(own_door), &bytes) == 0,
          "there is no loopback");
}

void close_doors() {
  tcp->destroy(tcp_listener);
  close(own_listener);
}

void try_frames() { TcpPeer().converse(); }

constexpr const char *kFrameDepths[] = {
    "faultless",           "unharmed",     "dropped a caller", "not a Keel listener",  "speaks version",
    "greeting is",         "hung up",      "part of a header", "a frame of the wrong", "an offer of the wrong",
    "not on offer",        "more than it", "less than it",     "unknown kind",         "a fetch that is not",
    "a fetch of the wrong"};

}  // namespace

const Target kFrames{"tcp", 400, try_frames, kFrameDepths, open_doors, close_doors};

}  // namespace keel::fuzz
