// The widest float that the device has.
#include "casts.cl"

#if HAS_F64
typedef f64 Wide;
DEVICE Wide as_wide(u64 bits) { return as_double(bits); }
DEVICE u64 bits_of_wide(Wide value) { return as_ulong(value); }
DEVICE Wide wide_argument(u64 bits) { return as_double(bits); }
#else
typedef float Wide;
DEVICE Wide as_wide(u64 bits) { return as_float((u32)bits); }
DEVICE u64 bits_of_wide(Wide value) { return as_uint(value); }
DEVICE Wide wide_argument(u64 bits) { return as_wide(cast_bits(bits, F64, F32)); }
#endif
