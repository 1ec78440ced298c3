// Each of Keel's operators as aclnn calls. The families are compiled as one file, which is several times quicker.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/uniform_draw.h"
#include "drivers/ascend/collectives.h"
#include "drivers/ascend/operators/algebra.h"
#include "drivers/ascend/operators/node.h"

namespace keel::ascend::nn {
namespace {

// Each builds on those before it.
#include "drivers/ascend/operators/mappings/elements.inc"
//
#include "drivers/ascend/operators/mappings/indexing.inc"
#include "drivers/ascend/operators/mappings/quantization.inc"
//
#include "drivers/ascend/operators/mappings/products.inc"
#include "drivers/ascend/operators/mappings/rows.inc"
#include "drivers/ascend/operators/mappings/sampling.inc"
//
#include "drivers/ascend/operators/mappings/attention.inc"
#include "drivers/ascend/operators/mappings/caches.inc"
#include "drivers/ascend/operators/mappings/collectives.inc"

constexpr Mapping kMappings[] = {
    {"activation", write_activation,
     "Abs Add Div EqTensor Exp GeluV2 GtTensor Log Mul Relu SWhere Sigmoid Sub Swish Tanh"},
    {"as_strided", write_as_strided, ""},
    {"concat", write_concat, ""},
    {"cumsum", write_cumsum, "Cumsum"},
    {"dequantize", write_dequantize, "Floor GtTensor Mul SWhere Sub"},
    {"dynamic_ntk", write_dynamic_ntk, "Cos Mul Sin"},
    {"elementwise", write_elementwise,
     "Abs Add Cos Div EqTensor Exp GtTensor Log LogicalAnd LogicalNot LogicalOr Maximum Minimum Mul Neg "
     "PowTensorTensor Rsqrt SWhere Sin Sqrt Sub Tanh"},
    {"fa_update", write_fa_update, "Add Amax Div EqTensor Exp Log Mul ReduceSum SWhere Sub"},
    {"fill", write_fill, "GtTensor SWhere"},
    {"gather", write_gather, "IndexSelect"},
    {"gating", write_gating, "Add Arange GtTensor IndexSelect InplaceIndexCopy SWhere SearchSorted Sort"},
    {"grouped_linear", write_grouped_linear, "Add Floor GtTensor Matmul Mul ReduceSum SWhere Sub"},
    {"layer_norm", write_layer_norm, "Abs Add Amax Div EqTensor LayerNorm Maximum Minimum Mul Round SWhere"},
    {"linear", write_linear, "Add Floor GtTensor Matmul Mul ReduceSum SWhere Sub"},
    {"linear_parallel", write_linear_parallel, "Add Floor GtTensor Matmul Mul ReduceSum SWhere Sub"},
    {"linear_sparse", write_linear_sparse, "Add IndexAdd IndexSelect Matmul Mul"},
    {"matmul", write_matmul, "Matmul"},
    {"moe_combine", write_moe_combine, "GtTensor IndexSelect Maximum Mul ReduceSum SWhere"},
    {"multinomial", write_multinomial, "Amax Arange Cumsum EqTensor GtTensor Minimum Mul SWhere SearchSorted"},
    {"paged_attention", write_paged_attention,
     "Abs Add Amax Arange Div EqTensor Exp GtTensor IndexSelect Log Matmul Maximum Minimum Mul ReduceSum SWhere "
     "Softmax Sqrt Sub Tanh"},
    {"quantize", write_quantize, "Abs Add Amax Amin Div EqTensor GtTensor Maximum Minimum Mul Round SWhere Sub"},
    {"razor_attention", write_razor_attention, "Add Amax EqTensor Exp Log Matmul Mul ReduceSum SWhere Softmax Sub"},
    {"reduce", write_reduce, "Amax Amin Arange Div EqTensor LogicalNot LogicalOr ReduceSum SWhere"},
    {"relay_attention", write_relay_attention, "Add Amax EqTensor Exp Log Matmul Mul ReduceSum SWhere Softmax Sub"},
    {"reshape_and_cache", write_reshape_and_cache,
     "Add Arange Div EqTensor IndexSelect InplaceIndexCopy Maximum Minimum Round SWhere"},
    {"rms_norm", write_rms_norm, "Abs Add Amax Div EqTensor Maximum Minimum RmsNorm Round SWhere"},
    {"rope", write_rope, "Add Arange IndexSelect Mul"},
    {"scatter", write_scatter, "Add Arange IndexAdd IndexSelect InplaceIndexCopy"},
    {"self_attention", write_self_attention,
     "Abs Add Amax Arange Div EqTensor Exp GtTensor Log Matmul Maximum Minimum Mul ReduceSum SWhere Softmax Sqrt Sub "
     "Tanh"},
    {"slice", write_slice, ""},
    {"softmax", write_softmax, "Amax EqTensor LogSoftmax SWhere Softmax"},
    {"split", write_split, ""},
    {"top_k", write_top_k, "Sort"},
    {"topk_topp_sampling", write_topk_topp_sampling,
     "Amax Amin Arange Cumsum Div EqTensor Exp Gather GtTensor Log Maximum Minimum Mul SWhere SearchSorted Sort Sub"},
    {"transpose", write_transpose, ""},
};

}  // namespace

std::span<const Mapping> mappings() { return kMappings; }

const Mapping& mapping_of(const keel_program_node& node) {
  if (node.custom) fail(KEEL_UNSUPPORTED, "a user's operator needs host memory");
  static constexpr Mapping kCollective{"", write_collective, ""};
  if (is_collective(node)) return kCollective;
  const std::string_view name = node.schema->name;
  const auto* const found = std::ranges::find(kMappings, name, &Mapping::name);
  if (found == std::end(kMappings)) fail(KEEL_UNSUPPORTED, "the operator has no mapping to aclnn");
  if (name == "quantize" && AttrView({node.attrs, node.schema->attr_count}).text("method") == "search") {
    fail(KEEL_UNSUPPORTED, "method: aclnn has no search for scales; quantise weights on the host");
  }
  return *found;
}

}  // namespace keel::ascend::nn
