// The lengths of sequences that are packed end to end.
#pragma once

#include "base/error.h"
#include "drivers/host/matrix.h"

namespace keel::host {

// Calls `body(sequence, first token, length)` for each, and fails unless they cover exactly `tokens`.
template <class Body>
void for_each_sequence(const Frame& frame, const Matrix& lengths, const char* port, int64_t tokens, Body&& body) {
  int64_t first = 0;
  for (int64_t sequence = 0; sequence < lengths.rows(); ++sequence) {
    const int64_t length = lengths.integer(frame, sequence);
    if (length < 0 || length > tokens - first) {
      fail(KEEL_OUT_OF_RANGE, "'{}': expected lengths that sum to {}, got {} for sequence {}, after {} tokens", port,
           tokens, length, sequence, first);
    }
    body(sequence, first, length);
    first += length;
  }
  if (first != tokens) fail(KEEL_OUT_OF_RANGE, "'{}': expected lengths that sum to {}, got {}", port, tokens, first);
}

}  // namespace keel::host
