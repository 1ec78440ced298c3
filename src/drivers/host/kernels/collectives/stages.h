// A kernel that is made of other kernels and of exchanges between ranks, one after another.
#pragma once

#include <keel/driver_group.h>

#include <optional>

#include "drivers/host/kernels/kernels.h"

namespace keel::host {

// `count` of the operand along an axis.
Operand sliced(const Operand& operand, int32_t axis, int64_t first, int64_t count);

class Stages final : public Kernel {
 public:
  explicit Stages(const Node& node) : simd_(node.simd()), group_(node.group()) {}

  // Dense memory that lasts through all stages.
  [[nodiscard]] Operand reserve_staging(const Type& type);

  // `phases` is the most that the kernel has.
  void add(std::unique_ptr<Kernel> kernel, int64_t phases);
  // Gives the tensor as an exchange needs it: dense, with its parts along the axis end to end. No sizes is one part.
  [[nodiscard]] Operand add_packing(const Operand& tensor, int32_t axis = 0, std::span<const int64_t> sizes = {});
  // The reverse, in two steps. The second follows the exchange.
  [[nodiscard]] Operand packed_place(const Operand& tensor, int32_t axis = 0);
  void add_unpacking(const Operand& packed, const Operand& tensor, int32_t axis = 0,
                     std::span<const int64_t> sizes = {});

  // Starts an exchange, which stages up to `add_finish` overlap.
  void add_start(const keel_collective& collective, const Operand& source, const Operand& target);
  void add_finish();
  void add_exchange(const keel_collective& collective, const Operand& source, const Operand& target);
  // Follows the last stage.
  void seal();
  [[nodiscard]] void* sole_exchange() const noexcept {
    return stages_.size() == 1 && transfers_.size() == 1 ? transfers_[0].planned.get() : nullptr;
  }

  [[nodiscard]] int64_t tiles(const Frame& frame, int64_t phase) const override;
  void run(const Frame& frame, Tile tile) const override;
  int32_t exchange(const Frame& frame, int64_t phase, const keel_launch_args& args) const override;

 private:
  struct Transfer {
    std::unique_ptr<void, void (*)(void*)> planned;
    Matrix source;
    Matrix target;
    Scratch<bool> is_done;  // For one that is started early.
  };
  struct Stage {
    enum class Kind : uint8_t { tiles, start, finish, exchange };
    Kind kind;
    size_t index;  // Of a kernel or a transfer.
    int64_t phase = 0;
    std::optional<size_t> overlapped{};  // The transfer that is under way.
  };

  [[nodiscard]] Frame inner(const Frame& frame) const {
    return {frame.buffers, inner_scratch_.in(frame), frame.scratch};
  }
  void add_copies(const Operand& tensor, int32_t axis, std::span<const int64_t> sizes, const Operand& packed,
                  bool packs);
  int32_t advance(const Frame& frame, const Transfer& transfer, const keel_launch_args* args) const;
  // Does what an exchange that was started early can do without waiting.
  void nudge(const Frame& frame, const Transfer& transfer) const;

  const Simd& simd_;
  const keel_driver_group& group_;
  std::vector<std::unique_ptr<Kernel>> kernels_;
  std::vector<Transfer> transfers_;
  std::vector<Stage> stages_;
  std::optional<size_t> started_;
  Scratch<std::byte> inner_scratch_;
};

}  // namespace keel::host
