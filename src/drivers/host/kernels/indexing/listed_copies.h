// Copies of rows that an index names, gathered so that each can fetch a later one.
#pragma once

#include "drivers/host/simd/indexing.h"

namespace keel::host {

// Every copy has `bytes`. They are made in order, at the latest when this ends.
class ListedCopies {
 public:
  ListedCopies(const Indexing& indexing, int64_t bytes, Reach reach)
      : indexing_(indexing), bytes_(bytes), reach_(reach), fence_(reach) {}
  ListedCopies(const ListedCopies&) = delete;
  ListedCopies& operator=(const ListedCopies&) = delete;
  ~ListedCopies() { flush(); }

  void add(const std::byte* from, std::byte* to) {
    if (count_ == kMost) flush();
    from_[count_] = from;
    to_[count_++] = to;
  }

 private:
  static constexpr int64_t kMost = 64;

  void flush() {
    if (count_ > 0) indexing_.copy_listed(from_, to_, count_, bytes_, reach_);
    count_ = 0;
  }

  const Indexing& indexing_;
  int64_t bytes_;
  Reach reach_;
  StreamFence fence_;
  int64_t count_ = 0;
  const std::byte* from_[kMost];
  std::byte* to_[kMost];
};

}  // namespace keel::host
