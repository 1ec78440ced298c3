// layer_norm and rms_norm.
#include "drivers/gpu/operators/rows/held_rows.h"

namespace keel::gpu::rowwise {
namespace {

struct NormKind {
  bool centred;
  int32_t axis;
  float residual_scale;
  float weight_offset;
};

// The tensors of one pass of norms.cl.
struct NormPass {
  Operand y;
  Operand sum;
  Operand scale;
  Operand x;
  Operand residual;
  Operand weight;
  Operand bias;
  Operand out_scale;
  Operand out_zero;
  Operand found;
  Operand found_peaks;
  Operand given_peak;
};

// Only the last pass writes outputs, and each lane reads its elements first, so they may be the inputs.
void plan_norm(Steps& steps, const Node& node, NormKind kind) {
  const auto stretched = [&](const char* port) {
    return steps.read(node[port].broadcast_to(node["x"].shape()), {kind.axis});
  };
  NormPass last{.y = steps.write(node["y"], {kind.axis}),
                .sum = steps.write(node["sum"], {kind.axis}),
                .scale = steps.write(node["scale"], {}),
                .x = steps.read(node["x"], {kind.axis}),
                .residual = steps.read(node["residual"], {kind.axis}),
                .weight = steps.read(node["weight"], {}),
                .bias = steps.read(node["bias"], {}),
                .out_scale = stretched("out_scale"),
                .out_zero = stretched("out_zero")};
  const HeldRows held(last.x.size(0), last.x.size(1));
  const bool dynamic = node.text("quant") == "dynamic";

  Operand given;
  int64_t given_span = 0;
  const auto run = [&](const HeldRows& rows, const NormPass& pass, int64_t span) {
    const bool terms_are_constant =
        (!pass.weight || pass.weight.is_constant()) && (!pass.bias || pass.bias.is_constant());
    rows.run(steps, {.file = "norms.cl", .name = "norm_rows", .starts_early = true},
             moving({pass.y, pass.sum, pass.x, pass.residual, given}),
             {pass.y,
              pass.sum,
              pass.scale,
              pass.x,
              pass.residual,
              pass.weight,
              pass.bias,
              pass.out_scale,
              pass.out_zero,
              pass.found,
              given,
              span,
              given_span,
              pass.found_peaks,
              pass.given_peak,
              Hint{kind.centred},
              Hint{dynamic},
              Hint{terms_are_constant},
              node.real("epsilon"),
              kind.residual_scale,
              kind.weight_offset});
  };
  const auto summarise = [&](const HeldRows& rows, NormPass pass, int64_t span) {
    pass.found = steps.scratch(KEEL_F32, {rows.rows, rows.parts, 3});
    run(rows, pass, span);
    given = pass.found;
    given_span = span;
  };

  if (held.parts > 1) summarise(held, {.x = last.x, .residual = last.residual}, HeldRows::kLongestPart);
  for (HeldRows left = held; left.parts > kLanes; left = left.joining()) {
    summarise(left.joining(), {}, given_span * kLanes);
  }
  if (held.parts > 1 && dynamic) {
    const Operand peaks = steps.scratch(KEEL_F32, {held.rows, 1, held.parts});
    run(held, {.x = last.x, .residual = last.residual, .weight = last.weight, .bias = last.bias, .found_peaks = peaks},
        held.length);
    last.given_peak = steps.scratch(KEEL_F32, {held.rows, 1, 1});
    reduce_lines(steps, last.given_peak, peaks, "max");
  }
  run(held, last, held.length);
}

}  // namespace

void plan_layer_norm(Steps& steps, const Node& node) {
  plan_norm(steps, node, {true, resolve_axis(node.integer("axis"), node["x"].rank()), node.real("residual_scale"), 0});
}

void plan_rms_norm(Steps& steps, const Node& node) {
  plan_norm(steps, node, {false, -1, 1, node.real("weight_offset")});
}

}  // namespace keel::gpu::rowwise
