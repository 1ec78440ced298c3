// A prepared program, checked and placed in memory for one layout at each port.
#pragma once

#include <mutex>

#include "ops/labels.h"

namespace keel {

// One tensor per port of a schema, inputs first; null where absent.
using Ports = std::span<const Elements* const>;
// A call with no more ports than this allocates nothing for them.
inline constexpr size_t kPortsOnStack = 32;

class Plan final : public Counted {
 public:
  Plan(const Prepared& prepared, Ports ports);
  ~Plan() override;

  static uint64_t hash_of(Ports ports) noexcept;
  [[nodiscard]] bool fits(Ports ports) const noexcept;
  [[nodiscard]] int64_t workspace_bytes() const noexcept { return scratch_offset_ + scratch_bytes_; }
  // As Op::command.
  [[nodiscard]] static Ref<Command> command(Ref<const Plan> plan, Ports ports, std::optional<int64_t> user);
  // Runs it with no queue. For the host, and a program that has no collectives.
  void call(Ports ports) const;

  // For a lone collective on the host: its exchange, if that is all its work and less than a tile's, or else null.
  // Scheduling it would cost several times what a small one takes, and it waits without holding anything.
  [[nodiscard]] const comm::Exchange* brief_exchange() const noexcept;

 private:
  class Run;

  // Gives the bytes that the values take in the workspace too.
  [[nodiscard]] std::pair<std::vector<keel_placement>, int64_t> place() const;
  // They are made when a trace first wants them. Null if memory is short.
  [[nodiscard]] const Labels* labels() const noexcept;

  Processor& processor_;
  void* native_ = nullptr;
  int64_t scratch_offset_ = 0;  // The values come first in the workspace, and then the driver's scratch.
  int64_t scratch_bytes_ = 0;
  std::vector<Layout> layouts_;
  std::vector<uint8_t> misaligned_;
  Ref<const Prepared> prepared_;
  mutable std::atomic<bool> sampled_{false};  // Its calls are too short to time each one.
  mutable std::atomic<bool> shared_{false};   // A call has been found to need other threads.
  mutable std::once_flag labelled_;
  mutable std::unique_ptr<const Labels> labels_;
};

void unload_plans() noexcept;

}  // namespace keel
