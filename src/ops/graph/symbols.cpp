#include "ops/graph/symbols.h"

#include <keel/graph.h>

#include <algorithm>

#include "base/parsing.h"
#include "ops/signature.h"

namespace keel {
namespace {

Type with_open_sizes_as_one(Type type) {
  std::replace_if(type.shape, type.shape + type.rank, [](int64_t size) { return size < 0; }, 1);
  return type;
}

// An element count: a number times some symbols.
struct Count {
  explicit Count(const Type& type) : factor(element_count(with_open_sizes_as_one(type))) {
    std::ranges::copy_if(dims(type), std::back_inserter(symbols), [](int64_t size) { return size < kOpenSize; });
    std::ranges::sort(symbols);
  }
  int64_t factor;
  std::vector<int64_t> symbols;
};

}  // namespace

std::vector<int64_t> parse_shape(std::string_view text, std::vector<std::string>& symbols, ShapeUse use) {
  const bool declaration = use != ShapeUse::reshape;
  std::vector<int64_t> shape;
  for (const std::string_view word : split(text, kShapeSeparators)) {
    if (shape.size() == KEEL_MAX_RANK) {
      fail(KEEL_LIMIT_EXCEEDED, "shape: expected a rank of at most {}, got '{}'", KEEL_MAX_RANK, text);
    }
    const std::optional<int64_t> size = parse_integer(word);
    const bool rest = size == kOpenSize && !declaration && std::ranges::count(shape, kOpenSize) == 0;
    if (size && (*size >= 0 || rest)) {
      shape.push_back(*size);
      continue;
    }
    const bool inner = is_inner_symbol(word) && use != ShapeUse::port;
    if (!is_identifier(word) && !inner) {
      refuse("shape: expected sizes or symbols{}, got '{}' in '{}'", declaration ? "" : " and at most one -1", word,
             text);
    }
    const size_t index = std::ranges::find(symbols, word) - symbols.begin();
    if (index == symbols.size()) {
      if (use != (inner ? ShapeUse::expectation : ShapeUse::port)) {
        refuse("shape: expected a symbol that some input or state has, got '{}'", word);
      }
      if (index == KEEL_MAX_GRAPH_SYMBOLS) fail(KEEL_LIMIT_EXCEEDED, "shape: a graph can have {} symbols", index);
      symbols.emplace_back(word);
    }
    shape.push_back(symbol_size(index));
  }
  return shape;
}

std::string shape_pattern(const Type& type, std::span<const std::string> symbols, const char* open) {
  std::string text;
  for (const int64_t size : dims(type)) {
    if (size < kOpenSize) {
      append_item(text, symbols[symbol_index(size)], " ");
    } else {
      append_item(text, size == kOpenSize ? open : std::to_string(size), " ");
    }
  }
  return text;
}

void check_open_type(const Type& type) { check_type(with_open_sizes_as_one(type)); }

Type sliced_type(const Type& source, const Slice& range) {
  const int32_t axis = resolve_axis(range.axis, source.rank);
  const int64_t size = slice(Layout{with_open_sizes_as_one(source)}, range).layout.type.shape[axis];
  const bool whole = range.start == 0 && range.end == INT64_MAX && range.step == 1;
  Type type = source;
  if (!whole) type.shape[axis] = source.shape[axis] < 0 ? kOpenSize : size;
  return type;
}

Type reshaped_open_type(const Type& source, std::span<const int64_t> shape) {
  Type target = make_type(source.dtype, shape);
  check_open_type(target);
  const Count from(source);
  const Count to(target);
  if (std::ranges::count(dims(source), kOpenSize) > 0 || !std::ranges::includes(from.symbols, to.symbols))
    return target;

  std::vector<int64_t> left_over;
  std::ranges::set_difference(from.symbols, to.symbols, std::back_inserter(left_over));
  int64_t* const rest = std::find(target.shape, target.shape + target.rank, kOpenSize);
  const bool has_rest = rest != target.shape + target.rank;
  if (!left_over.empty()) {
    if (has_rest && left_over.size() == 1 && from.factor == to.factor) *rest = left_over[0];
    return target;
  }
  const int64_t quotient = has_rest && to.factor > 0 ? from.factor / to.factor : 1;
  if (to.factor * quotient != from.factor) {
    refuse("shape: expected as many elements as {} has, got {}", describe(source), describe(target));
  }
  if (has_rest) *rest = quotient;
  return target;
}

bool only_splits_axes(const Type& source, const Type& target) {
  std::vector<int64_t> parts;
  std::ranges::remove_copy(dims(target), std::back_inserter(parts), 1);
  auto part = parts.begin();
  for (const int64_t size : dims(source)) {
    if (size < 0) {
      if (size == kOpenSize || part == parts.end() || *part++ != size) return false;
      continue;
    }
    int64_t covered = 1;
    while (covered < size && part != parts.end() && *part > 0) covered *= *part++;
    if (covered != size) return false;
  }
  return part == parts.end();
}

}  // namespace keel
