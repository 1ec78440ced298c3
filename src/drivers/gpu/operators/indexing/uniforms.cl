// The samplers' random numbers.

// The first word of Philox4x32-10.
DEVICE u32 philox_word(u64 seed, u64 count, u32 draw) {
  u32 a = (u32)count, b = (u32)(count >> 32), c = draw, d = 0;
  u32 low_key = (u32)seed, high_key = (u32)(seed >> 32);
  for (int i = 0; i < 10; ++i) {
    const u32 next_a = mul_hi(0xCD9E8D57u, c) ^ b ^ low_key, next_c = mul_hi(0xD2511F53u, a) ^ d ^ high_key;
    b = 0xCD9E8D57u * c;
    d = 0xD2511F53u * a;
    a = next_a;
    c = next_c;
    low_key += 0x9E3779B9u;
    high_key += 0xBB67AE85u;
  }
  return a;
}

// Fails the command unless a value of a row holds, and then gives 0 in its place. See check_row_value().
DEVICE float checked(float value, bool holds, i64 row, Check check) {
  if (!holds) fault(check, as_uint(value), row);
  return holds ? value : 0.0f;
}

// From 0 up to but not including 1.
DEVICE float uniform_of(Tensor given, Tensor rng, i64 seed, i64 row, i64 draw, Check check) {
  if (present(given)) {
    const float u = load(given, at2(given, row, draw));
    return checked(u, u >= 0.0f && u < 1.0f, row, check);
  }
  GLOBAL const u64* const pairs = (GLOBAL const u64*)rng.data;
  const u64 key = present(rng) ? pairs[at2(rng, row, 0)] : (u64)seed;
  const u64 count = present(rng) ? pairs[at2(rng, row, 1)] : (u64)row;
  return (float)(philox_word(key, count, (u32)draw) >> 8) * 0x1p-24f;
}
