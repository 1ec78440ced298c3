// What two links say to each other in a transport's envelopes.
#pragma once

#include <keel/transport.h>

namespace keel::comm {

// An envelope's `control`. Only `message` has bytes. The upper half is a magic number and this protocol's version.
enum class Signal : uint64_t {
  hello = 0x6B4C'0001'0000'0000,  // Comes first. Its tag is a packed Greeting.
  message,
  credit,    // Gives back `tag` bytes of the window.
  withdraw,  // Asks to drop message number `tag`, if nobody has taken it.
  dropped,   // Offer number `tag` will not be received: it was withdrawn, or this side is closing.
  stop,      // This side receives no more. `tag` messages have come.
  end,       // All of this side's transfers have finished, and there will be no more.
  end_seen,  // All that came before `end` is in this side's hands.
};

// What one side announces.
struct Greeting {
  // A message takes this much of the receiver's window even when empty, which covers its bookkeeping.
  static constexpr int64_t kOverhead = 256;

  static Greeting unpack(uint64_t word) noexcept {
    return {static_cast<int64_t>(word >> 32), static_cast<uint32_t>(word)};
  }
  [[nodiscard]] uint64_t pack() const noexcept { return static_cast<uint64_t>(window_bytes << 32 | eager_bytes); }

  // Of a message that this side sends. A larger one stays with the sender until it is received.
  [[nodiscard]] int64_t cost(int64_t bytes) const noexcept { return kOverhead + (bytes <= eager_bytes ? bytes : 0); }

  int64_t window_bytes = 0;
  int64_t eager_bytes = 0;
};

}  // namespace keel::comm
