#include "drivers/cuda/decode/decode.h"
#include "drivers/gpu/device.h"
#include "drivers/gpu/operators/rows/activation.h"
#include "drivers/gpu/steps.h"

namespace keel::cuda {
namespace {

using gpu::Node;
using gpu::Operand;
using gpu::Wiring;

// These agree with few_rows.cu.
constexpr int64_t kMostFewRows = 16;
constexpr size_t kMostLayers = 3;
constexpr int64_t kFewRowsTeams = 8;
constexpr int64_t kStageDepth = 128;
constexpr int64_t kStageBytes = 16 * kStageDepth * 2;

constexpr int64_t kMostGroupBytes = 1 << 20;
constexpr int64_t kMostStages = 3;

bool is_narrow_linear(const Wiring& wiring, size_t node) {
  return wiring.is(node, "linear") && wiring.attrs(node).text("compute") == "bf16";
}

// Layers that read one input, and write to memory of their own.
size_t count_siblings(const Wiring& wiring, size_t first) {
  size_t count = 0;
  for (size_t node = first; count < kMostLayers && is_narrow_linear(wiring, node); ++node, ++count) {
    if (wiring.value(node, "x") != wiring.value(first, "x") || wiring.root(node, "y") != wiring.value(node, "y")) break;
    for (size_t earlier = first; earlier < node; ++earlier) {
      const auto reads_it = [&](const char* port) { return wiring.root(node, port) == wiring.value(earlier, "y"); };
      if (reads_it("bias") || reads_it("residual")) return count;
    }
  }
  return count;
}

bool gates(const Wiring& wiring, size_t gate) {
  const size_t up = gate + 1;
  const size_t activation = gate + 2;
  return wiring.is(activation, "activation") && wiring.attrs(activation).integer("gated") == 0 &&
         wiring.value(activation, "x") == wiring.value(gate, "y") &&
         wiring.value(activation, "up") == wiring.value(up, "y") && wiring.dies_by(gate, "y", activation) &&
         wiring.dies_by(up, "y", activation) && wiring.root(activation, "y") == wiring.value(activation, "y");
}

size_t match_layers(const Wiring& wiring, size_t first) {
  const size_t siblings = count_siblings(wiring, first);
  return siblings == 2 && gates(wiring, first) ? 3 : siblings;
}

size_t match_normed_layers(const Wiring& wiring, size_t norm) {
  if (!wiring.is(norm, "rms_norm")) return 0;
  const size_t length = match_layers(wiring, norm + 1);
  const int32_t normed = wiring.value(norm, "y");
  if (length == 0 || wiring.value(norm + 1, "x") != normed || !wiring.dies_by(norm, "y", norm + length)) return 0;
  for (size_t node = norm + 1; node <= norm + length; ++node) {
    if (wiring.root(node, "bias") == normed || wiring.root(node, "residual") == normed) return 0;
  }
  return 1 + length;
}

size_t match_one_layer(const Wiring& wiring, size_t node) { return is_narrow_linear(wiring, node) ? 1 : 0; }

bool can_stream(const Node& linear) {
  constexpr int64_t kMostSize = 1 << 24;
  const Operand weight = linear["weight"];
  return weight.dtype() == KEEL_BF16 && weight.is_constant() && weight.size(1) > 0 && weight.size(1) % 8 == 0 &&
         weight.stride(1) == 1 && weight.stride(0) % 8 == 0 && std::ranges::max(weight.shape()) < kMostSize &&
         (reinterpret_cast<uintptr_t>(weight.place.memory) + weight.place.offset) % 16 == 0;
}

struct FewRows {
  explicit FewRows(std::span<const Node> nodes)
      : norm(nodes.front().name() == "rms_norm" ? &nodes.front() : nullptr),
        activation(nodes.back().name() == "activation" ? &nodes.back() : nullptr),
        layers(nodes.begin() + (norm ? 1 : 0), nodes.end() - (activation ? 1 : 0)),
        x(nodes.front()["x"]) {}

  [[nodiscard]] int64_t depth() const { return x.size(-1); }
  [[nodiscard]] int64_t rows() const { return x.count() / depth(); }

  // What is fused away is never rounded to 16 bits, so it must be f32.
  [[nodiscard]] bool suits() const {
    if (!std::ranges::all_of(layers, can_stream) || rows() > kMostFewRows || x.dtype() == KEEL_I8) return false;
    if (norm && ((*norm)["bias"] || (*norm)["residual"] || (*norm)["sum"] || (*norm)["y"].dtype() != KEEL_F32))
      return false;
    const auto passes = [&](const Node& layer) {
      return !layer["residual"] && layer["y"].dtype() == KEEL_F32 &&
             same_type(layer["y"].layout.type, (*activation)["y"].layout.type);
    };
    return !activation || std::ranges::all_of(layers, passes);
  }

  const Node* norm;
  const Node* activation;
  std::span<const Node> layers;
  Operand x;
};

bool plan_few_rows(gpu::Steps& steps, std::span<const Node> nodes) {
  const FewRows job(nodes);
  const gpu::Traits& traits = steps.traits();
  if (traits.architecture < 80 || !job.suits()) return false;
  const int64_t rows = job.rows();
  const int64_t depth = job.depth();
  const bool gated = job.activation != nullptr;
  const Operand x = steps.read(job.x, {-1});
  const Operand gain = job.norm ? steps.read((*job.norm)["weight"]) : Operand();
  const float offset = job.norm ? job.norm->real("weight_offset") : 0;

  // Neighbouring rows of input take opposite halves of the banks.
  constexpr int64_t kMostOwnInputBytes = 20 << 10;
  const int64_t pitch = round_up(depth, kStageDepth) + (rows > 1 ? 32 : 0);
  const int64_t sums_bytes = rows * kFewRowsTeams * (2 * 16 + 1) * 4;
  const int64_t spare_bytes = traits.most_shared_bytes / 1024 * 1024 - 2 * kFewRowsTeams * kStageBytes - sums_bytes;
  const bool own_input = rows * pitch * 2 <= std::min(kMostOwnInputBytes, spare_bytes);
  Operand narrowed;
  Operand squares;
  if (!own_input) {
    narrowed = steps.scratch(KEEL_BF16, {rows, pitch});
    squares = steps.scratch(KEEL_F32, {rows, kFewRowsTeams});
    steps.run({"few_rows.cu", "narrow_rows"}, rows, {.bytes = 1.5 * static_cast<double>(x.bytes())},
              {x, gain, offset, depth, narrowed, squares});
  }

  int64_t tiles = 0;
  std::vector<gpu::Argument> layers;
  for (size_t i = 0; i < kMostLayers; ++i) {
    const auto port = [&](const char* name) { return i < job.layers.size() ? job.layers[i][name] : Operand(); };
    const int64_t outputs = port("weight") ? port("weight").size(0) : 0;
    Operand y = port("y");
    if (gated) y = i == 0 ? (*job.activation)["y"] : Operand();
    layers.insert(layers.end(), {port("weight"), steps.read(port("bias")), steps.read(port("residual"), {-1}),
                                 steps.write(y, {-1}), outputs});
    if (y) tiles += divide_up(outputs, gated ? 8 : 16);
  }

  const int64_t tile_bytes = 16 * depth * 2;
  const int64_t groups = round_up(divide_up(tiles, std::max<int64_t>(kMostGroupBytes / tile_bytes, 1)), traits.units);
  const int64_t rounds = divide_up(tiles, groups) * divide_up(depth, kFewRowsTeams * kStageDepth);
  const int64_t other_bytes = sums_bytes + (own_input ? rows * pitch * 2 : 0);
  const int64_t stages_for_two = (traits.most_shared_bytes / 2 - other_bytes) / (kFewRowsTeams * kStageBytes);
  const int64_t stages = std::min({std::max<int64_t>(stages_for_two, 2), kMostStages, rounds});
  const int64_t shared_bytes =
      round_up(std::max(stages * kFewRowsTeams * kStageBytes + other_bytes, traits.most_shared_bytes / 3), 1024);

  const gpu::Activation activation = gated ? gpu::Activation::of(*job.activation) : gpu::Activation();
  std::vector<gpu::Argument> arguments{own_input ? x : Operand(),
                                       gain,
                                       offset,
                                       job.norm ? job.norm->real("epsilon") : 0,
                                       narrowed,
                                       squares,
                                       rows,
                                       depth,
                                       pitch,
                                       tiles,
                                       groups,
                                       gpu::Hint{activation.kind},
                                       activation.beta};
  arguments.insert(arguments.end(), layers.begin(), layers.end());
  steps.run({.file = "few_rows.cu",
             .name = format("few_rows<{}, {}, {}>", divide_up(rows, 8), stages, gated),
             .shared_bytes = shared_bytes,
             .resident = 3,
             .starts_early = true},
            groups, {.bytes = static_cast<double>(tiles * tile_bytes)}, arguments);
  return true;
}

}  // namespace

std::span<const gpu::Shortcut> decode_shortcuts() {
  static constexpr gpu::Shortcut kShortcuts[] = {
      {match_normed_layers, plan_few_rows}, {match_layers, plan_few_rows}, {match_one_layer, plan_few_rows}};
  return kShortcuts;
}

}  // namespace keel::cuda
