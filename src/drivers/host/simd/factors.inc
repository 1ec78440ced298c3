// A float from memory by which several vectors are multiplied.

#if HWY_ARCH_ARM_A64

// NEON multiplies by one lane. A load that filled all four would take a turn of the multipliers.
struct Factor {
  float value;
};

HWY_INLINE Factor factor_of(float value) { return {value}; }

// Given the intrinsic, GCC fills the lanes all the same once a factor has two uses.
HWY_INLINE V add_times(V sum, Factor factor, V vector) {
  float32x4_t raw = sum.raw;
  asm("fmla %0.4s, %1.4s, %2.s[0]" : "+w"(raw) : "w"(vector.raw), "w"(factor.value));
  return V(raw);
}

#else

using Factor = V;

HWY_INLINE Factor factor_of(float value) { return splat(value); }
HWY_INLINE V add_times(V sum, Factor factor, V vector) { return hn::MulAdd(factor, vector, sum); }

#endif
