// Four vectors that go through a computation step by step together. A core looks too few instructions ahead to overlap
// one long chain with the next by itself. Code written with these serves a lone vector too, and gives it the same bits.

struct Bundle {
  V a, b, c, d;
};

template <V Bundle::* kMember>
HWY_INLINE V member_of(const Bundle& bundle) {
  return bundle.*kMember;
}
template <V Bundle::* kMember>
HWY_INLINE V member_of(V vector) {
  return vector;
}

// A function of vectors, applied to each member. A lone vector stands for all four.
template <class Function, class... Operands>
HWY_INLINE auto across(Function function, const Operands&... operands) {
  if constexpr ((std::is_same_v<Operands, Bundle> || ...)) {
    return Bundle{function(member_of<&Bundle::a>(operands)...), function(member_of<&Bundle::b>(operands)...),
                  function(member_of<&Bundle::c>(operands)...), function(member_of<&Bundle::d>(operands)...)};
  } else {
    return function(operands...);
  }
}

template <class A, class B, class C>
HWY_INLINE auto mul_add(const A& a, const B& b, const C& c) {
  return across([](V u, V v, V w) HWY_ATTR { return hn::MulAdd(u, v, w); }, a, b, c);
}

template <class A, class B>
HWY_INLINE auto minus(const A& a, const B& b) {
  return across([](V u, V v) HWY_ATTR { return u - v; }, a, b);
}

// As Piece, for a bundle's worth of indices.
struct Stretch {
  static constexpr int64_t kCount = 4 * kLanes;
  static constexpr int64_t kBytes = kCount * sizeof(float);
  int64_t first;

  [[nodiscard]] HWY_INLINE Bundle get(const float* array, float /*padding*/ = 0) const {
    const float* const from = array + first;
    return {load(from), load(from + kLanes), load(from + 2 * kLanes), load(from + 3 * kLanes)};
  }
  HWY_INLINE void put(const Bundle& bundle, float* array) const {
    hn::StoreU(bundle.a, kF, array + first);
    hn::StoreU(bundle.b, kF, array + first + kLanes);
    hn::StoreU(bundle.c, kF, array + first + 2 * kLanes);
    hn::StoreU(bundle.d, kF, array + first + 3 * kLanes);
  }
  HWY_INLINE void stream(const Bundle& bundle, float* array) const {
    hn::Stream(bundle.a, kF, array + first);
    hn::Stream(bundle.b, kF, array + first + kLanes);
    hn::Stream(bundle.c, kF, array + first + 2 * kLanes);
    hn::Stream(bundle.d, kF, array + first + 3 * kLanes);
  }
};

// Calls `body` with stretches, and then with pieces. Meanwhile it asks for as many floats' worth of memory at `ahead`,
// which may be null and need not all exist.
template <class Body>
HWY_INLINE void for_each_stretch(int64_t count, const void* ahead, Body body) {
  int64_t first = 0;
  for (; first + Stretch::kCount <= count; first += Stretch::kCount) {
    if (ahead) fetch_ahead<Stretch::kBytes>(ahead, first * sizeof(float));
    body(Stretch{first});
  }
  for (; first + kLanes <= count; first += kLanes) body(Piece<true>{first, kLanes});
  if (first < count) body(Piece<false>{first, count - first});
}

// Puts `value(at)` into `y` for every stretch and piece. `inputs` are what it walks through meanwhile, or null.
template <class Value, class... Inputs>
HWY_INLINE void produce(Sink<float> y, int64_t count, const void* ahead, Value value, Inputs... inputs) {
  for_each_stretch(count, ahead, [&]<class At>(At at) HWY_ATTR {
    const auto result = value(at);
    if constexpr (std::is_same_v<At, Stretch>) {
      if (y.reach != Reach::near) {
        ((inputs ? fetch_ahead<Stretch::kBytes>(inputs + at.first) : void()), ...);
        if (y.reach == Reach::streamed) return at.stream(result, y.at);
        fetch_ahead<Stretch::kBytes>(y.at + at.first);
      }
    }
    at.put(result, y.at);
  });
}
