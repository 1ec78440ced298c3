// quantize and dequantize.
#include "drivers/gpu/operators/rows/held_rows.h"

namespace keel::gpu::rowwise {
namespace {

// `floats` and `codes` are [rows, length].
void apply_scales(Steps& steps, const Node& node, const Operand& floats, const Operand& codes, bool decodes) {
  const int64_t length = floats.size(1);
  const auto varies = [](const Operand& operand) { return operand && operand.rank() > 0 && operand.size(-1) != 1; };
  int64_t block = std::max<int64_t>(node.integer("block"), 1);
  // One block that is longer than any row, so that rows of every length share a kernel.
  if (!varies(node["scale"]) && !varies(node["zero"])) block = KEEL_MAX_TENSOR_BYTES;
  Type per_block = node["q"].layout.type;
  per_block.shape[per_block.rank - 1] = divide_up(length, block);
  const Operand scale = steps.read(node["scale"].broadcast_to(dims(per_block)), {-1});
  const Operand zero = steps.read(node["zero"].broadcast_to(dims(per_block)), {-1});
  const int64_t items = floats.size(0) * divide_up(length, kOctet);
  steps.run({"quantization.cl", "apply_scales"}, divide_up(items, kLanes), moving({floats, codes}),
            {items, length, floats, codes, scale, zero, Hint{block}, Hint{node.integer("bits")}, Hint{decodes}});
}

// `x` is [rows, blocks, length].
Operand search_scales(Steps& steps, const Operand& x, int64_t bits) {
  constexpr int64_t kTrials = 32;
  constexpr double kFlopsInTrial = 24;
  const int64_t count = x.size(0) * x.size(1);
  const Operand found = steps.scratch(KEEL_F32, {count});
  const Cost cost{static_cast<double>(x.bytes()), static_cast<double>(x.count()) * kTrials * kFlopsInTrial};
  steps.run({"quantization.cl", "search_scales"}, divide_up(count * kTrials, kLanes), cost,
            {found, x, count, x.size(1), x.size(2), Hint{bits}});
  return found;
}

}  // namespace

void plan_quantize(Steps& steps, const Node& node) {
  const Operand floats = steps.read(node["x"], {-1});
  const Operand codes = steps.write(node["q"], {-1});
  if (node["scale"]) return apply_scales(steps, node, floats, codes, false);

  const int64_t rows = floats.size(0);
  const int64_t blocks = node.integer("block") > 0 ? floats.size(1) / node.integer("block") : 1;
  const Operand x = divided(floats, {rows, blocks, floats.size(1) / blocks});
  const Operand q = divided(codes, {rows, blocks, codes.size(1) / blocks});
  const HeldRows held(rows * blocks, x.size(2));
  const auto extreme = [&](std::string_view op) {
    if (held.parts == 1) return Operand();
    const Operand found = steps.scratch(KEEL_F32, {rows, blocks, 1});
    reduce_lines(steps, found, x, op);
    return found;
  };
  const int64_t bits = node.integer("bits");
  const Operand searched = node.text("method") == "search" ? search_scales(steps, x, bits) : Operand();
  held.run(steps, {"quantization.cl", "quantize_blocks"}, moving({x, q}),
           {q, steps.write(node["scale_out"], {-1}), steps.write(node["zero_out"], {-1}), x, blocks, extreme("min"),
            extreme("max"), searched, Hint{bits}, Hint{node.integer("symmetric")},
            Hint{dtype_named(node.text("scale_dtype"))}});
}

void plan_dequantize(Steps& steps, const Node& node) {
  const Operand codes = steps.read(node["q"], {-1});
  apply_scales(steps, node, steps.write(node["y"], {-1}), codes, true);
}

}  // namespace keel::gpu::rowwise
