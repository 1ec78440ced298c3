// Attention, one sequence at a time, as two products and a softmax in f32. aclnn's fused calls take no f32, and only
// some sizes of head and block.

// One sequence's queries. The keys that they are given start at `first_key`.
struct Queries {
  Tensor q;        // [T, Hq, D].
  Tensor y;        // [T, Hq, Dv], to store to.
  Tensor lse;      // [T, Hq], likewise, or absent.
  Tensor mask;     // [Hq, T, keys], where any size may be 1; or absent.
  Tensor q_scale;  // [T], or absent.
  int64_t first_position = 0;

  [[nodiscard]] bool is_empty() const { return q.count(0, q.rank() - 1) == 0; }

  [[nodiscard]] Queries part(int64_t first, int64_t end) const {
    const Tensor rows = mask && mask.size(1) > 1 ? mask.slice(1, first, end) : mask;
    return {q.slice(0, first, end),       y.slice(0, first, end), lse.slice(0, first, end), rows,
            q_scale.slice(0, first, end), first_position + first};
  }
};

class Attention {
 public:
  explicit Attention(Node& node) : node_(node), slopes_(wide(node.input("alibi_slopes"))) {}

  [[nodiscard]] Queries all_queries() const { return {node_.input("q"), node_.port("y"), node_.port("lse")}; }

  // Those of `keys` that any of the queries sees.
  [[nodiscard]] Run visible(const Queries& queries, Run keys) const {
    const int64_t first = window_ ? std::max(keys.first, queries.first_position + 1 - window_) : keys.first;
    const int64_t end = causal_ ? std::min(keys.end(), queries.first_position + queries.q.size(0)) : keys.end();
    return first < end && queries.q.size(0) > 0 ? Run{first, end - first} : Run{keys.first, 0};
  }

  // `k` and `v` are [keys, Hkv, channels], and start with the sequence's key `first_key`.
  void attend(const Queries& queries, const Tensor& k, const Tensor& v, int64_t first_key = 0) const {
    if (queries.is_empty()) return;
    const Run given = visible(queries, {first_key, k.size(0)});
    const auto numbers = [&](const Tensor& x, const char* scale, const char* zero) {
      const Tensor seen = x.slice(0, given.first - first_key, given.end() - first_key);
      return (x.dtype() == KEEL_I8 ? values_of(seen, node_.input(scale), node_.input(zero)) : wide(seen))
          .permute({1, 0, 2});
    };
    const Tensor keys = numbers(k, "k_scale", "k_zero");
    const Tensor values = numbers(v, "v_scale", "v_zero");

    const int64_t slab = slab_rows(queries.q.size(1) * given.count);
    for (int64_t first = 0; first < queries.q.size(0); first += slab) {
      const Queries part = queries.part(first, first + slab);
      const Run seen = visible(part, given);
      const int64_t skipped = seen.first - given.first;
      if (seen.count == 0) {
        see_nothing(part);
      } else {
        attend_to(part, keys.slice(1, skipped, skipped + seen.count), values.slice(1, skipped, skipped + seen.count),
                  seen);
      }
    }
  }

  static void see_nothing(const Queries& queries) {
    Recipe& recipe = queries.y.recipe();
    if (queries.q.size(0) == 0) return;
    recipe.store(queries.y, full(recipe, queries.y.dtype(), {}, 0.0));
    if (queries.lse) recipe.store(queries.lse, full(recipe, KEEL_F32, {}, -kInfinity));
  }

 private:
  [[nodiscard]] double real(const char* name, double absent) const {
    return node_.attrs.find(name) ? node_.attrs.real(name) : absent;
  }
  [[nodiscard]] int64_t integer(const char* name) const {
    return node_.attrs.find(name) ? node_.attrs.integer(name) : 0;
  }

  // [Hq, T, keys]. The heads that share keys are rows of one product.
  [[nodiscard]] Tensor scores(const Queries& queries, const Tensor& k) const {
    const int64_t tokens = queries.q.size(0);
    const int64_t heads = queries.q.size(1);
    const int64_t width = queries.q.size(2);
    const double scale = real("scale", 0);
    Tensor q = wide(queries.q).permute({1, 0, 2}) * (scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(width)));
    if (queries.q_scale) q = q * wide(queries.q_scale).reshape({tokens, 1});
    Tensor s = matmul(q.reshape({k.size(0), heads / k.size(0) * tokens, width}), k.transposed())
                   .reshape({heads, tokens, k.size(1)});
    if (const double cap = real("softcap", 0); cap > 0) s = apply(Call::Tanh, s / cap) * cap;
    if (const double least = real("clamp_min", -kInfinity); least != -kInfinity) s = maximum(s, least);
    if (const double greatest = real("clamp_max", kInfinity); greatest != kInfinity) s = minimum(s, greatest);
    return s;
  }

  void attend_to(const Queries& queries, const Tensor& k, const Tensor& v, Run keys) const {
    Recipe& recipe = node_.recipe;
    const int64_t tokens = queries.q.size(0);
    const int64_t heads = queries.q.size(1);
    const int64_t ahead = queries.first_position - keys.first;
    const bool hides_later = causal_ && ahead < keys.count - 1;
    const bool hides_earlier = window_ && ahead + tokens - 1 >= window_;
    Tensor s = scores(queries, k);

    if (hides_later || hides_earlier || slopes_) {
      const Tensor distance =
          arange(recipe, KEEL_I32, tokens, ahead).reshape({tokens, 1}) - arange(recipe, KEEL_I32, keys.count);
      if (slopes_) {
        const Tensor far = apply(Call::Abs, wide(distance));
        s = s - slopes_.reshape({heads, 1, 1}) * (node_.attrs.text("alibi") == "sqrt" ? apply(Call::Sqrt, far) : far);
      }
      if (hides_later) s = where(distance < 0, -kInfinity, s);
      if (hides_earlier) s = where(distance < window_, s, -kInfinity);
    }
    if (queries.mask) {
      const Tensor mask = queries.mask.size(2) > 1 ? queries.mask.slice(2, keys.first, keys.end()) : queries.mask;
      s = mask.dtype() == KEEL_BOOL ? where(as_truth(mask), s, -kInfinity)
                                    : where(equal(mask, -kInfinity), -kInfinity, s + wide(mask));
    }

    Tensor weights = softmax(s, 2);
    if (queries.mask || queries.lse || (causal_ && ahead < 0)) {
      const Tensor top = largest(s, 2);
      const Tensor sees_nothing = equal(top, -kInfinity);
      weights = where(sees_nothing, 0, weights);
      if (queries.lse) {
        const Tensor lse = where(sees_nothing, top, top + apply(Call::Log, sum(apply(Call::Exp, s - top), 2)));
        recipe.store(queries.lse, lse.pick(2, 0).transposed());
      }
    }
    const Shape by_key_head{v.size(0), heads / v.size(0) * tokens, keys.count};
    weights = weights.reshape(by_key_head);
    const bool hides = hides_later || hides_earlier || queries.mask;
    const Tensor y = hides ? product_of_visible(weights, s.reshape(by_key_head), v) : matmul(weights, v);
    recipe.store(queries.y, y.reshape({heads, tokens, v.size(2)}).permute({1, 0, 2}));
  }

  // A weight of 0 would not keep a hidden NaN out of the product. So values that are not finite are left out of it,
  // and a second product counts those that each query sees.
  static Tensor product_of_visible(const Tensor& weights, const Tensor& scores, const Tensor& v) {
    const Tensor is_finite = equal(v * 0, 0);
    const Tensor spoilt = matmul(wide(scores > -kInfinity), 1 - wide(is_finite));
    return where(spoilt > 0, std::nan(""), matmul(weights, where(is_finite, v, 0)));
  }

  Node& node_;
  Tensor slopes_;
  bool causal_ = integer("causal");
  int64_t window_ = std::min<int64_t>(integer("window"), INT32_MAX);
};

// With axes of size 1 in front, up to `rank`.
Tensor with_rank(const Tensor& x, size_t rank) {
  Shape shape = x.shape();
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return x.reshape(shape);
}

Queries sequence_of(const Queries& padded, int64_t b) {
  return {padded.q.pick(0, b), padded.y.pick(0, b), padded.lse.pick(0, b), {}, padded.q_scale.pick(0, b)};
}

void write_self_attention(Node& node) {
  const Attention attention(node);
  Queries all = attention.all_queries();
  Shape per_token = all.q.shape();
  per_token.resize(per_token.size() - 2);
  all.q_scale = node.input("q_scale").broadcast(per_token);
  const Tensor k = node.input("k");
  const Tensor v = node.input("v");
  const Tensor masks = with_rank(node.input("mask"), 4);
  const Integers q_lens = node.integers("q_lens");
  const Integers kv_lens = node.integers("kv_lens");
  if (all.is_empty() && !node.depends_on_values() && all.q.rank() == 4) return;

  const auto attend = [&](int64_t b, Queries queries, const Tensor& keys, const Tensor& values) {
    const int64_t tokens = queries.q.size(0);
    queries.first_position = keys.size(0) - tokens;
    if (masks && tokens > 0) {
      queries.mask = masks.pick(0, masks.size(0) == 1 ? 0 : b);
      const auto covers = [&](int32_t axis, int64_t size) { return masks.size(axis) == 1 || masks.size(axis) >= size; };
      if (!covers(2, tokens) || !covers(3, keys.size(0))) {
        if (!node.is_planning()) {
          fail(KEEL_OUT_OF_RANGE, "'mask': expected room for the {} 'q_lens' and {} 'kv_lens' of sequence {}", tokens,
               keys.size(0), b);
        }
        queries.mask =
            masks.slice(2, 0, 1).slice(3, 0, 1).count() ? queries.mask.slice(1, 0, 1).slice(2, 0, 1) : Tensor();
      }
    }
    attention.attend(queries.part(0, tokens), keys, values);
  };

  if (all.q.rank() == 3) {
    const std::vector<Run> tokens = q_lens.end_to_end(all.q.size(0));
    const std::vector<Run> keys = kv_lens.end_to_end(k.size(0));
    for (int64_t b = 0; b < std::ssize(tokens); ++b) {
      attend(b, all.part(tokens[b].first, tokens[b].end()), k.slice(0, keys[b].first, keys[b].end()),
             v.slice(0, keys[b].first, keys[b].end()));
    }
    return;
  }
  for (int64_t b = 0; b < all.q.size(0); ++b) {
    const int64_t tokens = q_lens.count() ? q_lens.at(b, 0, all.q.size(1)) : all.q.size(1);
    const int64_t keys = kv_lens.count() ? kv_lens.at(b, 0, k.size(1)) : k.size(1);
    const Queries queries = sequence_of(all, b);
    attend(b, queries.part(0, tokens), k.pick(0, b).slice(0, 0, keys), v.pick(0, b).slice(0, 0, keys));
    Attention::see_nothing(queries.part(tokens, all.q.size(1)));
  }
}

void write_paged_attention(Node& node) {
  const Attention attention(node);
  Queries all = attention.all_queries();
  all.q_scale = node.input("q_scale");
  all.mask = with_rank(node.input("mask"), 3).permute({1, 0, 2});
  const Tensor k_cache = node.input("k_cache");
  const Tensor v_cache = node.input("v_cache");
  const Tensor table = node.input("block_table");
  const int64_t block = k_cache.size(1);
  const Integers blocks = node.integers("block_table");
  const Integers kv_lens = node.integers("kv_lens");
  const bool packed = static_cast<bool>(node.port("q_lens"));
  const std::vector<Run> tokens = packed ? node.integers("q_lens").end_to_end(all.q.size(0)) : std::vector<Run>();

  for (int64_t b = 0; b < table.size(0); ++b) {
    const int64_t length = kv_lens.at(b, 0, table.size(1) * block);
    Queries queries = packed ? all.part(tokens[b].first, tokens[b].end()) : all.part(b, b + 1);
    queries.first_position = length - queries.q.size(0);
    const Run seen = attention.visible(queries, {0, length});
    if (seen.count == 0) {
      Attention::see_nothing(queries);
      continue;
    }
    const int64_t first = seen.first / block;
    const int64_t end = divide_up(seen.end(), block);
    for (int64_t entry = first; entry < end; ++entry)
      (void)blocks.at(b * table.size(1) + entry, 0, k_cache.size(0) - 1);
    const auto gathered = [&](const Tensor& cache) {
      return take(cache, 0, table.pick(0, b).slice(0, first, end))
          .reshape({(end - first) * block, cache.size(2), cache.size(3)})
          .slice(0, 0, seen.end() - first * block);
    };
    attention.attend(queries, gathered(k_cache), gathered(v_cache), first * block);
  }
}

// As f32. Each part is [keys, Hkv, channels].
Tensor joined_keys(const Tensor& first, const Tensor& second) {
  Tensor whole = first.recipe().temporary(KEEL_F32, with_size(first, 0, first.size(0) + second.size(0)));
  store_joined(whole, 0, {first, second});
  return whole;
}

void write_relay_attention(Node& node) {
  const Attention attention(node);
  const Queries all = attention.all_queries();
  const Tensor own[] = {node.input("k"), node.input("v")};
  const Tensor shared[] = {node.input("shared_k"), node.input("shared_v")};
  const std::vector<int64_t> shared_lens = node.integers("shared_lens").all(0, shared[0].size(1));
  const std::vector<int64_t> kv_lens = node.integers("kv_lens").all(0, own[0].size(1));
  const std::vector<int64_t> groups = node.integers("group").all(-1, shared[0].size(0) - 1);
  for (int64_t b = 0; b < all.q.size(0); ++b) {
    const auto with_prefix = [&](int which) {
      const Tensor rest = own[which].pick(0, b).slice(0, 0, kv_lens[b]);
      const int64_t g = groups[b];
      return g < 0 ? rest : joined_keys(shared[which].pick(0, g).slice(0, 0, shared_lens[g]), rest);
    };
    attention.attend(all.part(b, b + 1), with_prefix(0), with_prefix(1));
  }
}

// The queries in one block of every tile see the same band of each tile, and then the text.
void write_razor_attention(Node& node) {
  const Attention attention(node);
  const Queries all = attention.all_queries();
  const Tensor k = node.input("k");
  const Tensor v = node.input("v");
  const int64_t tile = node.attrs.integer("tile_len");
  const int64_t block = node.attrs.integer("block");
  const int64_t q_tiles = node.attrs.integer("q_tiles");
  const int64_t kv_tiles = node.attrs.integer("kv_tiles");
  if (all.is_empty()) return;

  for (int64_t b = 0; b < all.q.size(0); ++b) {
    const Queries queries = sequence_of(all, b);
    attention.attend(queries.part(q_tiles * tile, all.q.size(1)), k.pick(0, b), v.pick(0, b));
    for (int64_t first = 0; q_tiles > 0 && first < tile; first += block) {
      const int64_t end = std::min(first + node.attrs.integer("next_tokens"), tile);
      const int64_t start = std::clamp<int64_t>(first + block - node.attrs.integer("pre_tokens"), 0, end);
      const auto seen = [&](const Tensor& x) {
        const Tensor tiles = x.slice(0, 0, kv_tiles * tile).reshape({kv_tiles, tile, x.size(1), x.size(2)});
        return joined_keys(tiles.slice(1, start, end).reshape(with_size(x, 0, kv_tiles * (end - start))),
                           x.slice(0, kv_tiles * tile, x.size(0)));
      };
      const Tensor keys = seen(k.pick(0, b));
      const Tensor values = seen(v.pick(0, b));
      for (int64_t at = 0; at < q_tiles * tile; at += tile) {
        attention.attend(queries.part(at + first, at + std::min(first + block, tile)), keys, values);
      }
    }
  }
}
