#include "drivers/gpu/makers.h"

#include "drivers/gpu/operators/rows/rows.h"

namespace keel::gpu {

std::span<const Maker> row_makers() {
  using namespace rowwise;
  static constexpr Maker kMakers[] = {
      {"activation", "x up y kind beta gated axis negative_slope", plan_activation},
      {"cumsum", "x y axis exclusive reverse", plan_cumsum},
      {"dequantize", "q scale zero y bits block dtype", plan_dequantize},
      {"dynamic_ntk", "positions seq_lens inv_freq cos sin dim base factor max_position dtype", plan_dynamic_ntk},
      {"elementwise", "a b c y op scalar dtype", plan_elementwise},
      {"fill", "x mask y value shape dtype", plan_fill},
      {"layer_norm", "x weight bias residual out_scale out_zero y sum scale axis epsilon residual_scale quant",
       plan_layer_norm},
      {"quantize", "x scale zero q scale_out zero_out bits block symmetric scale_dtype method", plan_quantize},
      {"reduce", "x y op axes keep_dims", plan_reduce},
      {"rms_norm", "x weight bias residual out_scale out_zero y sum scale epsilon weight_offset quant", plan_rms_norm},
      {"rope", "q cos sin k positions q_out k_out mode sections", plan_rope},
      {"softmax", "x y axis log", plan_softmax},
  };
  return kMakers;
}

std::span<const Shortcut> row_shortcuts() { return {}; }

}  // namespace keel::gpu
