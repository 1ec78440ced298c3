#include "address.h"

#include <arpa/inet.h>

#include <array>

#include "base/error.h"
#include "base/settings.h"

namespace keel::ascend {

uint32_t parse_ipv4(std::string_view text) {
  const std::vector<std::string_view> words = split(text, " \t\r\n");
  in_addr parsed{};
  return words.size() == 1 && inet_pton(AF_INET, std::string(words[0]).c_str(), &parsed) == 1 ? parsed.s_addr : 0;
}

HcclAddr parse_address(std::string_view text) {
  constexpr std::string_view kScheme = "hccl://";
  std::string_view rest = text.starts_with(kScheme) ? text.substr(kScheme.size()) : "";
  if (rest.ends_with('/')) rest.remove_suffix(1);
  const size_t colon = rest.rfind(':');
  const uint32_t host = parse_ipv4(rest.substr(0, colon));
  const int64_t port = colon == std::string_view::npos ? -1 : parse_integer(rest.substr(colon + 1)).value_or(-1);
  if (host == 0 || port < 0 || port > UINT16_MAX) {
    refuse("address: expected hccl://IPV4:PORT, with the number of one RoCE port and 0 to 65535, got '{}'", text);
  }
  HcclAddr address{.type = HCCL_ADDR_TYPE_ROCE};
  address.info.tcp = {host, static_cast<uint16_t>(port)};
  return address;
}

std::string address_text(const HcclAddr& address) {
  std::array<char, INET_ADDRSTRLEN> host{};
  inet_ntop(AF_INET, &address.info.tcp.ipv4Addr, host.data(), host.size());
  return format("hccl://{}:{}", host.data(), address.info.tcp.port);
}

}  // namespace keel::ascend
