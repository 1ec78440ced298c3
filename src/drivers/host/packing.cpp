#include "drivers/host/packing.h"

#include <map>

#include "base/error.h"

namespace keel::host {
namespace {

// How a node reads an input.
enum class Use : uint8_t { plain, panels, transposed_panels, either };

Use use_of(const keel_program_node& node, size_t input, const Type& type) {
  const std::string_view name = node.schema->name;
  const std::string_view port = node.schema->inputs[input].name;
  if (has_word("linear linear_parallel grouped_linear", name) && port.starts_with("weight")) return Use::panels;
  // The rank of a lone operator's `b` is checked only once `a` is known.
  if (name == "matmul" && port == "b" && type.rank >= 2) return Use::transposed_panels;
  const bool looks_up = name == "gather" && port == "x" && type.rank == 2 && attrs_of(node).integer("axis") == 0;
  return looks_up ? Use::either : Use::plain;
}

// Calls `body(value, use)` for each input of each node that is a constant.
template <class Body>
void for_each_use(const keel_prepare_args& args, Body&& body) {
  for (const keel_program_node& node : std::span(args.nodes, args.node_count)) {
    for (size_t i = 0; i < node.input_count; ++i) {
      const int32_t value = node.inputs[i];
      if (value < 0 || !(args.values[value].flags & KEEL_PROGRAM_CONSTANT)) continue;
      body(value, use_of(node, i, args.values[value].layout.type));
    }
  }
}

struct Original {
  int32_t value;
  Layout layout;
  PackedWeight* packed;
};

}  // namespace

void Packing::pack(const Simd& simd, const keel_prepare_args& args, std::span<Source> sources) {
  std::vector<Original> originals;
  std::multimap<const std::byte*, size_t> by_address;
  const auto twin_of = [&](int32_t value, const Layout& layout) -> const PackedWeight* {
    const auto [first, end] = by_address.equal_range(sources[value].constant);
    for (auto other = first; other != end; ++other) {
      if (same_elements(originals[other->second].layout, layout)) return originals[other->second].packed;
    }
    return nullptr;
  };

  int64_t bytes = 0;
  for_each_use(args, [&](int32_t value, Use use) {
    if (use != Use::panels && use != Use::transposed_panels) return;
    const Layout layout = use == Use::panels ? args.values[value].layout : transposed(args.values[value].layout);
    const PackedWeight*& packed = use == Use::panels ? sources[value].packed : sources[value].packed_transpose;
    packed = twin_of(value, layout);
    if (packed) return;
    packed = &weights_.emplace_back(simd, layout.type);
    bytes += packed->bytes();
    if (bytes > KEEL_MAX_TENSOR_BYTES) fail(KEEL_LIMIT_EXCEEDED, "the weights would pass 2^48 bytes");
    by_address.emplace(sources[value].constant, originals.size());
    originals.push_back({value, layout, &weights_.back()});
  });
  if (originals.empty()) return;

  for (int32_t value = 0; value < std::ssize(sources); ++value) {
    if (!(args.values[value].flags & KEEL_PROGRAM_CONSTANT)) continue;
    sources[value].packed = twin_of(value, args.values[value].layout);
    if (sources[value].packed || sources[value].packed_transpose) args.unused[value] = 1;
  }
  for_each_use(args, [&](int32_t value, Use use) {
    if (use == Use::plain || (use == Use::either && !sources[value].packed)) args.unused[value] = 0;
  });

  charge(args, bytes);
  memory_ = allocate_for_streaming(bytes + 1);
  std::byte* next = memory_.get();
  for (const Original& original : originals) {
    const Operand source{.layout = original.layout, .constant = sources[original.value].constant};
    original.packed->pack(simd, source, next, [&] { args.trim(&args, original.value); });
    next += original.packed->bytes();
  }
}

}  // namespace keel::host
