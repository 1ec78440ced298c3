#include "endpoint.h"

#include <arpa/inet.h>
#include <unistd.h>

#include <array>
#include <map>
#include <thread>

#include "base/attrs.h"
#include "base/process.h"
#include "base/time.h"

namespace keel::ascend {
namespace {

struct Registrations {
  struct Entry {
    int64_t bytes;
    int64_t users;
  };
  std::mutex mutex;
  std::map<void*, Entry> by_address;
};

constinit PerProcess<Registrations> registrations;

// Connecting a datagram socket sends nothing.
uint32_t routed_source(const HcclAddr& peer) {
  sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(peer.info.tcp.port), .sin_addr = {peer.info.tcp.ipv4Addr}};
  auto* const any = reinterpret_cast<sockaddr*>(&address);
  socklen_t bytes = sizeof address;
  const int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  const bool routed = probe >= 0 && connect(probe, any, bytes) == 0 && getsockname(probe, any, &bytes) == 0;
  if (probe >= 0) close(probe);
  if (!routed) refuse("options: expected `local_address`, since no route leads to {}", address_text(peer));
  return address.sin_addr.s_addr;
}

}  // namespace

RawLibrary& raw() {
  static auto* const library = new RawLibrary;
  return *library;
}

HcclAddr local_address(const HcclAddr& peer, std::span<const keel_attr> options) {
  static constexpr keel_attr_spec kLocal = spec::text("local_address", "", "", "");
  const Attrs bound = bind_attrs({&kLocal, 1}, options, "options", "a link over hccl://");
  const std::string_view given = bound.view().text("local_address");
  HcclAddr address{.type = HCCL_ADDR_TYPE_ROCE};
  address.info.tcp.ipv4Addr = given.empty() ? routed_source(peer) : parse_ipv4(given);
  if (address.info.tcp.ipv4Addr == 0)
    refuse("local_address: expected the IPv4 number of one RoCE port, got '{}'", given);
  return address;
}

Endpoint::Endpoint(HcclConn given) : native_(given) {
  if (!native_) raw().HcclRawOpen(&native_);
}

Endpoint::~Endpoint() { close(false); }

void Endpoint::close(bool at_once) noexcept {
  if (!native_) return;
  (at_once && raw().HcclRawForceClose ? raw().HcclRawForceClose : raw().HcclRawClose).unchecked(native_);
  native_ = nullptr;
}

bool Endpoint::bind(HcclAddr address) {
  const HcclResult result = raw().HcclRawBind.unchecked(native_, &address);
  if (result == HCCL_E_AGAIN) return false;
  explain([&] { return format("binding {}", address_text(address)); }, [&] { raw().HcclRawBind.check(result); });
  return true;
}

// False if the port is taken.
bool Listener::listen(const HcclAddr& address) {
  constexpr int64_t kPatienceNs = 5'000'000'000;
  constexpr int kBacklog = 128;
  const Deadline deadline = Deadline::after(kPatienceNs);
  const auto pause = [&] {
    if (deadline.passed()) fail(KEEL_IO_ERROR, "HCCL was not ready to listen at {} within 5 s", address_text(address));
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  while (!bind(address)) pause();
  HcclResult result = HCCL_SUCCESS;
  while ((result = raw().HcclRawListen.unchecked(native_, kBacklog)) == HCCL_E_AGAIN) pause();
  if (result == HCCL_E_UNAVAIL) return false;
  raw().HcclRawListen.check(result);
  address_ = address_text(address);
  return true;
}

// HCCL cannot say which port it took, so a free one is found by trying.
std::unique_ptr<Listener> Listener::open(HcclAddr address) {
  constexpr int kTries = 64;
  constexpr int64_t kFirstPort = 20'000;
  constexpr int64_t kPorts = 12'007;
  const bool any = address.info.tcp.port == 0;
  for (int tries = any ? kTries : 1; tries > 0; --tries) {
    if (any) address.info.tcp.port = kFirstPort + now_ns() % kPorts;
    auto listener = std::make_unique<Listener>();
    if (listener->listen(address)) return listener;
  }
  fail(KEEL_INVALID_STATE, "address: {} is in use", address_text(address));
}

// A failure is that of one caller's handshake.
HcclConn Listener::accept() {
  HcclAddr peer{};
  HcclConn accepted = nullptr;
  const HcclResult result = raw().HcclRawAccept.unchecked(native_, &peer, &accepted);
  if (result == HCCL_SUCCESS) return accepted;
  if (result != HCCL_E_AGAIN) {
    services->log(KEEL_LOG_WARNING, format("{}: dropped a caller: HcclRawAccept gave {}", address_, result).c_str());
  }
  return nullptr;
}

bool register_memory(void* address, int64_t bytes) {
  if (!raw().HcclRegisterGlobalMemory || !raw().HcclUnregisterGlobalMemory) return false;
  Registrations& all = registrations.get();
  const std::lock_guard lock(all.mutex);
  const auto [place, fresh] = all.by_address.try_emplace(address, bytes, 0);
  try {
    if (fresh) raw().HcclRegisterGlobalMemory(address, bytes);
  } catch (...) {
    all.by_address.erase(place);
    throw;
  }
  if (place->second.bytes < bytes) return false;
  ++place->second.users;
  return true;
}

void unregister_memory(void* address) noexcept {
  Registrations& all = *registrations.peek();
  const std::lock_guard lock(all.mutex);
  const auto place = all.by_address.find(address);
  if (--place->second.users > 0) return;
  raw().HcclUnregisterGlobalMemory.unchecked(address);
  all.by_address.erase(place);
}

}  // namespace keel::ascend
