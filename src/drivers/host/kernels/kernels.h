// The host's kernels. To add one: write its file, declare its maker here, and list it in program.cpp.
#pragma once

#include <memory>
#include <optional>

#include "drivers/host/node.h"

namespace keel::host {

std::unique_ptr<Kernel> make_activation(const Node& node);
std::unique_ptr<Kernel> make_dynamic_ntk(const Node& node);
std::unique_ptr<Kernel> make_elementwise(const Node& node);
std::unique_ptr<Kernel> make_fill(const Node& node);
std::unique_ptr<Kernel> make_gather(const Node& node);
std::unique_ptr<Kernel> make_layer_norm(const Node& node);
std::unique_ptr<Kernel> make_paged_attention(const Node& node);
std::unique_ptr<Kernel> make_reshape_and_cache(const Node& node);
std::unique_ptr<Kernel> make_rms_norm(const Node& node);
std::unique_ptr<Kernel> make_rope(const Node& node);
std::unique_ptr<Kernel> make_softmax(const Node& node);
std::unique_ptr<Kernel> make_topk_topp_sampling(const Node& node);

// The nodes of a Projection.
struct ProjectionNodes {
  Node linear;
  std::optional<Node> activation;
  std::optional<Node> up;
};
std::unique_ptr<Kernel> make_linear(std::span<const ProjectionNodes> projections);

// The function that an activation node applies.
struct Activation {
  static Activation of(const Node& node);
  // y = f(x), times `up` unless that is null. `y` may be `x`, and not `up`.
  void apply(const Simd& simd, const float* x, const float* up, float* y, int64_t count) const {
    simd.unary(function, beta, x, y, count);
    if (up) simd.binary(Binary::mul, y, up, y, count);
  }

  Unary function;
  float beta;
};

// The value that `name`, which a schema has checked, has in a table of pairs.
template <class T, size_t kSize>
std::optional<T> look_up(const std::pair<std::string_view, T> (&table)[kSize], std::string_view name) {
  const auto* found = std::ranges::find(table, name, &std::pair<std::string_view, T>::first);
  return found == std::end(table) ? std::nullopt : std::optional(found->second);
}

}  // namespace keel::host
