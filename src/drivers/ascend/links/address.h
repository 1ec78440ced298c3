// hccl://IPV4:PORT
#pragma once

#include <string>
#include <string_view>

#include "vendor/cann/hccl_raw.h"

namespace keel::ascend {

// 0 unless it names one machine's port.
uint32_t parse_ipv4(std::string_view text);
HcclAddr parse_address(std::string_view text);
std::string address_text(const HcclAddr& address);

}  // namespace keel::ascend
