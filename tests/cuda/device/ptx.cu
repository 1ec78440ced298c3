// The twin of src/drivers/gpu/kernels/ptx.cu.

UNCHECKED float from_f16(u16 bits) {
  const u32 magnitude = (bits & 0x7FFFu) << 13;
  if (magnitude > 0x0F800000) return __uint_as_float(0x7FFFFFFF);
  const float value = magnitude == 0x0F800000 ? INFINITY : __uint_as_float(magnitude) * 0x1p112f;
  return bits & 0x8000 ? -value : value;
}

UNCHECKED u16 to_f16(float value) {
  if (value != value) return 0x7FFF;
  const u32 sign = __float_as_uint(value) >> 16 & 0x8000, bits = __float_as_uint(fabs(value));
  if (fabs(value) >= 65520.0f) return sign | 0x7C00;
  // Floats from 0.5 on are as far apart as f16's subnormals.
  if (fabs(value) < 0x1p-14f) return sign | (__float_as_uint(fabs(value) + 0.5f) - __float_as_uint(0.5f));
  return sign | (bits - (112u << 23) + 0xFFF + (bits >> 13 & 1)) >> 13;
}

UNCHECKED void admit_later() {}
UNCHECKED void await_earlier() { the_machine().await_earlier(); }
UNCHECKED u8 *dynamic_shared() { return the_machine().dynamic_shared; }
