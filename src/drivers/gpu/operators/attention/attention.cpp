#include "drivers/gpu/operators/attention/attention.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "drivers/gpu/device.h"

namespace keel::gpu {
namespace {

// These agree with segments.cl and attend.cl.
constexpr int64_t kSegmentFields = 9;
constexpr int64_t kSlab = 64;
constexpr int64_t kTileBytes = 28 << 10;

constexpr int64_t kTileRows = 32;
constexpr int64_t kStretch = 256;
constexpr int64_t kMostSlabs = 4;
constexpr int64_t kMostKeptBytes = 64 << 20;

Kernel core_kernel(const char* name) {
  return {.file = "attend.cl",
          .name = name,
          .defines = format("TILE_ROWS={} STRETCH={} MOST_SLABS={}", kTileRows, kStretch, kMostSlabs)};
}

// Along one of a mask's axes, counted from the end.
int64_t mask_covers(const Operand& mask, int32_t back) {
  return mask && mask.rank() >= back && mask.size(-back) != 1 ? mask.size(-back) : INT64_MAX;
}

// As [B, Hq, tokens, keys], with strides of 0 where it broadcasts.
Operand mask_of(Steps& steps, const Node& node) {
  const Operand mask = steps.read(node["mask"]);
  if (!mask) return mask;
  std::array<int64_t, 4> shape{1, 1, 1, 1};
  std::ranges::copy_backward(mask.shape(), shape.end());
  const Operand spread = mask.broadcast_to(shape);
  return node["block_table"] ? spread.swapped(1, 2) : spread;
}

// The scales and zeros of the keys and then of the values, as [4, Hkv, channels], if either is i8.
Operand codes_of(Steps& steps, const Node& node, const Attention& job) {
  if (!node["k_scale"] && !node["v_scale"]) return {};
  const Operand codes = steps.scratch(KEEL_F32, {4, job.kv_heads(), std::max(job.k.size(3), job.v.size(3))});
  const auto widen = [&](int64_t first, int64_t width, const Operand& scales, const Operand& zeros) {
    const std::array shape{job.kv_heads(), width};
    const int64_t count = scales ? product(shape) : 0;
    const Kernel kernel = core_kernel("widen_codes");
    steps.run(kernel, divide_up(count, kernel.lanes), {.bytes = 16.0 * static_cast<double>(count)},
              {codes.sliced(0, first, first + 2), steps.read(scales).broadcast_to(shape),
               steps.read(zeros).broadcast_to(shape), count, width});
  };
  widen(0, job.k.size(3), node["k_scale"], node["k_zero"]);
  widen(2, job.v.size(3), node["v_scale"], node["v_zero"]);
  return codes;
}

// Stretches are spread over groups if those would be few or long, and what they leave to merge is not too much.
int64_t ways_for(const Traits& traits, const Attention& job, int64_t groups) {
  constexpr int64_t kGroupsInUnit = 8;
  constexpr double kLongGroupNs = 400'000;
  const int64_t stretches = divide_up(job.most_keys, kStretch);
  const int64_t bytes = job.tokens() * job.heads() * (job.v.size(3) + 2) * 4;
  if (stretches < 2 || stretches > kMostKeptBytes / bytes) return 1;
  const double group_ns = job.cost().flops / traits.flops_per_ns * traits.units / static_cast<double>(groups);
  const int64_t for_brevity = std::llround(group_ns / kLongGroupNs);
  return std::clamp<int64_t>(std::max(traits.units * kGroupsInUnit / groups, for_brevity), 1, stretches);
}

void attend(Steps& steps, const Node& node, const Attention& job) {
  if (job.sequences == 0) return;
  const int64_t value_width = job.v.size(3);
  const int64_t all_slabs = std::max<int64_t>(divide_up(value_width, kSlab), 1);
  const int64_t parts = divide_up(all_slabs, kMostSlabs);
  const int64_t groups = job.slots(kTileRows) * job.kv_heads() * parts;
  const int64_t ways = ways_for(steps.traits(), job, groups);
  const int64_t stretches = divide_up(job.most_keys, kStretch);
  const Operand y = ways > 1 ? steps.scratch(KEEL_F32, {job.tokens(), job.heads(), stretches, value_width + 2}) : job.y;
  const Operand lse = ways > 1 ? steps.scratch(KEEL_I64, {job.tokens(), job.heads(), 2}) : job.lse;

  const Operand q = node["q"];
  const Operand q_scale = steps.read(node["q_scale"].broadcast_to(q.shape().first(q.rank() - 2)), {});
  const auto real_or = [&](const char* attr, float absent) {
    return node.attrs().find(attr) ? node.real(attr) : absent;
  };
  Kernel kernel = core_kernel("attend");
  kernel.lanes = 128;
  kernel.shared_bytes = kTileBytes;
  steps.run(kernel, groups * ways, job.cost(),
            {job.segments,
             job.members,
             job.q,
             job.k,
             job.v,
             y,
             lse,
             job.table,
             mask_of(steps, node),
             steps.read(node["alibi_slopes"]),
             q_scale,
             codes_of(steps, node, job),
             job.sequences,
             job.slots(kTileRows),
             job.kv_heads(),
             Hint{job.sharing()},
             Hint{job.q.size(2)},
             Hint{value_width},
             Hint{divide_up(all_slabs, parts)},
             Hint{parts},
             ways,
             job.k.size(0),
             job.k.size(1),
             job.table ? job.table.size(1) : 0,
             node.attrs().find("tile_len") ? node.integer("tile_len") : 0,
             job.causal,
             job.window,
             job.scale,
             real_or("softcap", 0),
             real_or("clamp_min", -INFINITY),
             real_or("clamp_max", INFINITY),
             node.attrs().find("alibi") && node.text("alibi") == "sqrt",
             job.known_block(steps)});
  if (ways == 1) return;
  const int64_t count = job.tokens() * job.heads() * std::max<int64_t>(value_width, 1);
  kernel = core_kernel("merge_stretches");
  steps.run(kernel, divide_up(count, kernel.lanes), {.bytes = 16.0 * static_cast<double>(count)},
            {job.y, job.lse, y, lse, count, job.heads(), Hint{value_width}, stretches});
}

Check length_check(Steps& steps, const char* port, int64_t most, const char* of) {
  return steps.check([=](int64_t length, int64_t index) {
    return format("'{}': expected 0 to the {} {}, got {} at [{}]", port, most, of, length, index);
  });
}

Check packed_length_check(Steps& steps, const char* port, int64_t sum) {
  return steps.check([=](int64_t length, int64_t index) {
    return format("'{}': expected lengths that sum to {}, got {} for sequence {}", port, sum, length, index);
  });
}

Check sum_check(Steps& steps, const char* port, int64_t sum) {
  return steps.check([=](int64_t given, int64_t /*unused*/) {
    return format("'{}': expected lengths that sum to {}, got {}", port, sum, given);
  });
}

// A kernel of list_segments.cl, with a lane for each of `count` items. Its first argument is the new list.
void list_segments(Steps& steps, Attention& job, const char* name, int64_t count, std::vector<Argument> arguments) {
  job.segments = steps.scratch(KEEL_I64, {job.sequences, kSegmentFields});
  arguments.insert(arguments.begin(), job.segments);
  const Kernel kernel{.file = "list_segments.cl", .name = name, .lanes = 64};
  steps.run(kernel, divide_up(count, kernel.lanes), {.bytes = static_cast<double>(job.segments.bytes())}, arguments);
}

Operand keys_of(Steps& steps, const Operand& dense, const Operand& cache) {
  if (cache) return steps.read(cache);
  return dense.rank() == 3 ? steps.read(dense, {0, 1, 2}) : steps.read(dense);
}

void mix_parts(Steps& steps, const Operand& y, const Operand& lse_out, const Operand& parts, const Operand& lse) {
  const int64_t runs = std::max<int64_t>(divide_up(y.size(1), 8), 1);
  const Kernel kernel{"fa_update.cl", "fa_update"};
  steps.run(kernel, divide_up(y.size(0) * runs, kernel.lanes),
            {.bytes = static_cast<double>(parts.bytes() + y.bytes())},
            {y, lse_out, parts, lse, y.size(0) * runs, Hint{runs}, Hint{y.size(1)}, parts.size(0)});
}

}  // namespace

Attention::Attention(Steps& steps, const Node& node)
    : q(steps.read(node["q"], {-2, -1})),
      k(keys_of(steps, node["k"], node["k_cache"])),
      v(keys_of(steps, node["v"], node["v_cache"])),
      y(steps.write(node["y"], {-2, -1})),
      lse(steps.write(node["lse"], {-1})),
      table(steps.read(node["block_table"])),
      sequences(node[node["kv_lens"] ? "kv_lens" : "q"].size(0)),
      most_keys(table ? table.size(1) * k.size(1) : k.size(1)),
      scale(node.real("scale")) {
  if (scale == 0) scale = static_cast<float>(1 / std::sqrt(static_cast<double>(q.size(2))));
  if (!node.attrs().find("causal")) return;
  causal = node.integer("causal") != 0;
  window = node.integer("window");
}

Cost Attention::cost() const {
  constexpr int64_t kUsualContext = 1024;
  const int64_t count = std::max<int64_t>(sequences, 1);
  int64_t keys = k.size(0) * k.size(1) / count;
  if (table) keys = std::min(most_keys, std::max(tokens() / count, kUsualContext));
  if (causal && window > 0) keys = std::min(keys, window);
  const double channels = static_cast<double>(keys) * static_cast<double>(k.size(3) + v.size(3));
  return {.bytes = static_cast<double>(q.bytes() + y.bytes()) +
                   channels * static_cast<double>(count * kv_heads() * dtype_size(k.dtype())),
          .flops = 2 * channels * static_cast<double>(tokens() * heads())};
}

void Attention::list_sequences(Steps& steps, const Node& node) {
  const bool padded = node["q"].rank() == 4;
  const bool packed_keys = !padded && !table;
  const bool packed_tokens = !padded && node["q_lens"];
  const Operand mask = packed_keys ? node["mask"] : Operand();
  const LengthChecks checks(steps, node, *this);
  const Check mask_room = steps.check([](int64_t own_tokens, int64_t keys) {
    return format("'mask': expected room for the {} 'q_lens' and {} 'kv_lens' of a sequence", own_tokens, keys);
  });
  const int64_t room = padded ? node["q"].size(1) : 1;
  list_segments(steps, *this, "list_sequences", sequences + 1,
                {steps.read(node["q_lens"]), steps.read(node["kv_lens"]), sequences, packed_tokens ? tokens() : room,
                 most_keys, packed_tokens, packed_keys, mask_covers(mask, 2), mask_covers(mask, 1), checks.q_length,
                 checks.q_sum, checks.kv_length, sum_check(steps, "kv_lens", most_keys), mask_room});
}

Check Attention::known_block(Steps& steps) const {
  return steps.check([blocks = k.size(0), width = table ? table.size(1) : 1](int64_t block, int64_t entry) {
    return format("'block_table': expected one of the cache's {} blocks, got {} at [{}, {}]", blocks, block,
                  entry / width, entry % width);
  });
}

LengthChecks::LengthChecks(Steps& steps, const Node& node, const Attention& job)
    : q_sum(sum_check(steps, "q_lens", job.tokens())) {
  if (node["q"].rank() == 4) {
    q_length = length_check(steps, "q_lens", node["q"].size(1), "tokens of 'q'");
    kv_length = length_check(steps, "kv_lens", job.most_keys, "keys of 'k'");
    return;
  }
  q_length = packed_length_check(steps, "q_lens", job.tokens());
  kv_length = job.table ? length_check(steps, "kv_lens", job.most_keys, "keys that 'block_table' has room for")
                        : packed_length_check(steps, "kv_lens", job.most_keys);
}

void plan_attention(Steps& steps, const Node& node) {
  Attention job(steps, node);
  job.list_sequences(steps, node);
  attend(steps, node, job);
}

void plan_razor_attention(Steps& steps, const Node& node) {
  Attention job(steps, node);
  const int64_t tile_len = node.integer("tile_len");
  job.sequences *= node.integer("q_tiles") * divide_up(tile_len, node.integer("block")) + 1;
  list_segments(
      steps, job, "list_blocks", job.sequences,
      {job.sequences, node["q"].size(1), job.most_keys, tile_len, node.integer("q_tiles"), node.integer("kv_tiles"),
       node.integer("pre_tokens"), node.integer("next_tokens"), node.integer("block")});
  attend(steps, node, job);
}

// The queries that share a prefix are one segment over it. Each is also one over its own keys, and the two are mixed.
void plan_relay_attention(Steps& steps, const Node& node) {
  const Operand y = node["y"];
  const int64_t batch = y.size(0);
  const Operand parts = steps.scratch(KEEL_F32, {2, batch, y.size(1), y.size(2)});
  const Operand logs = steps.scratch(KEEL_F32, {2, batch, y.size(1)});
  const auto part = [&](int64_t index) {
    return node.with("y", parts.sliced(0, index, index + 1)).with("lse", logs.sliced(0, index, index + 1));
  };

  Attention shared(steps, part(0).with("k", node["shared_k"]).with("v", node["shared_v"]));
  const int64_t prefixes = shared.k.size(0);
  shared.sequences = prefixes + 1;
  shared.members = steps.scratch(KEEL_I64, {batch});
  const Check known_prefix = steps.check([=](int64_t prefix, int64_t sequence) {
    return format("'group': expected -1 or one of the {} prefixes, got {} for sequence {}", prefixes, prefix, sequence);
  });
  list_segments(
      steps, shared, "list_prefixes", batch + prefixes + 1,
      {shared.members, steps.read(node["group"]), steps.read(node["shared_lens"]), batch, prefixes, shared.most_keys,
       known_prefix, length_check(steps, "shared_lens", shared.most_keys, "keys of 'shared_k'")});
  attend(steps, node, shared);

  const Operand q = node["q"];
  plan_attention(steps, part(1).with("q", q.reshaped(std::array{batch, int64_t{1}, q.size(1), q.size(2)}).value()));
  mix_parts(steps, steps.write(y, {-1}), steps.write(node["lse"], {}), steps.read(parts, {1, -1}),
            steps.read(logs, {1}));
}

void plan_fa_update(Steps& steps, const Node& node) {
  mix_parts(steps, steps.write(node["y"], {-1}), steps.write(node["lse_out"], {}), steps.read(node["parts"], {1, -1}),
            steps.read(node["lse"], {1}));
}

}  // namespace keel::gpu
