#include "drivers/cuda/attention/flash.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "drivers/gpu/device.h"
#include "drivers/gpu/operators/attention/attention.h"

namespace keel::cuda {
namespace {

using gpu::Argument;
using gpu::Attention;
using gpu::Hint;
using gpu::Node;
using gpu::Operand;
using gpu::Steps;
using gpu::TurnedKeys;
using gpu::Wiring;

// These agree with the kernels.
constexpr int64_t kStep = 64;
constexpr int64_t kStretch = 256;
constexpr int64_t kDecodeRows = 8;

constexpr int64_t kMostCount = 1 << 30;  // Of rows and of keys, which the kernels count in 32 bits.
constexpr int64_t kMostFreshTokens = 16;

size_t match_attention(const Wiring& wiring, size_t node) {
  if (!wiring.is(node, "self_attention") && !wiring.is(node, "paged_attention")) return 0;
  const AttrView attrs = wiring.attrs(node);
  const double scale = attrs.real("scale");
  const bool plain = attrs.real("softcap") == 0 && attrs.real("clamp_min") == -INFINITY &&
                     attrs.real("clamp_max") == INFINITY && (scale == 0 || (scale > 1e-30 && scale < 1e30));
  return plain && attrs.text("compute") == "bf16" ? 1 : 0;
}

size_t match_turned_attention(const Wiring& wiring, size_t rope) {
  const size_t cache = rope + 1;
  const size_t attention = rope + 2;
  if (!TurnedKeys::matches(wiring, rope) || match_attention(wiring, attention) == 0) return 0;
  const auto shares = [&](const char* port) { return wiring.root(attention, port) == wiring.root(cache, port); };
  const bool chained = wiring.is(attention, "paged_attention") &&
                       wiring.value(attention, "q") == wiring.value(rope, "q_out") && shares("k_cache") &&
                       shares("v_cache");
  const bool unseen = wiring.dies_by(rope, "q_out", attention) && wiring.dies_by(rope, "k_out", cache);
  // A result that updated the new keys or values would overwrite what other groups have yet to read.
  const auto is_own = [&](const char* port) { return wiring.root(attention, port) == wiring.value(attention, port); };
  return chained && unseen && is_own("y") && is_own("lse") ? 3 : 0;
}

// Layouts play no part, since they must not change a bit.
bool suits(const gpu::Traits& traits, const Node& node) {
  const auto is_given = [&](const char* port) { return static_cast<bool>(node[port]); };
  const std::array rare{"mask", "alibi_slopes", "q_scale", "k_scale", "v_scale"};
  if (traits.architecture < 80 || std::ranges::any_of(rare, is_given)) return false;
  const Operand q = node["q"];
  const Operand table = node["block_table"];
  const int64_t width = q.size(-1);
  if ((width != 64 && width != 128) || node["y"].size(-1) != width) return false;
  const int64_t sequences = node[is_given("kv_lens") ? "kv_lens" : "q"].size(0);
  const int64_t keys = table ? table.size(1) * node["k_cache"].size(1) : node["k"].size(-3);
  return sequences > 0 && keys > 0 && keys <= kMostCount && node[table ? "k_cache" : "k"].size(0) <= kMostCount &&
         q.count() / width + sequences * q.size(-2) <= kMostCount;
}

class Flash {
 public:
  // With `turned`, the node's queries are not yet turned, nor its new keys in the cache.
  Flash(Steps& steps, const Node& node, const TurnedKeys* turned)
      : steps_(steps), job_(steps, node), turned_(turned), width_(job_.q.size(2)) {
    const bool listed = !job_.table || job_.sequences > 1;
    if (listed) job_.list_sequences(steps, node);
    const gpu::LengthChecks checks(steps, node, job_);
    const Operand none;
    arguments_ = {job_.segments,
                  job_.q,
                  job_.k,
                  job_.v,
                  job_.y,
                  job_.lse,
                  job_.table,
                  listed ? none : steps.read(node["q_lens"]),
                  job_.table ? steps.read(node["kv_lens"]) : none,
                  turned ? turned->cos : none,
                  turned ? turned->sin : none,
                  job_.sequences,
                  job_.tokens(),
                  Hint{job_.kv_heads()},
                  Hint{job_.sharing()},
                  job_.k.size(0),
                  Hint{job_.table ? job_.k.size(1) : kStep},
                  job_.table ? job_.table.size(1) : 0,
                  Hint{job_.causal},
                  Hint{job_.window > 0},
                  std::min(job_.window, kMostCount),
                  job_.scale,
                  job_.known_block(steps),
                  checks.q_sum,
                  checks.kv_length};
  }

  // The two kernels give the same bits, so this choice is only about speed.
  void plan() {
    constexpr int64_t kFewTokens = 8;
    const bool decodes = job_.tokens() <= std::max(job_.sequences, kFewTokens);
    const bool folds = turned_ && decodes && job_.tokens() <= kMostFreshTokens;
    if (turned_ && !folds) turned_->write(steps_, {}, {});
    decodes ? plan_decode(folds) : plan_prompt();
  }

 private:
  void plan_prompt() {
    constexpr int32_t kTeams = 4;
    const int64_t stages = width_ == 64 ? 3 : 2;
    const int64_t slots = job_.slots(16 * kTeams);
    arguments_.emplace_back(slots);
    steps_.run({.file = "flash_prompt.cu",
                .name = "flash_prompt",
                .lanes = 32 * kTeams,
                .shared_bytes = stages * 2 * kStep * width_ * 2,
                .defines = format("WIDTH={} STAGES={}", width_, stages),
                .resident = width_ == 64 ? 3 : 2},
               slots * job_.kv_heads(), cost(), arguments_);
  }

  void plan_decode(bool folds) {
    constexpr int64_t kMostKeptBytes = 256 << 20;
    const int64_t partial_floats = width_ + 4;
    const int64_t places = job_.tokens() * job_.kv_heads() * divide_up(job_.sharing(), kDecodeRows);
    const int64_t stretches = divide_up(job_.most_keys, kStretch);
    // A lone token takes at most one group in each multiprocessor, which leaves room for the kernels around it.
    const int64_t groups = steps_.traits().units * (job_.tokens() > 1 ? 3 : 1);
    const bool can_keep = stretches <= kMostKeptBytes / (job_.tokens() * job_.heads() * partial_floats * 4);
    const int64_t ways = can_keep ? std::clamp<int64_t>(groups / places, 1, stretches) : 1;
    const Operand counters = steps_.counters(ways > 1 ? places : 0);
    const Operand none;
    const int64_t kept_floats = ways > 1 ? stretches * partial_floats : 1;
    arguments_.insert(arguments_.end(),
                      {folds ? turned_->k : none, folds ? turned_->v : none, folds ? turned_->slots : none,
                       folds ? turned_->known_slot : gpu::Check{}, ways,
                       steps_.scratch(KEEL_F32, {job_.tokens(), job_.heads(), kept_floats}), counters});
    steps_.run({.file = "flash_decode.cu",
                .name = "flash_decode",
                .lanes = 128,
                .shared_bytes = kStretch / kStep * kDecodeRows * partial_floats * 4,
                .defines = format("WIDTH={}", width_),
                .resident = width_ == 64 ? 3 : 2,
                .starts_early = true},
               places * ways, cost(), arguments_);
  }

  [[nodiscard]] gpu::Cost cost() const {
    constexpr double kTensorCoreGain = 8;
    const gpu::Cost plain = job_.cost();
    return {plain.bytes, plain.flops / kTensorCoreGain};
  }

  Steps& steps_;
  Attention job_;
  const TurnedKeys* turned_;
  int64_t width_;
  std::vector<Argument> arguments_;
};

bool plan_flash(Steps& steps, std::span<const Node> nodes) {
  if (!suits(steps.traits(), nodes[0])) return false;
  Flash(steps, nodes[0], nullptr).plan();
  return true;
}

bool plan_turned_flash(Steps& steps, std::span<const Node> nodes) {
  if (!TurnedKeys::suits(nodes[0], nodes[1]) || !suits(steps.traits(), nodes[2])) return false;
  for (const char* const port : {"k_cache", "v_cache"}) {  // Either may be a view.
    if (nodes[1][port].place != nodes[2][port].place || !same_elements(nodes[1][port].layout, nodes[2][port].layout))
      return false;
  }
  const TurnedKeys turned(steps, nodes[0], nodes[1]);
  const Node attention = nodes[2].with("q", turned.q).with("k_cache", turned.k_cache).with("v_cache", turned.v_cache);
  Flash(steps, attention, &turned).plan();
  return true;
}

}  // namespace

std::span<const gpu::Shortcut> flash_shortcuts() {
  static constexpr gpu::Shortcut kShortcuts[] = {{match_turned_attention, plan_turned_flash},
                                                 {match_attention, plan_flash}};
  return kShortcuts;
}

}  // namespace keel::cuda
