#include <Random123/philox.h>

#include <bit>
#include <cmath>

#include "base/error.h"
#include "drivers/host/kernels/indexing/indexing.h"

namespace keel::host {
namespace {

// The entries of positive weight, heaviest first. A draw seldom looks far, so they are sorted only as far as it does.
class Ranking {
 public:
  explicit Ranking(uint64_t* storage) : entries_(storage) {}

  // A positive float's bits order as it does, and the inverted index puts the lower of two ties first.
  void add(float weight, int64_t index) {
    entries_[size_++] = uint64_t{std::bit_cast<uint32_t>(weight)} << 32 | ~static_cast<uint32_t>(index);
    total_ += weight;
  }

  [[nodiscard]] int64_t size() const { return size_; }
  [[nodiscard]] double total() const { return total_; }
  double weight(int64_t rank) { return std::bit_cast<float>(static_cast<uint32_t>(at(rank) >> 32)); }
  int32_t index(int64_t rank) { return static_cast<int32_t>(~static_cast<uint32_t>(at(rank))); }

  // Keeps at most `count`, and no more than it takes for their weights to reach `enough`.
  void keep(int64_t count, double enough) {
    int64_t kept = 0;
    for (total_ = 0; kept < std::min(count, size_) && (kept == 0 || total_ < enough); ++kept) total_ += weight(kept);
    size_ = kept;
  }

  // The first rank at which the running sum exceeds `u` times the total.
  int64_t draw(double u) {
    int64_t rank = 0;
    for (double sum = weight(0); sum <= u * total_ && rank + 1 < size_;) sum += weight(++rank);
    return rank;
  }

 private:
  uint64_t at(int64_t rank) {
    if (rank >= sorted_) {
      const int64_t end = std::min(std::max<int64_t>(8 * rank, 64), size_);
      if (sorted_ == 0) {
        std::partial_sort(entries_, entries_ + end, entries_ + size_, std::greater());
      } else {
        std::nth_element(entries_ + sorted_, entries_ + end, entries_ + size_, std::greater());
        std::sort(entries_ + sorted_, entries_ + end, std::greater());
      }
      sorted_ = end;
    }
    return entries_[rank];
  }

  uint64_t* entries_;
  int64_t size_ = 0;
  int64_t sorted_ = 0;
  double total_ = 0;
};

class Sampling final : public Kernel {
 public:
  explicit Sampling(const Node& node)
      : simd_(node.simd()),
        logits_(node.attrs().text("input") == "logits"),
        temperature_(node.real("temperature")),
        top_p_(node.attrs().real("top_p")),
        top_k_(node.attrs().integer("top_k")),
        seed_(node.attrs().integer("seed")),
        x_(node.matrix("x", 1)),
        row_top_k_(node.list("row_top_k")),
        row_top_p_(node.list("row_top_p")),
        row_temperature_(node.list("row_temperature")),
        uniform_(node.list("uniform")),
        rng_(node.matrix("rng", 1)),
        index_(node.list("index")),
        prob_(node.list("prob")),
        top_index_(node.matrix("top_index", 1)),
        top_logprobs_(node.matrix("top_logprobs", 1)),
        grid_(Grid::of_whole_rows(x_.rows(), x_.columns(), Grid::kCostly)),
        weights_(reserve<float>(x_.columns(), node.lanes())),
        entries_(reserve<uint64_t>(x_.columns(), node.lanes())) {}

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override { return grid_.tiles(phase); }

  void run(const Frame& frame, Tile tile) const override {
    grid_.for_each_span(tile.index, [&](Span row) {
      const int64_t top_k = row_top_k_ ? row_top_k_.integer(frame, row.row) : top_k_;
      const double top_p = row_top_p_ ? row_top_p_.real(frame, row.row) : top_p_;
      check(top_p >= 0 && top_p <= 1, "row_top_p", "0 to 1", top_p, row.row);
      const double u = uniform_of(frame, row.row);

      Ranking ranking(entries_.in(frame, tile.lane));
      rank(frame, row, weights_.in(frame, tile.lane), ranking);
      if (top_k > 0 && top_k < ranking.size()) ranking.keep(top_k, INFINITY);
      if (top_p < 1) ranking.keep(INT64_MAX, top_p * ranking.total());
      write(frame, row.row, ranking, u);
    });
  }

 private:
  static void check(bool holds, const char* port, const char* expected, double value, int64_t row) {
    if (!holds) fail(KEEL_OUT_OF_RANGE, "'{}': expected {}, got {} for row {}", port, expected, value, row);
  }

  [[nodiscard]] double uniform_of(const Frame& frame, int64_t row) const {
    if (uniform_) {
      const double u = uniform_.real(frame, row);
      check(u >= 0 && u < 1, "uniform", "0 or more and less than 1", u, row);
      return u;
    }
    const auto seed = static_cast<uint64_t>(rng_ ? rng_.integer(frame, row, 0) : seed_);
    const auto step = static_cast<uint64_t>(rng_ ? rng_.integer(frame, row, 1) : row);
    const philox4x32_ctr_t counter{{static_cast<uint32_t>(step), static_cast<uint32_t>(step >> 32), 0, 0}};
    const philox4x32_key_t key{{static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32)}};
    return (philox4x32_R(10, counter, key).v[0] >> 8) * 0x1p-24;
  }

  void rank(const Frame& frame, Span row, float* spare, Ranking& ranking) const {
    const float temperature = row_temperature_ ? row_temperature_.real(frame, row.row) : temperature_;
    check(temperature >= 0 && temperature < INFINITY, "row_temperature", "a finite 0 or more", temperature, row.row);
    const float* weights = x_.read(frame, row, spare);
    const float largest = simd_.maximum(weights, row.count);
    if (largest == -INFINITY) return;
    if (logits_ && temperature == 0) return ranking.add(1, simd_.find(weights, largest, row.count));

    if (largest == INFINITY) {
      std::transform(weights, weights + row.count, spare, [](float x) { return x == INFINITY ? 1.0F : 0.0F; });
      weights = spare;
    } else if (logits_) {
      simd_.affine({.shift = largest, .scale = std::min(1 / temperature, 0x1p127F)}, weights, spare, row.count);
      simd_.exp_sum(spare, 0, spare, row.count);
      weights = spare;
    }
    for (int64_t i = 0; i < row.count; ++i) {
      if (weights[i] > 0) ranking.add(weights[i], i);
    }
  }

  void write(const Frame& frame, int64_t row, Ranking& ranking, double u) const {
    const auto index_at = [&](int64_t rank) { return rank < ranking.size() ? ranking.index(rank) : -1; };
    const auto prob_at = [&](int64_t rank) {
      return rank < ranking.size() ? ranking.weight(rank) / ranking.total() : 0;
    };
    const auto put = [&](const Matrix& matrix, int64_t column, auto value) {
      matrix.write_bytes(frame, {row, column, 1}, &value);
    };
    const int64_t drawn = ranking.size() > 0 ? ranking.draw(u) : 0;
    put(index_, 0, index_at(drawn));
    if (prob_) put(prob_, 0, static_cast<float>(prob_at(drawn)));
    for (int64_t rank = 0; top_index_ && rank < top_index_.columns(); ++rank) put(top_index_, rank, index_at(rank));
    for (int64_t rank = 0; top_logprobs_ && rank < top_logprobs_.columns(); ++rank) {
      put(top_logprobs_, rank, static_cast<float>(std::log(prob_at(rank))));
    }
  }

  const Simd& simd_;
  bool logits_;
  float temperature_;
  double top_p_;
  int64_t top_k_;
  int64_t seed_;
  Matrix x_;
  Matrix row_top_k_;
  Matrix row_top_p_;
  Matrix row_temperature_;
  Matrix uniform_;
  Matrix rng_;
  Matrix index_;
  Matrix prob_;
  Matrix top_index_;
  Matrix top_logprobs_;
  Grid grid_;
  Scratch<float> weights_;
  Scratch<uint64_t> entries_;
};

}  // namespace

std::unique_ptr<Kernel> make_topk_topp_sampling(const Node& node) { return std::make_unique<Sampling>(node); }

}  // namespace keel::host
