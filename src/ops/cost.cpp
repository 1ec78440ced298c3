// What each built-in operator computes and touches. A multiply-add is two operations, and a function such as exp one.
#include "ops/cost.h"

#include <algorithm>
#include <set>

#include "ops/tally.h"

namespace keel {
namespace {

// What some sequences attend to, for one head.
struct Attended {
  Wide queries = 0;
  Wide keys = 0;
  Wide pairs = 0;

  // Gives the first key that any of the queries sees.
  Wide add(Wide q_len, Wide kv_len, AttrView attrs, Wide sequences = 1) {
    const auto triangle = [](Wide side) { return side > 0 ? side * (side + 1) / 2 : 0; };
    const auto pairs_at_least = [&](Wide apart) { return triangle(kv_len - apart) - triangle(kv_len - q_len - apart); };
    const int64_t window = attrs.integer("window");
    const Wide first = q_len == 0 ? kv_len : window > 0 ? std::max<Wide>(kv_len - q_len + 1 - window, 0) : 0;
    const Wide unwindowed = attrs.integer("causal") != 0 ? pairs_at_least(0) : q_len * kv_len;
    pairs += sequences * (unwindowed - (window > 0 ? pairs_at_least(window) : 0));
    queries += sequences * q_len;
    keys += sequences * (kv_len - first);
    return first;
  }
};

void attend(Tally& t, Wide pairs) { t.flops = 2 * pairs * t.size("q", -2) * (t.size("q", -1) + t.size("y", -1)); }

void attend(Tally& t, const Attended& seen, std::string_view k, std::string_view v) {
  attend(t, seen.pairs);
  const int token_axes = t[k].layout.type.rank - 2;
  t.only_slices("q", t["q"].layout.type.rank - 2, seen.queries);
  t.only_slices(k, token_axes, seen.keys);
  t.only_slices(v, token_axes, t[v].first && t[v].first == t[k].first ? 0 : seen.keys);
  t.only("mask", seen.pairs * t.size("q", -2));
}

void self_attention(Tally& t) {
  const int64_t queries = t.size("q", -3), keys = t.size("k", -3);
  const CostOperand &q_lens = t["q_lens"], &kv_lens = t["kv_lens"];
  const int64_t listed = static_cast<int64_t>(std::max(t.count("q_lens"), t.count("kv_lens")));
  Attended seen;
  if (!t.has("q_lens") && !t.has("kv_lens")) seen.add(queries, keys, t.attrs(), t.size("q", 0));
  for (int64_t b = 0; b < listed; ++b) {
    seen.add(present(q_lens.layout.type) ? index_at(q_lens, 0, queries, b) : queries,
             present(kv_lens.layout.type) ? index_at(kv_lens, 0, keys, b) : keys, t.attrs());
  }
  attend(t, seen, "k", "v");
}

void paged_attention(Tally& t) {
  const int64_t block = std::max<int64_t>(t.size("k_cache", 1), 1);
  const auto most_keys = static_cast<int64_t>(std::min<Wide>(Wide{block} * t.size("block_table", 1), INT64_MAX / 2));
  const int64_t sequences = t.size("kv_lens", 0), queries = t.size("q", 0);
  const CostOperand &q_lens = t["q_lens"], &kv_lens = t["kv_lens"];
  Attended seen;
  Wide entries = 0;
  for (int64_t b = 0; b < sequences; ++b) {
    const int64_t kv_len = index_at(kv_lens, 0, most_keys, b);
    const Wide first = seen.add(present(q_lens.layout.type) ? index_at(q_lens, 0, queries, b) : 1, kv_len, t.attrs());
    if (first < kv_len) entries += divide_up(kv_len, block) - first / block;
  }
  attend(t, seen, "k_cache", "v_cache");
  t.only("block_table", entries);
}

void relay_attention(Tally& t) {
  std::set<int64_t> prefixes;
  Wide own_keys = 0, shared_keys = 0, shared_pairs = 0;
  for (int64_t b = 0; b < t.size("q", 0); ++b) {
    own_keys += index_at(t["kv_lens"], 0, t.size("k", 1), b);
    const int64_t group = index_at(t["group"], -1, t.size("shared_lens", 0) - 1, b);
    if (group < 0) continue;
    const int64_t length = index_at(t["shared_lens"], 0, t.size("shared_k", 1), group);
    shared_pairs += length;
    if (prefixes.insert(group).second) shared_keys += length;
  }
  attend(t, own_keys + shared_pairs);
  for (const char* port : {"k", "v"}) t.only_slices(port, 2, own_keys);
  for (const char* port : {"shared_k", "shared_v"}) t.only_slices(port, 2, shared_keys);
}

void razor_attention(Tally& t) {
  const AttrView attrs = t.attrs();
  const int64_t tile = attrs.integer("tile_len"), block = attrs.integer("block");
  const int64_t back = attrs.integer("pre_tokens") / block * block, on = attrs.integer("next_tokens") / block * block;
  const Wide tile_pairs = Wide{attrs.integer("q_tiles")} * attrs.integer("kv_tiles");
  Wide hidden = 0;  // Between one tile of queries and one of keys.
  for (int64_t start = 0; tile_pairs > 0 && start < tile; start += block) {
    const int64_t visible = std::min(start + on, tile) - std::max<int64_t>(start + block - back, 0);
    hidden += Wide{std::min(block, tile - start)} * (tile - std::max<int64_t>(visible, 0));
  }
  attend(t, t.size("q", 0) * (Wide{t.size("q", 1)} * t.size("k", 1) - tile_pairs * hidden));
}

void reshape_and_cache(Tally& t) {
  const Wide tokens = live_count(t["slots"]);
  for (const char* port : {"k", "v"}) t.only_slices(port, 1, tokens);
  for (const char* port : {"k_cache", "v_cache"}) t.only_slices(port, 2, tokens);
}

void grouped_linear(Tally& t) {
  const CostOperand& offsets = t["offsets"];
  const int64_t all_rows = t.size("x", 0), all_experts = t.size("weight", 0);
  Wide rows = 0, experts = 0;
  for (int64_t e = 0; e < all_experts; ++e) {
    const int64_t owned = index_at(offsets, 0, all_rows, e + 1) - index_at(offsets, 0, all_rows, e);
    rows += std::max<int64_t>(owned, 0);
    experts += owned > 0 ? 1 : 0;
  }
  t.flops = 2 * rows * t.size("x", 1) * t.size("y", 1);
  t.only_slices("x", 1, rows);
  for (const char* port : {"weight", "bias", "weight_scale", "weight_zero"}) t.only_slices(port, 1, experts);
}

void moe_combine(Tally& t) {
  const Wide choices = live_count(t["inverse"]);
  t.flops = 2 * choices * t.size("x", 1);
  t.only_slices("x", 1, choices);
}

void rope(Tally& t) {
  const Type& q = t["q"].layout.type;
  const Wide tokens = product(dims(q).first(q.rank - 2));
  t.flops = 6 * tokens * (t.size("q", -2) + (t.has("k") ? t.size("k", -2) : 0)) * t.size("cos", 1);
  const Wide rows = t.has("positions") || q.rank < 3 ? tokens : t.size("q", -3);
  for (const char* port : {"cos", "sin"}) t.only_slices(port, 1, rows);
}

void scatter(Tally& t) {
  t.only("x", t.count("updates"));
  if (t.attrs().text("op") != "add") return;
  t.flops = t.count("updates");
  t.bytes += Tally::bytes_of(t["x"], std::min(t.count("updates"), t.count("x")));  // It is read too.
}

void normalize(Tally& t, int flops_each) {
  for (const char* port : {"weight", "bias", "residual"}) flops_each += t.has(port) ? 1 : 0;
  t.flops = flops_each * t.count("x");
}

void elementwise(Tally& t) {
  const std::string_view op = t.attrs().text("op");
  t.flops = op == "cast" || op == "where" ? 0 : t.count("y");
}

void activation(Tally& t) { t.flops = (t.has("up") || t.attrs().integer("gated") != 0 ? 2 : 1) * t.count("y"); }
void linear_sparse(Tally& t) { t.flops = 2 * t.count("y") / t.size("y", -1) * t.count("values"); }
void pick(Tally& t) { t.only("x", t.count("y")); }
void once_each(Tally& t) { t.flops = t.count("x"); }

struct Rule {
  std::string_view name;
  void (*apply)(Tally& t);
  std::array<std::string_view, 3> reads{};  // The inputs whose values it needs.
};

// Of this rank's own product.
void linear_parallel(Tally& t) {
  const bool gathers = t.attrs().text("mode") == "all_gather";
  t.flops = 2 * (gathers ? t.count("y") * t.size("x", -1) : t.count("x") * t.size("y", -1));
}

// Those that are not here only move their operands.
constexpr Rule kRules[] = {
    {"activation", activation},
    {"all_reduce", once_each},
    {"as_strided", pick},
    {"cumsum", once_each},
    {"dequantize", [](Tally& t) { t.flops = t.count("y"); }},
    {"dynamic_ntk", [](Tally& t) { t.flops = 3 * t.count("cos"); }},
    {"elementwise", elementwise},
    {"fa_update", [](Tally& t) { t.flops = 2 * t.count("parts"); }},
    {"fill", [](Tally& t) { t.only("x", t.has("mask") ? t.count("x") : 0); }},
    {"gather", pick},
    {"grouped_linear", grouped_linear, {"offsets"}},
    {"layer_norm", [](Tally& t) { normalize(t, 5); }},
    {"linear", [](Tally& t) { t.flops = 2 * t.count("y") * t.size("x", -1); }},
    {"linear_parallel", linear_parallel},
    {"linear_sparse", linear_sparse},
    {"matmul", [](Tally& t) { t.flops = 2 * t.count("y") * t.size("a", -1); }},
    {"moe_combine", moe_combine, {"inverse"}},
    {"multinomial", [](Tally& t) { t.flops = t.count("probs"); }},
    {"paged_attention", paged_attention, {"kv_lens", "q_lens"}},
    {"quantize", once_each},
    {"razor_attention", razor_attention},
    {"reduce", once_each},
    {"reduce_scatter", once_each},
    {"reduce_scatter_v", once_each},
    {"relay_attention", relay_attention, {"kv_lens", "group", "shared_lens"}},
    {"reshape_and_cache", reshape_and_cache, {"slots"}},
    {"rms_norm", [](Tally& t) { normalize(t, 3); }},
    {"rope", rope},
    {"scatter", scatter},
    {"self_attention", self_attention, {"q_lens", "kv_lens"}},
    {"slice", pick},
    {"softmax", [](Tally& t) { t.flops = 5 * t.count("x"); }},
    {"top_k", once_each},
    {"topk_topp_sampling", once_each},
};

const Rule* rule_of(const Node& node) {
  const Rule* const rule = std::ranges::find(kRules, std::string_view(node.op->schema.name), &Rule::name);
  return rule == std::end(kRules) || node.op->custom ? nullptr : rule;
}

}  // namespace

bool cost_varies(const Node& node) {
  const Rule* const rule = rule_of(node);
  return rule && std::ranges::any_of(rule->reads, [&](std::string_view port) {
           const size_t index = index_of(inputs_of(node.op->schema), port);
           return !port.empty() && index < node.inputs.size() && node.inputs[index] != kAbsent;
         });
}

Cost cost_of(const Node& node, std::span<const CostOperand> inputs, std::span<const CostOperand> outputs) noexcept try {
  const auto has_elements = [](const CostOperand& y) { return present(y.layout.type) && element_count(y.layout.type); };
  if (std::ranges::none_of(outputs, has_elements)) return {};
  Tally tally(node, inputs, outputs);
  if (const Rule* const rule = rule_of(node)) {
    for (const std::string_view port : rule->reads) {
      if (!port.empty() && tally.count(port) > 0 && !tally[port].first) return {};
    }
    rule->apply(tally);
  }
  const auto saturated = [](Wide count) { return static_cast<int64_t>(std::clamp<Wide>(count, 0, INT64_MAX)); };
  return {saturated(tally.flops), saturated(tally.bytes)};
} catch (...) {
  return {};
}

}  // namespace keel
