// Float weights that are read where they lie.

template <keel_dtype kDtype>
constexpr int64_t kSize = kDtype == KEEL_F32 ? 4 : 2;

#if HWY_TARGET != HWY_SCALAR
// Four elements from every fourth line.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_fours(Tag tag, const std::byte* first, int64_t stride) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(tag, reinterpret_cast<const hn::TFromD<Tag>*>(first));
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_fours(half, first + hn::MaxLanes(half) * stride, stride),
                       load_fours(half, first, stride));
  }
}
#endif

// kDepthStep elements of each of a vector's worth of lines, with a lane for each line.
template <keel_dtype kDtype>
HWY_INLINE void load_across(const std::byte* first, int64_t stride, V (&to)[kDepthStep]) {
#pragma GCC unroll 4
  for (int i = 0; i < kDepthStep; ++i) {
#if HWY_TARGET == HWY_SCALAR
    to[i] = load_as<kDtype>(first + i * kSize<kDtype>);
    (void)stride;
#else
    if constexpr (kDtype == KEEL_F32) {
      to[i] = load_fours(kF, first + i * stride, stride);
    } else {
      const auto halves = load_fours(kHalves, first + i * stride, stride);
      to[i] = load_as<kDtype>(reinterpret_cast<const std::byte*>(&halves));
    }
#endif
  }
  transpose_fours(to);
}

// Calls `body(k, vectors)` for each step of depth in [first, end), for a vector's worth of outputs. What lies ahead is
// fetched with kLocality.
template <keel_dtype kDtype, int kLocality, class Body>
HWY_INLINE void for_each_step(const Lines& lines, int64_t first, int64_t end, Body body) {
  constexpr int64_t kLineDepth = 64 / kSize<kDtype>;
  const int64_t stride = lines.stride;
  for (int64_t k = first; k < end; k += kDepthStep) {
    const std::byte* const at = lines.first + k * kSize<kDtype>;
    if (k % kLineDepth == 0) {
#pragma GCC unroll 16
      for (int lane = 0; lane < kLanes; ++lane) __builtin_prefetch(at + lane * stride + lines.ahead, 0, kLocality);
    }
    V vectors[kDepthStep];
    load_across<kDtype>(at, stride, vectors);
    body(k, vectors);
  }
}

template <keel_dtype kDtype>
struct ByOutput {
  static void make_panel(const Lines& source, int64_t depth, float* panel) {
    Lines lines = source;
    const V flip = hn::BitCast(kF, bits(lines.flip));
    for (int side = 0; side < lines.vectors; ++side, lines.first += kLanes * lines.stride, panel += kLanes) {
      for_each_step<kDtype, 2>(lines, 0, depth, [&](int64_t k, const V(&vectors)[kDepthStep]) HWY_ATTR {
#pragma GCC unroll 4
        for (int i = 0; i < kDepthStep; ++i) hn::StoreU(hn::Xor(vectors[i], flip), kF, panel + (k + i) * kPanel);
      });
    }
  }

  // Of `vectors` vectors' worth of outputs from `first` on. Each lane takes that many neighbours in turn, which makes
  // its weights one long stream.
  template <int kRows>
  static HWY_NOINLINE void multiply_outputs(const StridedProduct product, int64_t first, int64_t vectors) {
    Lines lines{product.b.first + first * product.b.stride, kDtype, vectors * product.b.stride, kFloatsAheadBytes};
    for (int64_t output = first; output < first + vectors; ++output, lines.first += product.b.stride) {
      HWY_ALIGN float totals[kRows][kLanes];
      for (float* const total : totals) hn::Store(splat(-0.0F), kF, total);
      for (int64_t run = 0; run < product.depth; run += kSumRun) {
        V sums[kRows];
#pragma GCC unroll 4
        for (V& sum : sums) sum = hn::Zero(kF);
        for_each_step<kDtype, 3>(lines, run, run + kSumRun, [&](int64_t k, const V(&weights)[kDepthStep]) HWY_ATTR {
#pragma GCC unroll 16
          for (int i = 0; i < kDepthStep * kRows; ++i) {
            const V factor = splat(product.a[i % kRows * product.a_stride + k + i / kRows]);
            sums[i % kRows] = hn::MulAdd(factor, weights[i / kRows], sums[i % kRows]);
          }
        });
#pragma GCC unroll 4
        for (int row = 0; row < kRows; ++row) hn::Store(sums[row] + load(totals[row]), kF, totals[row]);
      }
      for (int row = 0; row < kRows; ++row) {
        float* const c = product.c + row * product.c_stride + output;
        for (int64_t lane = 0; lane < kLanes; ++lane) c[lane * vectors] += totals[row][lane];
      }
    }
  }

  // Streams that are an even number of lines apart would share more sets of the cache.
  template <int kRows>
  static void multiply_rows(const StridedProduct product) {
    const int64_t odd = 2 * product.panels - 1;
    multiply_outputs<kRows>(product, 0, odd);
    multiply_outputs<kRows>(product, odd * kLanes, 1);
  }

  static void multiply(const StridedProduct& product) {
    constexpr void (*kByRows[kMostStridedRows])(StridedProduct) = {multiply_rows<1>, multiply_rows<2>, multiply_rows<3>,
                                                                   multiply_rows<4>};
    kByRows[product.rows - 1](product);
  }
};

template <keel_dtype kDtype>
struct ByInput {
  static void make_panel(const Lines& lines, int64_t depth, float* panel) {
    const std::byte* line = lines.first;
    for (int64_t k = 0; k < depth; ++k, line += lines.stride, panel += kPanel) {
      __builtin_prefetch(line + lines.ahead, 0, 2);
      if constexpr (kPanel * kSize<kDtype> > 64) __builtin_prefetch(line + lines.ahead + 64, 0, 2);
      hn::StoreU(load_as<kDtype>(line), kF, panel);
      hn::StoreU(load_as<kDtype>(line + kLanes * kSize<kDtype>), kF, panel + kLanes);
    }
  }

  // Memory is read along a few lines at a time, so the sums of a run are kept in the first-level cache.
  static void multiply(const StridedProduct& given) {
    constexpr int kLines = 8;
    constexpr int64_t kPanelBytes = kPanel * kSize<kDtype>;
    const StridedProduct product = given;
    const int64_t width = product.panels * kPanel;
    const int64_t width_bytes = product.panels * kPanelBytes;
    const int64_t along = std::min(kFloatsAheadBytes, width_bytes);
    HWY_ALIGN float sums[kMostStridedRows][kMostStridedPanels * kPanel];
    for (int64_t row = 0; row < product.rows; ++row) std::fill_n(sums[row], width, 0.0F);
    for (int64_t k = 0; k < product.depth; k += kLines) {
      const bool ends_run = (k + kLines) % kSumRun == 0;
      for (int64_t row = 0; row < product.rows; ++row) {
        V factors[kLines];
#pragma GCC unroll 8
        for (int i = 0; i < kLines; ++i) factors[i] = splat(product.a[row * product.a_stride + k + i]);
        const std::byte* at = product.b.first + k * product.b.stride;
        for (int64_t column = 0; column < width; column += kPanel, at += kPanelBytes) {
          const bool wraps = column * kSize<kDtype> + along >= width_bytes;
          const int64_t ahead = wraps ? along - width_bytes + kLines * product.b.stride : along;
          V first = load(sums[row] + column);
          V second = load(sums[row] + column + kLanes);
#pragma GCC unroll 8
          for (int i = 0; i < kLines; ++i) {
            const std::byte* const weights = at + i * product.b.stride;
            if (row == 0) __builtin_prefetch(weights + ahead);
            if (row == 0 && kPanelBytes > 64) __builtin_prefetch(weights + ahead + 64);
            first = hn::MulAdd(factors[i], load_as<kDtype>(weights), first);
            second = hn::MulAdd(factors[i], load_as<kDtype>(weights + kLanes * kSize<kDtype>), second);
          }
          if (ends_run) {
            float* const total = product.c + row * product.c_stride + column;
            hn::StoreU(first + load(total), kF, total);
            hn::StoreU(second + load(total + kLanes), kF, total + kLanes);
            first = second = hn::Zero(kF);
          }
          hn::StoreU(first, kF, sums[row] + column);
          hn::StoreU(second, kF, sums[row] + column + kLanes);
        }
      }
    }
  }
};

template <template <keel_dtype> class Kind>
struct AnyType {
  static void make_panel(const Lines& lines, int64_t depth, float* panel) {
    if (lines.dtype == KEEL_F32) return Kind<KEEL_F32>::make_panel(lines, depth, panel);
    (lines.dtype == KEEL_F16 ? Kind<KEEL_F16>::make_panel : Kind<KEEL_BF16>::make_panel)(lines, depth, panel);
  }
  static void multiply(const StridedProduct& product) {
    if (product.b.dtype == KEEL_F32) return Kind<KEEL_F32>::multiply(product);
    (product.b.dtype == KEEL_F16 ? Kind<KEEL_F16>::multiply : Kind<KEEL_BF16>::multiply)(product);
  }
  static constexpr LineFunctions kFunctions{make_panel, multiply};
};
