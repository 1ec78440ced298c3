#include "ops/schemas/schemas.h"
#include "ops/signature.h"

namespace keel::schemas {
namespace {

namespace paged_attention {

constexpr const char* kDoc = R"(Attends over keys and values that lie in blocks of a cache.

Key `j` of sequence `b` is `k_cache[block_table[b, j div BS], j mod BS]`. Query `i` of a sequence is at position
`p = i + kv_len − q_len`, and query head `h` reads key head `h div (Hq/Hkv)`.

```
s[j] = scale · q_scale · (q·k[j])
s[j] = softcap · tanh(s[j]/softcap)            if softcap > 0
s[j] = clamp(s[j], clamp_min, clamp_max) − alibi_slopes[h]·|p − j| + mask[j]
visible: j < kv_len;  j ≤ p if causal;  j > p − window if window > 0
y = Σ softmax(s)[j]·v[j]      lse = ln Σ exp(s[j])      over visible j
```

A row that sees nothing gives `y = 0` and `lse = −∞`. Hidden keys and unused slots may hold anything. Table entries past
a sequence's length, or wholly outside the window, are never read. Any other bad block or length fails the command.)";
constexpr keel_port kInputs[] = {
    Port{"q", kFloats, "T Hq D", "The sequences' queries, end to end."},
    Port{"k_cache", kFloats, "NB BS Hkv D", "NB blocks of BS keys. Hkv divides Hq."},
    Port{"v_cache", kFloats, "NB BS Hkv Dv", "The values. It may be a view of `k_cache`."},
    Port{"block_table", kIndices, "B M", "Each sequence's blocks, in order. Sequences may share them."},
    Port{"kv_lens", kIndices, "B", "Keys per sequence, the new tokens' included."},
    Port{"q_lens", kIndices, "B", "Queries per sequence, which sum to T. Absent means one each.", kOptional},
    Port{"mask", kFloats | kBool, "*", "Broadcasts to [T, Hq, M·BS]. A float is added; false hides.", kOptional},
    Port{"alibi_slopes", kFloats, "Hq", "Penalises distance.", kOptional},
    Port{"q_scale", kFloats, "T", "Scales each token's scores.", kOptional},
};
constexpr keel_port kOutputs[] = {
    Port{"y", kFloats, "T Hq Dv", "The result.", 0, "q"},
    Port{"lse", kF32, "T Hq", "The logarithm of each row's denominator.", kOptional},
};
constexpr keel_attr_spec kAttrs[] = {
    spec::flag("causal", true, "Hides later keys."),
    spec::real("scale", 0, spec::kFinite, "0 means 1/√D."),
    spec::integer("window", 0, {.minimum = 0}, "How many keys back a query sees, its own included. 0 means all."),
    spec::real("softcap", 0, spec::kNotNegative, "Bounds the scores smoothly. 0 turns it off."),
    spec::real("clamp_min", -spec::kInfinity, {}, "The least score."),
    spec::real("clamp_max", spec::kInfinity, {}, "The greatest score."),
    spec::text("alibi", "linear", "linear sqrt", "With `sqrt`, the penalty uses the distance's square root."),
};

void rule(Signature& s) {
  const int64_t heads = s.size("Hq");
  const int64_t kv_heads = s.size("Hkv");
  if (heads > 0 && kv_heads >= 0 && (kv_heads == 0 || heads % kv_heads != 0)) {
    refuse("'k_cache': expected a number of heads that divides the {} of 'q', got {}", heads, kv_heads);
  }
  if (!s.has("q_lens") && !sizes_agree(s.size("T"), s.size("B"))) {
    refuse("'q': expected one token for each of {} sequences when 'q_lens' is absent, got {}", s.size("B"),
           s.size("T"));
  }
  if (s.attrs().real("clamp_min") > s.attrs().real("clamp_max")) {
    refuse("'clamp_min': expected at most 'clamp_max', {}, got {}", s.attrs().real("clamp_max"),
           s.attrs().real("clamp_min"));
  }
  int64_t keys = kOpenSize;
  if (s.size("M") >= 0 && s.size("BS") >= 0 &&
      (__builtin_mul_overflow(s.size("M"), s.size("BS"), &keys) || keys > INT32_MAX)) {
    fail(KEEL_LIMIT_EXCEEDED, "'block_table': expected room for fewer than 2^31 keys a sequence, got {} blocks of {}",
         s.size("M"), s.size("BS"));
  }
  const int64_t scores[] = {s.size("T"), heads, keys};
  s.expect_broadcast("mask", scores);
}

}  // namespace paged_attention

namespace reshape_and_cache {

constexpr const char* kDoc = R"(Writes new keys and values into their slots of a paged cache.

`cache[slot div BS, slot mod BS] = k[t]`, converted to the cache's type. Other slots keep their bytes. A negative slot is
padding and is skipped, and one that is too large fails the command. A slot named twice is left unspecified.)";
constexpr keel_port kInputs[] = {
    Port{"k", kFloats, "T Hkv D", "The new keys."},
    Port{"v", kFloats, "T Hkv Dv", "The new values. Given exactly when `v_cache` is.", kOptional},
    Port{"slots", kIndices, "T", "Where each token goes."},
};
constexpr keel_port kOutputs[] = {
    Port{"k_cache", kFloats, "NB BS Hkv D", "NB blocks of BS keys.", KEEL_PORT_IN_PLACE},
    Port{"v_cache", kFloats, "NB BS Hkv Dv", "The values.", KEEL_PORT_IN_PLACE | kOptional},
};

void rule(Signature& s) {
  if (s.has("v") != present(s.out("v_cache"))) {
    refuse("'v' and 'v_cache' go together, and '{}' is absent", s.has("v") ? "v_cache" : "v");
  }
}

}  // namespace reshape_and_cache

constexpr Operator kOperators[] = {
    {make_schema("paged_attention", paged_attention::kDoc, paged_attention::kInputs, paged_attention::kOutputs,
                 paged_attention::kAttrs),
     paged_attention::rule},
    {make_schema("reshape_and_cache", reshape_and_cache::kDoc, reshape_and_cache::kInputs, reshape_and_cache::kOutputs,
                 {}),
     reshape_and_cache::rule},
};

}  // namespace

Family attention_family() { return kOperators; }

}  // namespace keel::schemas
