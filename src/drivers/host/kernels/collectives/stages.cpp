#include "drivers/host/kernels/collectives/stages.h"

#include "base/callback.h"
#include "drivers/host/kernels/indexing/strided_copy.h"

namespace keel::host {
namespace {

class PartCopies final : public Kernel {
 public:
  void add(const Simd& simd, const Operand& from, const Operand& to) {
    if (element_count(from.layout.type) == 0) return;
    ends_.push_back(total() + copies_.emplace_back(simd, from, to).tiles());
  }

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t /*phase*/) const override { return total(); }
  void run(const Frame& frame, Tile tile) const override {
    const auto end = std::ranges::upper_bound(ends_, tile.index);
    const StridedCopy& copy = copies_[end - ends_.begin()];
    copy.run(frame, tile.index - (*end - copy.tiles()));
  }

 private:
  [[nodiscard]] int64_t total() const { return ends_.empty() ? 0 : ends_.back(); }

  std::vector<StridedCopy> copies_;
  std::vector<int64_t> ends_;
};

// Whether its parts along the axis already lie end to end.
bool is_packed(const Operand& tensor, int32_t axis) {
  return !tensor.misaligned && is_dense(tensor.layout) && product(dims(tensor.layout.type).first(axis)) <= 1;
}

}  // namespace

Operand sliced(const Operand& operand, int32_t axis, int64_t first, int64_t count) {
  return operand ? operand.viewed(slice(operand.layout, {axis, first, first + count, 1})) : operand;
}

Operand Stages::reserve_staging(const Type& type) {
  check_type(type);
  return {dense_layout(type), Operand::kStaging, reserve<std::byte>(dense_bytes(type)).offset};
}

void Stages::add(std::unique_ptr<Kernel> kernel, int64_t phases) {
  for (int64_t phase = 0; phase < phases; ++phase) {
    stages_.push_back({Stage::Kind::tiles, kernels_.size(), phase, started_});
  }
  kernels_.push_back(std::move(kernel));
}

void Stages::add_copies(const Operand& tensor, int32_t axis, std::span<const int64_t> sizes, const Operand& packed,
                        bool packs) {
  auto copies = std::make_unique<PartCopies>();
  int64_t offset = 0;
  const auto add_part = [&](const Operand& part) {
    const Operand place = packed.viewed({dense_layout(part.layout.type), offset});
    copies->add(simd_, packs ? part : place, packs ? place : part);
    offset += dense_bytes(part.layout.type);
  };
  if (sizes.empty()) add_part(tensor);
  for (int64_t first = 0; const int64_t size : sizes) {
    add_part(sliced(tensor, axis, first, size));
    first += size;
  }
  add(std::move(copies), 1);
}

Operand Stages::packed_place(const Operand& tensor, int32_t axis) {
  return is_packed(tensor, axis) ? tensor : reserve_staging(tensor.layout.type);
}

Operand Stages::add_packing(const Operand& tensor, int32_t axis, std::span<const int64_t> sizes) {
  const Operand packed = packed_place(tensor, axis);
  if (!is_packed(tensor, axis)) add_copies(tensor, axis, sizes, packed, true);
  return packed;
}

void Stages::add_unpacking(const Operand& packed, const Operand& tensor, int32_t axis, std::span<const int64_t> sizes) {
  if (!is_packed(tensor, axis)) add_copies(tensor, axis, sizes, packed, false);
}

void Stages::add_exchange(const keel_collective& collective, const Operand& source, const Operand& target) {
  Transfer transfer{{nullptr, group_.plan_destroy}, {simd_, source, 0}, {simd_, target, 0}, {}};
  keel_collective sized = collective;
  sized.size = sizeof sized;
  void* planned = nullptr;
  call_back([&] { return group_.plan(&group_, &sized, &planned); });
  transfer.planned.reset(planned);
  stages_.push_back({Stage::Kind::exchange, transfers_.size()});
  transfers_.push_back(std::move(transfer));
}

void Stages::add_start(const keel_collective& collective, const Operand& source, const Operand& target) {
  add_exchange(collective, source, target);
  stages_.back().kind = Stage::Kind::start;
  transfers_.back().is_done = reserve<bool>(1);
  started_ = transfers_.size() - 1;
}

void Stages::add_finish() {
  stages_.push_back({Stage::Kind::finish, transfers_.size() - 1});
  started_.reset();
}

void Stages::seal() {
  int64_t most = 0;
  for (const auto& kernel : kernels_) most = std::max(most, kernel->scratch_bytes());
  inner_scratch_ = reserve<std::byte>(most);
}

int64_t Stages::tiles(const Frame& frame, int64_t phase) const {
  if (phase == std::ssize(stages_)) return kNoMorePhases;
  const Stage& stage = stages_[phase];
  if (stage.kind == Stage::Kind::finish && *transfers_[stage.index].is_done.in(frame)) return 0;
  if (stage.kind != Stage::Kind::tiles) return kExchange;
  return std::max<int64_t>(kernels_[stage.index]->tiles(inner(frame), stage.phase), 0);
}

void Stages::run(const Frame& frame, Tile tile) const {
  const Stage& stage = stages_[tile.phase];
  kernels_[stage.index]->run(inner(frame), {stage.phase, tile.index, tile.lane});
  // An exchange moves only while it is called, and so does MPI. Lane 0 is the launching thread, which may call it.
  if (!stage.overlapped || tile.lane != 0) return;
  if (const Transfer& transfer = transfers_[*stage.overlapped]; !*transfer.is_done.in(frame)) nudge(frame, transfer);
}

int32_t Stages::advance(const Frame& frame, const Transfer& transfer, const keel_launch_args* args) const {
  int32_t progress = KEEL_LAUNCH_DONE;
  call_back([&] {
    return group_.advance(transfer.planned.get(), transfer.source.row(inner(frame), 0),
                          transfer.target.row(inner(frame), 0), args, &progress);
  });
  return progress;
}

void Stages::nudge(const Frame& frame, const Transfer& transfer) const {
  *transfer.is_done.in(frame) = advance(frame, transfer, nullptr) == KEEL_LAUNCH_DONE;
}

int32_t Stages::exchange(const Frame& frame, int64_t phase, const keel_launch_args& args) const {
  const Stage& stage = stages_[phase];
  if (stage.kind != Stage::Kind::start) return advance(frame, transfers_[stage.index], &args);
  nudge(frame, transfers_[stage.index]);
  return KEEL_LAUNCH_DONE;
}

}  // namespace keel::host
