// Copies between dense host memory and strided tensors. CANN's copies block unless the host's side is pinned, so each
// goes through a pinned buffer, in which the elements lie in the order that they have on the device.
#pragma once

#include "stream.h"

namespace keel::ascend {

// Reads `source` before it returns.
void upload(Stream& stream, std::byte* target, const keel_layout& layout, const std::byte* source);
// Writes `target` when the launch has ended.
void download(Stream& stream, std::byte* target, std::byte* source, const keel_layout& layout);

}  // namespace keel::ascend
