#include <string>

#include "ops/schemas/schemas.h"
#include "ops/signature.h"

namespace keel::schemas {
namespace {

constexpr DtypeSet kCached = kFloats | kI8;

constexpr Port kSlopes{"alibi_slopes", kFloats, "Hq", "Penalises distance.", kOptional};
constexpr Port kKeyScale{"k_scale", kFloats, "*", "Given exactly for i8 keys. Broadcasts to [Hkv, D].", kOptional};
constexpr Port kValueScale{"v_scale", kFloats, "*", "Given exactly for i8 values. Broadcasts to [Hkv, Dv].", kOptional};
constexpr Port kKeyZero{"k_zero", kI8, "*", "The code of 0 in i8 keys. Broadcasts to [Hkv, D].", kOptional};
constexpr Port kValueZero{"v_zero", kI8, "*", "The code of 0 in i8 values. Broadcasts to [Hkv, Dv].", kOptional};

constexpr Port result(const char* shape) { return {"y", kFloats, shape, "The result.", 0, "q"}; }
constexpr Port lse(const char* shape) {
  return {"lse", kF32, shape, "The logarithm of each row's denominator.", kOptional};
}

constexpr keel_attr_spec kScale = spec::real("scale", 0, spec::kFinite, "0 means 1/√D.");

constexpr auto options(bool causal) {
  return std::array{
      spec::flag("causal", causal, "Hides later keys."),
      kScale,
      spec::integer("window", 0, {.minimum = 0}, "How many keys back a query sees, its own included. 0 means all."),
      spec::real("softcap", 0, spec::kNotNegative, "Bounds the scores smoothly. 0 turns it off."),
      spec::real("clamp_min", -spec::kInfinity, {}, "The least score."),
      spec::real("clamp_max", spec::kInfinity, {}, "The greatest score."),
      spec::text("alibi", "linear", "linear sqrt", "With `sqrt`, the penalty uses the distance's square root."),
      spec::text("compute", "", "bf16",
                 "Permits narrower arithmetic than f32: `q`, `k`, `v` and the probabilities may be rounded to bf16. "
                 "Sums stay f32. The host does not round."),
  };
}

int64_t size_from_end(const Type& type, int32_t back) { return type.shape[type.rank - back]; }

void check_heads(const Signature& s, const char* keys) {
  const int64_t heads = s.size("Hq");
  const int64_t kv_heads = size_from_end(s.in(keys), 2);
  if (heads > 0 && kv_heads >= 0 && (kv_heads == 0 || heads % kv_heads != 0)) {
    refuse("'{}': expected a number of heads that divides the {} of 'q', got {}", keys, heads, kv_heads);
  }
}

void check_clamp(const Signature& s) {
  if (s.attrs().real("clamp_min") > s.attrs().real("clamp_max")) {
    refuse("'clamp_min': expected at most 'clamp_max', {}, got {}", s.attrs().real("clamp_max"),
           s.attrs().real("clamp_min"));
  }
}

// `port` holds keys or values, of `type`, and its first letter begins the names of their scales and zeros.
void check_codes(const Signature& s, const char* port, const Type& type) {
  const std::string scale = port[0] + std::string("_scale");
  const std::string zero = port[0] + std::string("_zero");
  if (type.dtype != KEEL_I8) {
    if (s.has(scale) || s.has(zero)) refuse("'{}' is only for when '{}' is i8", s.has(scale) ? scale : zero, port);
    return;
  }
  if (!s.has(scale)) refuse("'{}' is required when '{}' is i8, and is absent", scale, port);
  s.expect_broadcast(scale, dims(type).last(2));
  s.expect_broadcast(zero, dims(type).last(2));
}

namespace self_attention {

constexpr const char* kDoc = R"(Attends over dense keys and values.

Inputs of rank 4 are sequences padded to one length. Those of rank 3 are sequences packed end to end, and need both
lengths. Query `i` of a sequence is at position `p = i + kv_len − q_len`, and query head `h` reads key head
`h div (Hq/Hkv)`. An i8 key or value is `(code − zero)·scale`.

```
s[j] = scale · q_scale · (q·k[j])
s[j] = softcap · tanh(s[j]/softcap)            if softcap > 0
s[j] = clamp(s[j], clamp_min, clamp_max) − alibi_slopes[h]·|p − j| + mask[j]
visible: j < kv_len;  j ≤ p if causal;  j > p − window if window > 0
y = Σ softmax(s)[j]·v[j]      lse = ln Σ exp(s[j])      over visible j
```

A row that sees nothing, or is past `q_lens`, gives `y = 0` and `lse = −∞`. Padding and hidden keys may hold anything.
A length that is out of range fails the command. So do packed lengths that do not sum to their axis, or that a mask
does not cover.)";
constexpr keel_port kInputs[] = {
    Port{"q", kFloats, "... Hq D", "[B, Sq, Hq, D], or packed [T, Hq, D]."},
    Port{"k", kCached, "*", "[B, Sk, Hkv, D], or packed [Tk, Hkv, D]. Hkv divides Hq."},
    Port{"v", kCached, "*", "Like `k`, with Dv channels. It may be a view of `k`."},
    Port{"q_lens", kIndices, "B", "Queries per sequence. Absent means Sq.", kOptional},
    Port{"kv_lens", kIndices, "B", "Keys per sequence. Absent means Sk.", kOptional},
    Port{"mask", kFloats | kBool, "*",
         "Broadcasts to [B, Hq, Sq, Sk], indexed within each sequence. A float is added; false hides.", kOptional},
    kSlopes,
    Port{"q_scale", kFloats, "*", "Scales each token's scores. Broadcasts to [B, Sq], or [T].", kOptional},
    kKeyScale,
    kValueScale,
    kKeyZero,
    kValueZero,
};
constexpr keel_port kOutputs[] = {result("... Hq Dv"), lse("... Hq")};
constexpr auto kAttrs = options(false);

void rule(Signature& s) {
  const Type& q = s.in("q");
  const bool packed = q.rank == 3;
  if (!packed && q.rank != 4) refuse("'q': expected the shape [B Sq Hq D] or [T Hq D], got {}", describe(q));
  const int64_t like_q[] = {q.shape[0], kOpenSize, kOpenSize, s.size("D")};
  s.expect_shape("k", std::span(like_q).last(q.rank));
  Type like_k = s.in("k");
  like_k.shape[q.rank - 1] = kOpenSize;
  s.expect_shape("v", dims(like_k));
  s.out("y").shape[q.rank - 1] = size_from_end(s.in("v"), 1);

  for (const char* lengths : {"q_lens", "kv_lens"}) {
    if (!packed) {
      s.expect_shape(lengths, dims(q).first(1));
    } else if (!s.has(lengths)) {
      refuse("'{}' is required when 'q' is packed, and is absent", lengths);
    }
  }
  const int64_t padded_scores[] = {q.shape[0], s.size("Hq"), q.shape[1], s.in("k").shape[1]};
  const int64_t packed_scores[] = {s.size("B"), s.size("Hq"), kOpenSize, kOpenSize};
  s.expect_broadcast("mask", packed ? packed_scores : padded_scores);
  s.expect_broadcast("q_scale", dims(q).first(q.rank - 2));
  check_heads(s, "k");
  check_clamp(s);
  for (const char* port : {"k", "v"}) check_codes(s, port, s.in(port));
}

}  // namespace self_attention

namespace paged_attention {

constexpr const char* kDoc = R"(Attends over keys and values that lie in blocks of a cache.

Key `j` of sequence `b` is `k_cache[block_table[b, j div BS], j mod BS]`. The formula is that of `self_attention`, and
so are the bits.

A row that sees nothing gives `y = 0` and `lse = −∞`. Hidden keys and unused slots may hold anything. Table entries past
a sequence's length, or wholly outside the window, are never read. Any other bad block or length fails the command.)";
constexpr keel_port kInputs[] = {
    Port{"q", kFloats, "T Hq D", "The sequences' queries, end to end."},
    Port{"k_cache", kCached, "NB BS Hkv D", "NB blocks of BS keys. Hkv divides Hq."},
    Port{"v_cache", kCached, "NB BS Hkv Dv", "The values. It may be a view of `k_cache`."},
    Port{"block_table", kIndices, "B M", "Each sequence's blocks, in order. Sequences may share them."},
    Port{"kv_lens", kIndices, "B", "Keys per sequence, the new tokens' included."},
    Port{"q_lens", kIndices, "B", "Queries per sequence, which sum to T. Absent means one each.", kOptional},
    Port{"mask", kFloats | kBool, "*", "Broadcasts to [T, Hq, M·BS]. A float is added; false hides.", kOptional},
    kSlopes,
    Port{"q_scale", kFloats, "T", "Scales each token's scores.", kOptional},
    kKeyScale,
    kValueScale,
    kKeyZero,
    kValueZero,
};
constexpr keel_port kOutputs[] = {result("T Hq Dv"), lse("T Hq")};
constexpr auto kAttrs = options(true);

void rule(Signature& s) {
  check_heads(s, "k_cache");
  if (!s.has("q_lens") && !sizes_agree(s.size("T"), s.size("B"))) {
    refuse("'q': expected one token for each of {} sequences when 'q_lens' is absent, got {}", s.size("B"),
           s.size("T"));
  }
  check_clamp(s);
  int64_t keys = kOpenSize;
  if (s.size("M") >= 0 && s.size("BS") >= 0 &&
      (__builtin_mul_overflow(s.size("M"), s.size("BS"), &keys) || keys > INT32_MAX)) {
    fail(KEEL_LIMIT_EXCEEDED, "'block_table': expected room for fewer than 2^31 keys a sequence, got {} blocks of {}",
         s.size("M"), s.size("BS"));
  }
  const int64_t scores[] = {s.size("T"), s.size("Hq"), keys};
  s.expect_broadcast("mask", scores);
  for (const char* port : {"k_cache", "v_cache"}) check_codes(s, port, s.in(port));
}

}  // namespace paged_attention

namespace relay_attention {

constexpr const char* kDoc = R"(Decodes sequences that share prefixes, and reads each prefix once for all who share it.

Sequence `b` has one query, which sees the first `shared_lens[g]` keys of the prefix `g = group[b]`, and then the first
`kv_lens[b]` of its own. Either part may be empty, and what lies past them may hold anything. The formula is that of
`self_attention`. A group or a length that is out of range fails the command.)";
constexpr keel_port kInputs[] = {
    Port{"q", kFloats, "B Hq D", "One query for each sequence."},
    Port{"k", kFloats, "B S Hkv D", "Each sequence's own keys. Hkv divides Hq."},
    Port{"v", kFloats, "B S Hkv Dv", "Their values."},
    Port{"shared_k", kFloats, "G Sp Hkv D", "The prefixes' keys."},
    Port{"shared_v", kFloats, "G Sp Hkv Dv", "Their values."},
    Port{"kv_lens", kIndices, "B", "Keys per sequence, without its prefix."},
    Port{"group", kIndices, "B", "Each sequence's prefix, or −1 for none."},
    Port{"shared_lens", kIndices, "G", "Keys per prefix."},
};
constexpr keel_port kOutputs[] = {result("B Hq Dv"), lse("B Hq")};
constexpr keel_attr_spec kAttrs[] = {kScale};

void rule(Signature& s) { check_heads(s, "k"); }

}  // namespace relay_attention

namespace razor_attention {

constexpr const char* kDoc = R"(Attends sparsely over images or frames that text follows.

The first `q_tiles·tile_len` queries and `kv_tiles·tile_len` keys are tiles, and the rest is text. Text queries see
everything, and all queries see the text's keys. Otherwise, with `a = (i mod tile_len) div block` for query `i`, and `c`
likewise for key `j`, the key is visible in every tile when `a − pre_tokens/block < c < a + next_tokens/block`. Hidden
keys cost nothing. The formula is that of `self_attention`.)";
constexpr keel_port kInputs[] = {
    Port{"q", kFloats, "B Sq Hq D", "The queries."},
    Port{"k", kFloats, "B Sk Hkv D", "The keys. Hkv divides Hq."},
    Port{"v", kFloats, "B Sk Hkv Dv", "The values."},
};
constexpr keel_port kOutputs[] = {result("B Sq Hq Dv"), lse("B Sq Hq")};
constexpr spec::Range kCount{0, INT32_MAX};
constexpr spec::Range kSize{1, INT32_MAX};
constexpr keel_attr_spec kAttrs[] = {
    spec::required(spec::integer("tile_len", 1, kSize, "Tokens in a tile.")),
    spec::required(spec::integer("q_tiles", 0, kCount, "Tiles of queries.")),
    spec::required(spec::integer("kv_tiles", 0, kCount, "Tiles of keys.")),
    spec::integer("pre_tokens", 128, kCount, "How far back a query sees, with its own block. A multiple of `block`."),
    spec::integer("next_tokens", 128, kCount, "How far on it sees, likewise."),
    spec::integer("block", 128, kSize, "Tokens in a block."),
    kScale,
};

void rule(Signature& s) {
  check_heads(s, "k");
  const AttrView attrs = s.attrs();
  for (const char* reach : {"pre_tokens", "next_tokens"}) {
    if (attrs.integer(reach) % attrs.integer("block") != 0) {
      refuse("'{}': expected a multiple of 'block', {}, got {}", reach, attrs.integer("block"), attrs.integer(reach));
    }
  }
  for (const auto& [tiles, port] : {std::pair{"q_tiles", "q"}, std::pair{"kv_tiles", "k"}}) {
    const int64_t tokens = s.in(port).shape[1];
    if (tokens >= 0 && attrs.integer(tiles) * attrs.integer("tile_len") > tokens) {
      refuse("'{}': expected tiles that fit in the {} tokens of '{}', got {} with a 'tile_len' of {}", tiles, tokens,
             port, attrs.integer(tiles), attrs.integer("tile_len"));
    }
  }
}

}  // namespace razor_attention

namespace fa_update {

constexpr const char* kDoc = R"(Merges the results of attention over disjoint sets of keys.

`lse_out = ln Σ exp(lse[p])` and `y = Σ exp(lse[p] − lse_out)·parts[p]`. A part whose `lse` is −∞ is ignored, whatever
it holds. If all are, `y = 0` and `lse_out = −∞`.)";
constexpr keel_port kInputs[] = {
    Port{"parts", kFloats, "P ... D", "The `y` of each set."},
    Port{"lse", kF32, "P ...", "The `lse` of each."},
};
constexpr keel_port kOutputs[] = {
    Port{"y", kFloats, "... D", "The result over all the keys.", 0, "parts"},
    Port{"lse_out", kF32, "...", "Its `lse`.", kOptional},
};

}  // namespace fa_update

namespace reshape_and_cache {

constexpr const char* kDoc = R"(Writes new keys and values into their slots of a paged cache.

`cache[slot div BS, slot mod BS] = k[t]`, converted to the cache's type. An i8 cache gets
`saturate(round(k/scale) + zero)`. Other slots keep their bytes. A negative slot is padding and is skipped, and one that
is too large fails the command. A slot named twice is left unspecified.)";
constexpr keel_port kInputs[] = {
    Port{"k", kFloats, "T Hkv D", "The new keys."},
    Port{"v", kFloats, "T Hkv Dv", "The new values. Given exactly when `v_cache` is.", kOptional},
    Port{"slots", kIndices, "T", "Where each token goes."},
    kKeyScale,
    kValueScale,
    kKeyZero,
    kValueZero,
};
constexpr keel_port kOutputs[] = {
    Port{"k_cache", kCached, "NB BS Hkv D", "NB blocks of BS keys.", KEEL_PORT_IN_PLACE},
    Port{"v_cache", kCached, "NB BS Hkv Dv", "The values.", KEEL_PORT_IN_PLACE | kOptional},
};

void rule(Signature& s) {
  if (s.has("v") != present(s.out("v_cache"))) {
    refuse("'v' and 'v_cache' go together, and '{}' is absent", s.has("v") ? "v_cache" : "v");
  }
  for (const char* port : {"k_cache", "v_cache"}) check_codes(s, port, s.out(port));
}

}  // namespace reshape_and_cache

constexpr Operator kAttention[] = {
    {make_schema("fa_update", fa_update::kDoc, fa_update::kInputs, fa_update::kOutputs, {})},
    {make_schema("paged_attention", paged_attention::kDoc, paged_attention::kInputs, paged_attention::kOutputs,
                 paged_attention::kAttrs),
     paged_attention::rule},
    {make_schema("razor_attention", razor_attention::kDoc, razor_attention::kInputs, razor_attention::kOutputs,
                 razor_attention::kAttrs),
     razor_attention::rule},
    {make_schema("relay_attention", relay_attention::kDoc, relay_attention::kInputs, relay_attention::kOutputs,
                 relay_attention::kAttrs),
     relay_attention::rule},
    {make_schema("self_attention", self_attention::kDoc, self_attention::kInputs, self_attention::kOutputs,
                 self_attention::kAttrs),
     self_attention::rule},
    {make_schema("reshape_and_cache", reshape_and_cache::kDoc, reshape_and_cache::kInputs, reshape_and_cache::kOutputs,
                 {}),
     reshape_and_cache::rule},
};

}  // namespace

Family attention_family() { return kAttention; }

}  // namespace keel::schemas
