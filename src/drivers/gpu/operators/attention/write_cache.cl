#include "rotation.cl"
#include "slots.cl"

// Keys or values. A lane has eight channels of a head, of which there are `runs`, and at least one.
DEVICE void write_cache(Work work, Tensor cache, Tensor x, Tensor slots, Tensor scales, Tensor zeros, i64 count,
                        i64 heads, i64 runs, i64 width, i64 block_size, i64 room, Check known_slot) {
  const i64 item = item_of(work);
  if (item >= count) return;
  const i64 token = item / runs / heads, head = item / runs % heads, first = item % runs * 8;
  const i64 slot = checked_slot(slots, token, room, known_slot);
  if (slot < 0) return;
  const i64 from = at3(x, token, head, first), to = at_slot(cache, slot, block_size, head, first);
  const int own = (int)lesser(width - first, 8);
  if (cache.dtype == I8) {
    for (int i = 0; i < own; ++i) {
      const float quotient = load(x, from + i * x.stride[2]) / load(scales, at2(scales, head, first + i));
      const float code =
          (quotient != quotient ? 0.0f : rint(quotient)) + load_or(zeros, at2(zeros, head, first + i), 0);
      store_integer(cache, to + i * cache.stride[3], (int)fmin(fmax(code, -128.0f), 127.0f));
    }
  } else if (cache.dtype == x.dtype && x.dtype != F32) {
    // Converting there and back would change some NaNs.
    for (int i = 0; i < own; ++i) store_bits(cache, to + i * cache.stride[3], load_bits(x, from + i * x.stride[2]));
  } else {
    float numbers[8];
    load8(x, from, x.stride[2], own, numbers);
    store8(cache, to, cache.stride[3], own, numbers);
  }
}

// rope and reshape_and_cache. A lane has eight pairs of one head: a token has `q_heads`, then the keys', then the
// values'.
DEVICE void turn_and_cache(Work work, Tensor q_out, Tensor k_out, Tensor k_cache, Tensor v_cache, Tensor q, Tensor k,
                           Tensor v, Tensor cosines, Tensor sines, Tensor slots, i64 count, i64 q_heads, i64 kv_heads,
                           i64 pairs, i64 block_size, i64 room, Check known_slot) {
  const i64 item = item_of(work);
  if (item >= count) return;
  const i64 runs = pairs / 8, heads = q_heads + 2 * kv_heads;
  const i64 token = item / runs / heads, first = item % runs * 8;
  i64 head = item / runs % heads;
  const bool is_query = head < q_heads, is_value = head >= q_heads + kv_heads;
  if (!is_query) head -= is_value ? q_heads + kv_heads : q_heads;
  const Tensor x = is_query ? q : is_value ? v : k;
  const Octet halves[2] = {fetch8(x, at3(x, token, head, first), x.stride[2], 8),
                           fetch8(x, at3(x, token, head, first + pairs), x.stride[2], 8)};
  const Octet c = fetch8(cosines, at2(cosines, token, first), cosines.stride[1], 8);
  const Octet s = fetch8(sines, at2(sines, token, first), sines.stride[1], 8);
  const i64 slot = checked_slot(slots, token, room, known_slot);
  float turned[2][8];
  turn(!is_value, halves, x.dtype, &c, cosines.dtype, &s, sines.dtype, turned);

  const Tensor y = is_query ? q_out : k_out, cache = is_value ? v_cache : k_cache;
  EACH for (int part = 0; part < 2; ++part) {
    const i64 channel = first + part * pairs;
    if (!is_value && present(y)) store8(y, at3(y, token, head, channel), y.stride[2], 8, turned[part]);
    if (is_query || slot < 0) continue;
    store8(cache, at_slot(cache, slot, block_size, head, channel), cache.stride[3], 8, turned[part]);
  }
}
