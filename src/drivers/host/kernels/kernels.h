// The host's kernels. To add one: write its file in its family's folder, and list it in the header there.
#pragma once

#include <memory>
#include <optional>

#include "drivers/host/node.h"

namespace keel::host {

struct Maker {
  std::string_view name;
  std::unique_ptr<Kernel> (*make)(const Node& node);
};

// Fails with KEEL_UNSUPPORTED if the host has no kernel for the node.
const Maker& maker_of(const keel_program_node& node);

// The function that an activation node applies.
struct Activation {
  static Activation of(const Node& node);
  // y = f(x). `y` may be `x`.
  void apply(const Simd& simd, const float* x, float* y, int64_t count) const {
    simd.unary(function, beta, x, y, count);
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
