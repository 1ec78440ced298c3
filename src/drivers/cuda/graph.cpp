#include "drivers/cuda/graph.h"

#include "drivers/cuda/function.h"

namespace keel::cuda {
namespace {

struct DestroyGraph {
  void operator()(CUgraph graph) const noexcept { cu().cuGraphDestroy.unchecked(graph); }
  void operator()(CUgraphExec graph) const noexcept {
    const BesideCaptures beside;
    cu().cuGraphExecDestroy.unchecked(graph);
  }
};
using Draft = std::unique_ptr<std::remove_pointer_t<CUgraph>, DestroyGraph>;

Graph instantiate(const Draft& draft) {
  const BesideCaptures beside;
  CUgraphExec ready = nullptr;
  cu().cuGraphInstantiateWithFlags(&ready, draft.get(), 0);
  return {ready, DestroyGraph()};
}

}  // namespace

Graph build_graph(const gpu::Plan& plan, const gpu::Slice& slice, const gpu::Frame& frame, bool overlaps) {
  constexpr CUgraphEdgeData kOverlapping{.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                                         .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
  CUgraph graph = nullptr;
  cu().cuGraphCreate(&graph, 0);
  const Draft draft(graph);
  CUgraphNode last = nullptr;
  plan.for_each_piece(slice, [&](const gpu::Step& step, int64_t first_group, int64_t groups) {
    CUgraphNode node = function_of(step.dispatch).add_to(graph, step.dispatch, frame, first_group, groups);
    if (last) cu().cuGraphAddDependencies_v2(graph, &last, &node, overlaps ? &kOverlapping : nullptr, 1);
    last = node;
  });
  return instantiate(draft);
}

Graph capture_graph(CUstream stream, const std::function<void()>& issue) {
  cu().cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  const keel_status issued = guard(issue);
  CUgraph graph = nullptr;
  const CUresult ended = cu().cuStreamEndCapture.unchecked(stream, &graph);
  const Draft draft(graph);
  if (issued != KEEL_OK) throw Error(issued, last_error());
  cu().cuStreamEndCapture.check(ended);
  return instantiate(draft);
}

}  // namespace keel::cuda
