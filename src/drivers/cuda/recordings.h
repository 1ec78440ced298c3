// The CUDA graphs of one plan: slices that keep coming with the same memory, and so can be replayed in one call.
#pragma once

#include <array>

#include "drivers/cuda/graph.h"

namespace keel::cuda {

// A slice as one stream launches it. Streams share no graph, since CUDA runs the launches of one in turn.
struct Occasion {
  [[nodiscard]] uint64_t hash() const noexcept;

  uint64_t stream;
  const gpu::Slice& slice;
  const gpu::Frame& frame;
};

// Use it under the plan's `recordings_mutex`.
class Recordings {
 public:
  struct Found {
    Graph graph;
    bool is_due = false;  // It has none, and is now worth one.
  };

  static Recordings& of(const gpu::Plan& plan);

  [[nodiscard]] Found find(const Occasion& occasion);
  // A null graph is one that could not be made. It is not tried again while it is remembered.
  void add(const Occasion& occasion, Graph graph);

 private:
  static constexpr size_t kMost = 64;

  struct Recording {
    [[nodiscard]] bool is_of(const Occasion& occasion) const noexcept;

    uint64_t hash;
    uint64_t stream;
    gpu::Slice slice;
    std::vector<keel_buffer> buffers;
    keel_buffer scratch;
    keel_buffer fault;
    Graph graph;
    uint64_t last_used;
  };

  bool make_room();

  std::vector<Recording> recordings_;
  std::array<uint64_t, 2 * kMost> seen_{};  // The hashes of the latest occasions that had no recording.
  size_t sightings_ = 0;
  uint64_t uses_ = 0;
};

}  // namespace keel::cuda
