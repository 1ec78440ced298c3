// What goes with attention: writing a paged cache, and merging partial results.

void write_reshape_and_cache(Node& node) {
  const Tensor first_cache = node.port("k_cache");
  const int64_t capacity = first_cache.count(0, 2);
  const Integers given = node.integers("slots");
  std::vector<int64_t> tokens;
  std::vector<int64_t> slots;
  for (int64_t t = 0; t < given.count(); ++t) {
    const int64_t slot = given.at(t, INT64_MIN, capacity - 1);
    if (slot < 0) continue;
    tokens.push_back(t);
    slots.push_back(slot);
  }
  if (slots.empty()) return;
  const bool padded = std::ssize(slots) < given.count();
  const Tensor index = padded ? node.recipe.upload(slots) : node.input("slots");
  const Tensor real_tokens = padded ? node.recipe.upload(tokens) : Tensor();

  for (const std::string name : {"k", "v"}) {
    const Tensor cache = node.port(name + "_cache");
    if (!cache) continue;
    Tensor x = padded ? take(node.input(name), 0, real_tokens) : node.input(name);
    if (cache.dtype() == KEEL_I8) x = codes_of(x, node.input(name + "_scale"), node.input(name + "_zero"));
    update(cache, with_size(x, 0, capacity), [&](const Tensor& by_slot) { put(by_slot, 0, index, x); });
  }
}

void write_fa_update(Node& node) {
  const Tensor given = node.input("lse");
  const Tensor lse = given.reshape({given.size(0), given.count(1, given.rank()), 1});
  const Tensor parts = wide(node.input("parts")).reshape(with_size(lse, 2, node.port("y").size(-1)));
  const Tensor top = largest(lse, 0);
  const Tensor ignored = equal(lse, -kInfinity);
  const Tensor weights = where(ignored, 0, apply(Call::Exp, lse - top));
  const Tensor total = sum(weights, 0);
  node.store("y", sum(where(ignored, 0, parts * (weights / total)), 0));
  if (node.port("lse_out")) node.store("lse_out", top + apply(Call::Log, total));
}
