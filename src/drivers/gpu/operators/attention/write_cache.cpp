#include <algorithm>
#include <array>

#include "drivers/gpu/operators/attention/attention.h"

namespace keel::gpu {
namespace {

Check slot_check(Steps& steps, const Operand& cache) {
  return steps.check([room = cache.size(0) * cache.size(1)](int64_t slot, int64_t token) {
    return format("'slots': expected one of the cache's {}, got {} for token {}", room, slot, token);
  });
}

}  // namespace

void plan_reshape_and_cache(Steps& steps, const Node& node) {
  const Operand slots = steps.read(node["slots"]);
  for (const std::string letter : {"k", "v"}) {
    const Operand x = steps.read(node[letter]);
    if (!x) continue;
    const Operand cache = steps.update(node[letter + "_cache"]);
    const auto codes = [&](const char* name) {
      return steps.read(node[letter + name]).broadcast_to(x.shape().last(2));
    };
    const int64_t heads = std::max<int64_t>(x.size(1), 1);  // Slots are checked even if there is nothing to write.
    const int64_t runs = std::max<int64_t>(divide_up(x.size(2), 8), 1);
    const int64_t count = x.size(0) * heads * runs;
    const Kernel kernel{"write_cache.cl", "write_cache"};
    steps.run(kernel, divide_up(count, kernel.lanes), {.bytes = 2.0 * static_cast<double>(x.bytes())},
              {cache, x, slots, codes("_scale"), codes("_zero"), count, Hint{heads}, Hint{runs},
               Hint{x.count() > 0 ? x.size(2) : 0}, Hint{cache.size(1)}, cache.size(0) * cache.size(1),
               slot_check(steps, cache)});
  }
}

bool TurnedKeys::matches(const Wiring& wiring, size_t rope) {
  const size_t cache = rope + 1;
  if (!wiring.is(rope, "rope") || !wiring.is(cache, "reshape_and_cache")) return false;
  const AttrView attrs = wiring.attrs(rope);
  if (attrs.text("mode") != "half" || attrs.integer("sections") != 1) return false;
  if (wiring.value(cache, "k") != wiring.value(rope, "k_out")) return false;
  // One kernel does both, so nothing else that it reads may be what it writes.
  const std::array written{wiring.root(rope, "q_out"), wiring.root(rope, "k_out"), wiring.root(cache, "k_cache"),
                           wiring.root(cache, "v_cache")};
  const std::array read{wiring.root(rope, "q"),   wiring.root(rope, "k"),  wiring.root(rope, "cos"),
                        wiring.root(rope, "sin"), wiring.root(cache, "v"), wiring.root(cache, "slots")};
  return std::ranges::find_first_of(read, written) == read.end();
}

bool TurnedKeys::suits(const Node& rope, const Node& cache) {
  const Operand k = rope["k"];
  const Operand v = cache["v"];
  if (rope["positions"] || !v || cache["k_scale"] || cache["v_scale"] || k.count() == 0) return false;
  const int64_t width = k.size(2);
  return width % 16 == 0 && v.size(2) == width && 2 * rope["cos"].size(1) == width &&
         rope["cos"].size(0) >= k.size(0) && k.dtype() == v.dtype() &&
         cache["k_cache"].dtype() == cache["v_cache"].dtype();
}

TurnedKeys::TurnedKeys(Steps& steps, const Node& rope, const Node& cache)
    : q(steps.read(rope["q"])),
      k(steps.read(rope["k"])),
      v(steps.read(cache["v"])),
      cos(steps.read(rope["cos"])),
      sin(steps.read(rope["sin"])),
      slots(steps.read(cache["slots"])),
      k_cache(steps.update(cache["k_cache"])),
      v_cache(steps.update(cache["v_cache"])),
      known_slot(slot_check(steps, k_cache)) {}

void TurnedKeys::write(Steps& steps, const Operand& q_out, const Operand& k_out) const {
  const int64_t q_heads = q_out ? q.size(1) : 0;
  const int64_t pairs = k.size(2) / 2;
  const int64_t count = k.size(0) * (q_heads + 2 * k.size(1)) * pairs / 8;
  const Kernel kernel{.file = "write_cache.cl", .name = "turn_and_cache", .lanes = 128};
  steps.run(kernel, divide_up(count, kernel.lanes), {.bytes = 128.0 * static_cast<double>(count)},
            {q_out, k_out, k_cache, v_cache, q, k, v, cos, sin, slots, count, Hint{q_heads}, Hint{k.size(1)},
             Hint{pairs}, Hint{k_cache.size(1)}, room(), known_slot});
}

}  // namespace keel::gpu
