// How nodes become steps: a maker for each operator, and shortcuts that may do better for one node or several.
#pragma once

#include "drivers/gpu/node.h"

namespace keel::gpu {

class Steps;

struct Maker {
  std::string_view name;
  // The ports and attributes that it knows, separated by spaces. One that a later Keel adds is refused if it is used.
  std::string_view knows;
  // It throws KEEL_UNSUPPORTED for what it cannot do.
  void (*plan)(Steps& steps, const Node& node);
  // Otherwise only a collective is planned when every output is empty. Indices into nothing must still fail.
  bool even_if_empty = false;
};

// How a program's nodes are connected, before any size is known. A view counts as the value that it views.
class Wiring {
 public:
  explicit Wiring(const keel_prepare_args& args);

  // False past the last node.
  [[nodiscard]] bool is(size_t node, std::string_view name) const;
  [[nodiscard]] AttrView attrs(size_t node) const;
  // The value at a port, or -1. A lone operator has one at every port.
  [[nodiscard]] int32_t value(size_t node, std::string_view port) const;
  // The value whose memory that one views or updates, or else itself.
  [[nodiscard]] int32_t root(size_t node, std::string_view port) const;
  // Whether an output has memory of its own that neither the caller nor any node after `last` reads, so that a shortcut
  // need not write it.
  [[nodiscard]] bool dies_by(size_t node, std::string_view port, size_t last) const;

 private:
  std::span<const keel_program_node> nodes_;
  std::vector<int32_t> roots_;
  std::vector<size_t> last_uses_;
};

// Shortcuts are tried in order, the device's own first. The values of nodes that one matches share no memory, unless
// one views or updates another.
struct Shortcut {
  // How many nodes it would cover from `first` on, or 0.
  size_t (*match)(const Wiring& wiring, size_t first);
  // Gives false, having added no step, if it does not suit these layouts.
  bool (*plan)(Steps& steps, std::span<const Node> nodes);
};

// Each family of operators defines its own, in operators/.
std::span<const Maker> attention_makers();
std::span<const Maker> collective_makers();
std::span<const Maker> indexing_makers();
std::span<const Maker> product_makers();
std::span<const Maker> row_makers();
std::span<const Shortcut> attention_shortcuts();
std::span<const Shortcut> product_shortcuts();
std::span<const Shortcut> row_shortcuts();

}  // namespace keel::gpu
