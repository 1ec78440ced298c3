// Products of a few rows, which take as long as reading the weights.
//
// A core reads memory fastest as several streams. Panels that lie end to end are one list of runs, whose sums do not
// depend on each other. So a stretch of that list is cut into streams, whatever the panels' depth, and the runs' sums
// wait in the first-level cache to be added in order.

constexpr int64_t kMostStreams = 12;
constexpr int64_t kFewStreams = 4;
constexpr int64_t kWaitingFloats = 6144;
static_assert(kWaitingFloats >= kMostStreams * kShape.stream_rows * kPanel);

struct Stream {
  const float* a;
  const std::byte* b;
  float* sums;  // A panel's width for each row.
};

// Sums one run of each stream, a few terms at a time. What lies `ahead` of the run's terms is fetched, and `onward`
// for those at its end.
template <keel_dtype kDtype>
HWY_NOINLINE void sum_runs(std::span<const Stream> streams, int64_t rows, int64_t a_stride, int64_t onward) {
  constexpr int64_t kStepBytes = kTermsAtOnce * kTermBytes<kDtype>;
  constexpr int64_t kRunBytes = kRunTerms * kTermBytes<kDtype>;
  constexpr int64_t kAhead = std::min(kFloatsAheadBytes, kRunBytes);
  Factors<kShape.stream_rows, kRunTerms> room[kMostStreams];
  FloatRows factors[kMostStreams];
  for (size_t i = 0; i < streams.size(); ++i) factors[i] = room[i].of({streams[i].a, a_stride}, rows, kRunTerms);
  for (int64_t term = 0; term < kRunTerms; term += kTermsAtOnce) {
    const int64_t offset = term * kTermBytes<kDtype>;
    const int64_t ahead = offset + kAhead < kRunBytes ? kAhead : kAhead + onward;
    for (size_t index = 0; index < streams.size(); ++index) {
      const Stream& stream = streams[index];
      const std::byte* const b = stream.b + offset;
      const std::byte* const coming = opaque(b + ahead);
      V weights[kTermsAtOnce][2];
#pragma GCC unroll 8
      for (int64_t line = 0; line < kStepBytes; line += 64) __builtin_prefetch(coming + line);
#pragma GCC unroll 4
      for (int i = 0; i < kTermsAtOnce; ++i)
        load_term<kDtype>(b + i * kTermBytes<kDtype>, weights[i][0], weights[i][1]);
      const int64_t stride = factors[index].stride;
      const float* a = factors[index].first + term;
      float* at = stream.sums;
      for (float* const end = at + rows * kPanel; at != end; at += kPanel, a += stride) {
        V sums[1][2] = {{hn::Zero(kF), hn::Zero(kF)}};
        if (term > 0) load_panel_row<KEEL_F32>(reinterpret_cast<const std::byte*>(at), sums[0][0], sums[0][1]);
#pragma GCC unroll 4
        for (int i = 0; i < kTermsAtOnce; ++i) {
          const Factor factor = factor_of(a[i]);
          sums[0][0] = add_product(sums[0][0], factor, weights[i][0]);
          sums[0][1] = add_product(sums[0][1], factor, weights[i][1]);
        }
        hn::Store(sums[0][0], kF, at);
        hn::Store(sums[0][1], kF, at + kLanes);
      }
    }
  }
}

// The same for one row and a few streams, whose sums fit in registers.
template <keel_dtype kDtype>
HWY_NOINLINE void sum_runs_of_row(const Stream* streams, int64_t onward) {
  constexpr int kStepTerms = std::max<int>(64 / kTermBytes<kDtype>, 1);
  constexpr int64_t kRunBytes = kRunTerms * kTermBytes<kDtype>;
  constexpr int64_t kAhead = std::min(kFloatsAheadBytes, kRunBytes);
  Factors<1, kRunTerms> room[kFewStreams];
  const float* factors[kFewStreams];
  V sums[kFewStreams][2];
#pragma GCC unroll 4
  for (int index = 0; index < kFewStreams; ++index) {
    factors[index] = room[index].of({streams[index].a, 0}, 1, kRunTerms).first;
    sums[index][0] = sums[index][1] = hn::Zero(kF);
  }
  for (int64_t term = 0; term < kRunTerms; term += kStepTerms) {
    const int64_t offset = term * kTermBytes<kDtype>;
    const int64_t ahead = offset + kAhead < kRunBytes ? kAhead : kAhead + onward;
#pragma GCC unroll 4
    for (int index = 0; index < kFewStreams; ++index) {
      const std::byte* const b = streams[index].b + offset;
#pragma GCC unroll 2
      for (int64_t line = 0; line < kStepTerms * kTermBytes<kDtype>; line += 64) __builtin_prefetch(b + ahead + line);
#pragma GCC unroll 4
      for (int i = 0; i < kStepTerms; ++i) {
        V weights[2];
        load_term<kDtype>(b + i * kTermBytes<kDtype>, weights[0], weights[1]);
        const Factor factor = factor_of(factors[index][term + i]);
        sums[index][0] = add_product(sums[index][0], factor, weights[0]);
        sums[index][1] = add_product(sums[index][1], factor, weights[1]);
      }
    }
  }
#pragma GCC unroll 4
  for (int index = 0; index < kFewStreams; ++index) {
    hn::Store(sums[index][0], kF, streams[index].sums);
    hn::Store(sums[index][1], kF, streams[index].sums + kLanes);
  }
}

// Adds the sums of the runs from `first` to `end` to their outputs.
void add_runs(const Product& product, const float* sums, int64_t first, int64_t end) {
  const int64_t panel_runs = product.depth / kSumRun;
  const int64_t run_floats = product.rows * kPanel;
  int64_t done = first % panel_runs;
  for (int64_t column = first / panel_runs * kPanel; first < end; column += kPanel, done = 0) {
    const int64_t count = std::min(panel_runs - done, end - first);
    for (int64_t row = 0; row < product.rows; ++row) {
      float* const c = product.c + row * product.c_stride + column;
      V left = done > 0 ? load(c) : splat(-0.0F);
      V right = done > 0 ? load(c + kLanes) : splat(-0.0F);
      for (int64_t run = 0; run < count; ++run) {
        left += load(sums + run * run_floats + row * kPanel);
        right += load(sums + run * run_floats + row * kPanel + kLanes);
      }
      const Finish finish = done + count == panel_runs ? product.finish : Finish{};
      hn::StoreU(finished(left, finish, column), kF, c);
      hn::StoreU(finished(right, finish, column + kLanes), kF, c + kLanes);
    }
    first += count;
    sums += count * run_floats;
  }
}

template <keel_dtype kDtype>
bool suits_streams(const Product& product) {
  return product.rows > 0 && product.rows <= kShape.stream_rows && product.depth > 0 && product.depth % kSumRun == 0 &&
         product.b_panel_bytes == product.depth / kTermDepth * kTermBytes<kDtype> && !product.accumulate;
}

template <keel_dtype kDtype>
void multiply_streams(const Product& product) {
  constexpr int64_t kRunBytes = kRunTerms * kTermBytes<kDtype>;
  HWY_ALIGN float waiting[kWaitingFloats];
  const int64_t panel_runs = product.depth / kSumRun;
  const int64_t runs = product.panels * panel_runs;
  if (runs == 0) return;
  const int64_t run_floats = product.rows * kPanel;
  const int64_t wanted = prefers_few_streams() ? kFewStreams : kMostStreams;
  // With an odd number of runs in each, streams share fewer sets of the cache.
  const int64_t longest = (kWaitingFloats / run_floats / wanted - 1) | 1;
  const int64_t length = divide_up(runs, divide_up(runs, longest * wanted) * wanted) | 1;
  for (int64_t first = 0; first < runs; first += wanted * length) {
    const int64_t end = std::min(first + wanted * length, runs);
    Stream streams[kMostStreams];
    size_t count = 0;
    for (int64_t run = first; run < end; run += length) {
      streams[count++] = {product.a + run % panel_runs * kSumRun, product.b + run * kRunBytes,
                          waiting + (run - first) * run_floats};
    }
    for (int64_t step = 0; step < length && count > 0; ++step) {
      // A stream goes on in the next stretch. After the last, it asks for nothing new.
      const int64_t leap = end < runs ? (wanted - 1) * length * kRunBytes : -kRunBytes;
      const int64_t onward = step + 1 < length ? 0 : leap;
      if (product.rows == 1 && count == kFewStreams) {
        sum_runs_of_row<kDtype>(streams, onward);
      } else {
        sum_runs<kDtype>({streams, count}, product.rows, product.a_stride, onward);
      }
      for (Stream& stream : std::span(streams, count)) {
        stream = {stream.a + kSumRun, stream.b + kRunBytes, stream.sums + run_floats};
        if (stream.a == product.a + product.depth) stream.a = product.a;
      }
      if (streams[count - 1].b == product.b + end * kRunBytes) --count;
    }
    add_runs(product, waiting, first, end);
  }
}
