#include "drivers/gpu/steps.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/settings.h"
#include "drivers/gpu/program.h"
#include "drivers/gpu/sources.h"

namespace keel::gpu {
namespace {

constexpr int64_t kScratchAlignment = 256;
constexpr int64_t kMostScratch = int64_t{1} << 60;

// Compiling takes a few tenths of a second, which a small operator run by itself would never win back.
bool is_worth_specialising(bool in_graph, Cost cost) {
  constexpr double kMuchWork = 8e6;
  const std::string choice = choice_setting("KEEL_GPU_SPECIALISE");
  if (choice == "always" || choice == "never") return choice == "always";
  if (!choice.empty() && choice != "auto") {
    refuse("KEEL_GPU_SPECIALISE: expected auto, always or never, got '{}'", choice);
  }
  return in_graph || cost.bytes + cost.flops / 8 > kMuchWork;
}

std::vector<int64_t> cut_shape(const Operand& operand, Steps::Cuts cuts) {
  if (!operand) return {};
  std::vector<int64_t> shape;
  size_t start = 0;
  for (const int32_t cut : cuts) {
    const size_t end = cut < 0 ? cut + operand.rank() : cut;
    shape.push_back(product(operand.shape().subspan(start, end - start)));
    start = end;
  }
  shape.push_back(product(operand.shape().subspan(start)));
  return shape;
}

// For a large transpose of merged axes. It gives false for any other copy.
bool copy_in_tiles(Steps& steps, const Operand& target, const Operand& source) {
  constexpr int64_t kLeastCount = 16384;
  constexpr int64_t kLeastSide = 4;
  constexpr int64_t kSquareSide = 64;
  constexpr int64_t kTileBytes = 16384;
  constexpr int32_t kMostOthers = 2;
  const int32_t last = target.rank() - 1;
  if (target.count() < kLeastCount || last > kMostOthers + 1 || target.misaligned || source.misaligned) return false;
  int32_t across = last;
  for (int32_t axis = 0; axis < last; ++axis) {
    if (source.stride(axis) != 0 && std::abs(source.stride(axis)) < std::abs(source.stride(across))) across = axis;
  }
  if (across == last || std::min(target.size(across), target.size(last)) < kLeastSide) return false;

  // The two axes of a tile come first.
  const auto arranged = [&](const Operand& operand) { return operand.swapped(0, across).swapped(1, last); };
  const Operand to = arranged(target);
  const auto covering = [&](int32_t axis) { return static_cast<int64_t>(std::bit_ceil<uint64_t>(to.size(axis))); };
  const int64_t cells = kTileBytes / std::max<int64_t>(dtype_size(to.dtype()), 4);
  const int64_t columns = std::min(covering(1), std::max(kSquareSide, cells / covering(0)));
  const int64_t rows = cells / columns;
  const int64_t down = divide_up(to.size(0), rows);
  const int64_t along = divide_up(to.size(1), columns);
  steps.run({"copy.cl", "copy_tiles", 256, kTileBytes + kTileBytes / kLeastSide},
            down * along * product(to.shape().subspan(2)), {.bytes = 2.0 * static_cast<double>(to.bytes())},
            {to, arranged(source), to.size(0), to.size(1), last > 1 ? to.size(2) : 1, Hint{rows}, Hint{columns}});
  return true;
}

}  // namespace

Steps::Steps(Device& device, const Program* program)
    : device_(device), program_(program), plan_(std::make_unique<Plan>()) {
  constexpr int64_t kGroupsInUnit = 2;
  plan_->wave_groups_ = traits().units * (traits().is_cpu ? 1 : kGroupsInUnit);
}

const Traits& Steps::traits() const noexcept { return device_.traits(); }

const keel_driver_group* Steps::group() const noexcept { return program_->group(); }

Operand Steps::scratch(keel_dtype dtype, std::span<const int64_t> shape) {
  const Type type = make_type(dtype, shape);
  check_type(type);
  const Operand room{dense_layout(type), {Place::kScratch, nullptr, scratch_bytes_}};
  if (room.bytes() > kMostScratch - scratch_bytes_) fail(KEEL_OUT_OF_MEMORY, "its workspace would be too large");
  scratch_bytes_ += round_up(std::max<int64_t>(room.bytes(), 1), kScratchAlignment);
  plan_->scratch_bytes_ = std::max(plan_->scratch_bytes_, scratch_bytes_);
  return room;
}

Operand Steps::counters(int64_t count) {
  if (count <= counters_.count()) return counters_;
  const Kernel kernel{"copy.cl", "clear"};
  counters_ = scratch(KEEL_I32, {round_up(count, kernel.lanes)});
  lasting_bytes_ = scratch_bytes_;
  run(kernel, counters_.count() / kernel.lanes, {.bytes = static_cast<double>(counters_.bytes())}, {counters_});
  return counters_;
}

Operand Steps::ready(const Operand& operand, std::span<const int64_t> shape, bool dense, bool reads, bool writes) {
  const std::optional<Operand> viewed = operand.reshaped(shape);
  if (!operand || (viewed && !viewed->misaligned && (!dense || is_dense(viewed->layout)))) return viewed.value();
  const Operand staged = scratch(operand.dtype(), operand.shape());
  if (reads) copy(staged, operand);
  if (writes) copies_back_.emplace_back(operand, staged);
  return staged.reshaped(shape).value();
}

Operand Steps::read(const Operand& operand, Cuts cuts) {
  return ready(operand, cut_shape(operand, cuts), false, true, false);
}
Operand Steps::write(const Operand& operand, Cuts cuts) {
  return ready(operand, cut_shape(operand, cuts), false, false, true);
}
Operand Steps::update(const Operand& operand, Cuts cuts) {
  return ready(operand, cut_shape(operand, cuts), false, true, true);
}
Operand Steps::read(const Operand& operand) { return ready(operand, operand.shape(), false, true, false); }
Operand Steps::write(const Operand& operand) { return ready(operand, operand.shape(), false, false, true); }
Operand Steps::update(const Operand& operand) { return ready(operand, operand.shape(), false, true, true); }
Operand Steps::read_dense(const Operand& operand) { return ready(operand, operand.shape(), true, true, false); }

void Steps::copy(const Operand& target, const Operand& source) {
  constexpr int64_t kWidest = 16;
  constexpr int32_t kFewAxes = 3;
  if (target.count() == 0) return;
  std::array pair{target, source};
  merge_axes(pair);
  if (copy_in_tiles(*this, pair[0], pair[1])) return;
  const int64_t element = dtype_size(target.dtype());
  Integers axes;
  for (int32_t axis = pair[0].rank() - 1; axis >= 0; --axis) {
    axes.insert(axes.end(), {pair[0].size(axis), pair[0].stride(axis) * element, pair[1].stride(axis) * element});
  }
  int64_t width = element;
  for (; width < kWidest && axes[0] % 2 == 0 && axes[1] == width && axes[2] == width; width *= 2) {
    axes[0] /= 2;
    axes[1] = axes[2] = 2 * width;
  }
  const int32_t rank = pair[0].rank();
  const int32_t most = rank <= kFewAxes ? kFewAxes : KEEL_MAX_RANK;
  while (std::ssize(axes) < int64_t{3} * most) axes.insert(axes.end(), {1, 0, 0});
  const auto bytes_at = [](const Operand& operand) { return Operand{{.type = {.dtype = KEEL_U8}}, operand.place}; };
  const Kernel kernel{"copy.cl", "copy"};
  const int64_t count = target.bytes() / width;
  run(kernel, divide_up(count, kernel.lanes), {.bytes = 2.0 * static_cast<double>(target.bytes())},
      {bytes_at(target), bytes_at(source), count, Hint{width}, Hint{rank}, axes});
}

Step& Steps::add(Cost cost) {
  const double launch_ns = traits().is_cpu ? 5'000 : 1'500;
  Step& step = plan_->steps_.emplace_back();
  step.node = node_;
  step.modelled_ns = launch_ns + std::max(cost.bytes / traits().bytes_per_ns, cost.flops / traits().flops_per_ns);
  return step;
}

void Steps::run(const Kernel& kernel, int64_t groups, Cost cost, const std::vector<Argument>& arguments) {
  if (groups == 0) return;
  const bool in_graph = program_ && program_->is_graph() && !traits().is_cpu;
  const bool specialised = kernel.file.ends_with(".cu") || is_worth_specialising(in_graph, cost);
  Dispatch dispatch;
  Kernel variant = kernel;
  if (!specialised) variant.defines += " UNSPECIALISED";
  dispatch.function = &device_.function(variant, write_entry(traits(), kernel, arguments, specialised, dispatch));
  Step& step = add(cost);
  step.groups = groups;
  step.pace = step.mean_pace = dispatch.function->pace.load();
  step.may_fault =
      std::ranges::any_of(dispatch.places, [](const auto& at) { return at.place.buffer == Place::kFault; });
  step.dispatch = std::move(dispatch);
}

Check Steps::check(std::function<std::string(int64_t, int64_t)> describe, keel_status status) {
  plan_->sites_.push_back({status, node_name_, std::move(describe)});
  return {static_cast<int32_t>(plan_->sites_.size())};
}

void Steps::call(Cost cost, std::function<void(Stream&, const Frame&)> body) { add(cost).call = std::move(body); }

void Steps::host(std::function<int32_t(Stream&, const Frame&, const keel_launch_args&)> body) {
  add({}).host = std::move(body);
}

void Steps::plan(const Node& node) {
  const std::string_view name = std::exchange(node_name_, node.name());
  const auto pending = std::exchange(copies_back_, {});
  program_->plan_alone(*this, node);
  for (const auto& [target, staged] : std::exchange(copies_back_, pending)) copy(target, staged);
  node_name_ = name;
}

void Steps::begin_node(int32_t index, std::string_view name) {
  node_ = index;
  node_name_ = name;
}

void Steps::end_node() {
  for (const auto& [target, staged] : std::exchange(copies_back_, {})) copy(target, staged);
  scratch_bytes_ = lasting_bytes_;
}

std::unique_ptr<Plan> Steps::finish() { return std::move(plan_); }

}  // namespace keel::gpu
