// Links' addresses. Only the parsers are called, so nothing is looked up, bound or connected to.
#include <array>
#include <bit>
#include <cstring>

#include "base/settings.h"
#include "checks.h"
#include "comm/route.h"
#include "comm/shm/transport.h"
#include "drivers/ascend/links/address.h"
#include "spoil.h"
#include "target.h"
#include "transports/ucx/socket.h"

namespace keel::fuzz {
namespace {

int64_t port_in(const std::string &address) { return strtoll(&address[address.rfind(':') + 1], nullptr, 10); }

// This program has no plugins beside it, so any other scheme is refused by name.
void try_as_shm(const std::string &text) {
  static const Grammar grammar(format("{0}shm:(//)*[^\x01- \x7F]{{0,80}}{0}", kBlanks));
  std::string name;
  const bool parsed = parses([&] { name = shm::name_in(comm::Route::find(text, {}).address); });
  const bool valid = grammar.matches(text) && trimmed(text).size() <= 1024;
  require(parsed == valid, "the parser and the grammar of shm: disagree", text);
  if (!parsed) return;
  require(text.find(name) != std::string::npos, "the name has changed", text);
  require(shm::name_in("shm:" + name) == name, "a listener's address would name another", text);
  reach("valid shm");
}

void try_as_tcp(const std::string &text) {
  static const Grammar usual(R"(tcp://([a-z0-9.-]+|\[[0-9a-f:.]+\]):[0-9]+/?)");
  static const Grammar widest(R"(tcp://([^][ :/@]+|\[[^][ /@]+\]):-?[0-9]+/?)");
  ucx::Address address;
  if (!parses([&] { address = ucx::Address::parse(text); })) {
    return require(!text.starts_with("tcp") || !usual.matches(text) || port_in(text) > 65535, "it is valid", text);
  }
  require(widest.matches(text), "it is no tcp:// address", text);
  require(address.port == port_in(text) && text.find(address.host) <= strlen("tcp://["), "it reads as another", text);
  require(parses([&] { require(ucx::Address::parse(address.text()) == address, "it changes when written", text); }),
          "it cannot be read again", text);
  reach(address.host.find(':') == std::string::npos ? "valid tcp" : "valid IPv6");
}

void try_as_hccl(const std::string &text) {
  HcclAddr address{};
  if (!parses([&] { address = ascend::parse_address(text); })) return;
  const auto bytes = std::bit_cast<std::array<uint8_t, 4>>(address.info.tcp.ipv4Addr);
  const std::string host = format("{}.{}.{}.{}", bytes[0], bytes[1], bytes[2], bytes[3]);
  require(text.find(host) != std::string::npos, "the host has changed", text);
  require(ascend::address_text(address) == format("hccl://{}:{}", host, port_in(text)), "it reads as another", text);
  reach("valid hccl");
}

void try_an_address() {
  const std::string text = spoil_text(
      pick_text("shm:|shm:cache|shm://a/b|shm:////a|SHM:7|tcp://127.0.0.1:80|tcp://[::1]:65535/|tcp://node-1.invalid:0|"
                "hccl://192.0.2.1:9000|hccl://192.0.2.255:0/|localhost:80|tcp://*:80"),
      "shm:|tcp://|hccl://|//|[|]|::|*|@|%lo|:65536|:0|0.0.0.0|256|\x7F");
  try_as_shm(text);
  try_as_tcp(text);
  try_as_hccl(text);
}

constexpr const char *kAddressDepths[] = {
    "valid shm",       "valid tcp",    "valid IPv6", "valid hccl", "at most 1024",   "at most 80",  "without blanks",
    "shm:NAME or tcp", "a port after", "brackets",   "a host: ",   "name or number", "a port from", "hccl://IPV4"};

}  // namespace

const Target kAddresses{"addresses", 4000, try_an_address, kAddressDepths};

}  // namespace keel::fuzz
