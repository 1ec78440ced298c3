// How the i8 codes of keys or values stand for numbers: x = (code − zero)·scale, by head and channel.
#pragma once

#include <string>

#include "drivers/host/node.h"
#include "drivers/host/simd/quantized.h"

namespace keel::host {

class ChannelCodes {
 public:
  // `letter` is "k" or "v", with which the ports' names begin. `coded` is the tensor of codes.
  ChannelCodes(const Node& node, const std::string& letter, const Operand& coded)
      : quantized_(quantized_of(node.simd())) {
    if (!coded) return;
    const int64_t shape[] = {coded.size(-2), coded.size(-1)};
    scales_ = {node.simd(), node[letter + "_scale"].stretched(shape), 0};
    zeros_ = {node.simd(), node[letter + "_zero"].stretched(shape), 0};
  }

  // False for floats.
  explicit operator bool() const { return static_cast<bool>(scales_); }
  [[nodiscard]] bool has_zeros() const { return static_cast<bool>(zeros_); }

  // Channels are counted through all the heads.
  void read(const Frame& frame, int64_t first, int64_t count, float* scales, float* zeros) const {
    for_each_chunk({0, first, count}, [&](Span part) {
      const int64_t done = part.first - first;
      scales_.copy_out(frame, part, scales + done);
      Chunk<int8_t> spare;
      if (zeros_) {
        const std::byte* const codes = zeros_.read_bytes(frame, part, spare.data());
        quantized_.widen(reinterpret_cast<const int8_t*>(codes), zeros + done, part.count);
      } else {
        std::fill_n(zeros + done, part.count, 0.0F);
      }
    });
  }

 private:
  const Quantized& quantized_;
  Matrix scales_;
  Matrix zeros_;
};

}  // namespace keel::host
