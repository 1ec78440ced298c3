// Every result here is exact, so the compiler can be left to vectorise these loops for each instruction set. At -O2 it
// does so only for a fixed count and a body without branches.

// Any byte but 0 is true, which C++'s bool does not allow.
enum class Truth : uint8_t {};
HWY_INLINE Truth truth(bool value) { return static_cast<Truth>(value); }

template <class Result, class... Operands, size_t... kIndex>
HWY_INLINE void apply(Result (*function)(Operands...), std::index_sequence<kIndex...>, Sources from, Sink<void> to,
                      int64_t count) {
  constexpr int64_t kBlock = 64;
  const void* const sources[] = {from[kIndex]...};
  auto* const results = static_cast<Result*>(to.at);
  HWY_ALIGN Result lines[kBlock];
  int64_t first = 0;
  for (; first + kBlock <= count; first += kBlock) {
    if (to.reach != Reach::near) {
      (fetch_ahead<kBlock * sizeof(Operands)>(static_cast<const Operands*>(sources[kIndex]) + first), ...);
      fetch_to_write<sizeof lines>(to.reach, results + first);
    }
    Result* const block = to.reach == Reach::streamed ? lines : results + first;
#if !HWY_COMPILER_CLANG
#pragma GCC ivdep
#pragma GCC unroll 2
#endif
    for (int64_t i = 0; i < kBlock; ++i) {
      block[i] = function(static_cast<const Operands*>(sources[kIndex])[first + i]...);
    }
    if (to.reach == Reach::streamed) stream_lines<sizeof lines>(lines, results + first);
  }
  for (; first < count; ++first) results[first] = function(static_cast<const Operands*>(sources[kIndex])[first]...);
}

template <class Result, class... Operands>
constexpr auto operand_indices(Result (* /*function*/)(Operands...)) {
  return std::index_sequence_for<Operands...>();
}

// The Loop of a function of single elements.
template <auto kFunction>
void loop(Sources from, Sink<void> to, int64_t count) {
  apply(kFunction, operand_indices(kFunction), from, to, count);
}

// Each calls `body` with a value of the C++ type for `dtype`.
template <class Body>
Loop with_integer(keel_dtype dtype, Body body) {
  if (dtype == KEEL_I8) return body(int8_t{});
  if (dtype == KEEL_U8) return body(uint8_t{});
  return dtype == KEEL_I32 ? body(int32_t{}) : body(int64_t{});
}

template <class Body>
Loop with_type(keel_dtype dtype, Body body) {
  if (dtype == KEEL_F32) return body(float{});
  if (dtype == KEEL_F64) return body(double{});
  return dtype == KEEL_BOOL ? body(Truth{}) : with_integer(dtype, body);
}

// T is unsigned, so these wrap.
template <class T>
struct Wrapping {
  static T neg(T a) { return 0 - a; }
  static T add(T a, T b) { return a + b; }
  static T sub(T a, T b) { return a - b; }
  static T mul(T a, T b) { return a * b; }
};

template <class T>
struct Ordered {
  static Truth equal(T a, T b) { return truth(a == b); }
  static Truth less(T a, T b) { return truth(a < b); }
  static T min(T a, T b) { return a < b ? a : b; }
  static T max(T a, T b) { return a < b ? b : a; }
  static T abs(T a) { return std::cmp_less(a, 0) ? Wrapping<std::make_unsigned_t<T>>::neg(a) : a; }
  static T pow(T base, T exponent) {
    if (std::cmp_less(exponent, 0)) return abs(base) == 1 ? (exponent % 2 == 0 ? 1 : base) : 0;
    std::make_unsigned_t<T> result = 1;
    for (std::make_unsigned_t<T> square = base; exponent > 0; exponent /= 2, square *= square) {
      if (exponent % 2 != 0) result *= square;
    }
    return result;
  }
};

Loop integer(Integer op, keel_dtype dtype) {
  return with_integer(dtype, [op]<class T>(T) -> Loop {
    using Bits = Wrapping<std::make_unsigned_t<T>>;
    if (op == Integer::neg) return loop<Bits::neg>;
    if (op == Integer::add) return loop<Bits::add>;
    if (op == Integer::sub) return loop<Bits::sub>;
    if (op == Integer::mul) return loop<Bits::mul>;
    if (op == Integer::abs) return loop<Ordered<T>::abs>;
    if (op == Integer::min) return loop<Ordered<T>::min>;
    if (op == Integer::max) return loop<Ordered<T>::max>;
    return loop<Ordered<T>::pow>;
  });
}

Truth both(uint8_t a, uint8_t b) { return truth((a < b ? a : b) != 0); }
Truth either(uint8_t a, uint8_t b) { return truth((a | b) != 0); }
Truth is_zero(uint8_t a) { return truth(a == 0); }

Loop test(Test kind, keel_dtype dtype) {
  if (kind == Test::both) return loop<both>;
  if (kind == Test::either) return loop<either>;
  if (kind == Test::is_zero) return loop<is_zero>;
  const auto comparison = [kind]<class T>(T) -> Loop {
    if (kind == Test::equal) return loop<Ordered<T>::equal>;
    return loop<Ordered<T>::less>;
  };
  return dtype == KEEL_F32 ? comparison(float{}) : with_integer(dtype, comparison);
}

// By masks, since a compiler would turn `?:` into a branch round one of the loads.
template <class Word>
Word choose(uint8_t condition, Word if_true, Word if_false) {
  return if_false ^ ((if_true ^ if_false) & (Word{0} - (condition != 0)));
}

Loop select(int64_t element_size) {
  if (element_size == 1) return loop<choose<uint8_t>>;
  if (element_size == 2) return loop<choose<uint16_t>>;
  if (element_size == 4) return loop<choose<uint32_t>>;
  return loop<choose<uint64_t>>;
}

template <class To, class From>
HWY_INLINE To saturated(From value) {
  using Limits = std::numeric_limits<To>;
  using Word = hwy::MakeSigned<From>;
  const Word high = -Word{value >= static_cast<From>(Limits::max())};
  const Word low = -Word{value <= static_cast<From>(Limits::min())};
  const Word inside = -Word{value == value} & ~(high | low);  // NOLINT(misc-redundant-expression): not NaN.
  const auto truncated = static_cast<To>(std::bit_cast<From>(std::bit_cast<Word>(value) & inside));
  return truncated | (high & Limits::max()) | (low & Limits::min());
}

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<From, Truth>) {
    return static_cast<To>(std::min<uint8_t>(static_cast<uint8_t>(value), 1));
  } else if constexpr (std::is_same_v<To, Truth>) {
    return truth(value != 0);
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return saturated<To>(value);
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): i8 is a number.
  }
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4
// Highway saturates, and only NaN is left to deal with. The compiler's code for `saturated` takes twice as long.
HWY_FLATTEN void truncate_to_i32(Sources from, Sink<void> to, int64_t count) {
  const auto* const x = static_cast<const float*>(from[0]);
  const auto truncated = [](V v) HWY_ATTR {
    return hn::BitCast(kF, hn::ConvertTo(kI, hn::IfThenZeroElse(hn::IsNaN(v), v)));  // Only its bits are stored.
  };
  produce(to.as<float>(), count, nullptr, [&](auto at) HWY_ATTR { return across(truncated, at.get(x)); }, x);
}
#else
constexpr Loop truncate_to_i32 = loop<convert<int32_t, float>>;
#endif

Loop cast(keel_dtype from, keel_dtype to) {
  if (from == KEEL_F32 && to == KEEL_I32) return truncate_to_i32;
  return with_type(from, [to]<class From>(From) {
    return with_type(to, []<class To>(To) -> Loop { return loop<convert<To, From>>; });
  });
}

template <class From>
float to_odd(From value) {
  __extension__ using Exact = std::conditional_t<std::is_same_v<From, int64_t>, __int128, double>;
  const auto rounded = static_cast<float>(value);
  const auto bits = std::bit_cast<uint32_t>(rounded);
  const auto wide = static_cast<Exact>(rounded);
  const uint32_t inexact = (wide < value) | (wide > value);
  const uint32_t too_far = ((wide > value) & (value > 0)) | ((wide < value) & (value < 0));
  return std::bit_cast<float>((bits - too_far) | inexact);
}

Loop cast_to_odd(keel_dtype from) {
  if (from == KEEL_F64) return loop<to_odd<double>>;
  if (from == KEEL_I32) return loop<to_odd<int32_t>>;
  if (from == KEEL_I64) return loop<to_odd<int64_t>>;
  return cast(from, KEEL_F32);
}
