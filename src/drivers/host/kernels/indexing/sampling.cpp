#include "drivers/host/kernels/indexing/indexing.h"
#include "drivers/host/kernels/indexing/ranker.h"
#include "drivers/host/kernels/indexing/uniforms.h"
#include "drivers/host/kernels/indexing/weights.h"

namespace keel::host {
namespace {

// What top-k leaves of a row.
struct Candidates {
  const float* values;
  int64_t count;
  float largest;
  const int32_t* tokens;  // Null if they are the whole row.

  [[nodiscard]] int32_t token(int64_t position) const {
    return tokens ? tokens[position] : static_cast<int32_t>(position);
  }
};

// Only the top k and the log probabilities are ever sorted. The cut of top-p and the draw are found by selection.
class Sampling final : public Kernel {
 public:
  explicit Sampling(const Node& node)
      : simd_(node.simd()),
        logits_(node.attrs().text("input") == "logits"),
        temperature_(node.real("temperature")),
        top_p_(node.attrs().real("top_p")),
        top_k_(node.attrs().integer("top_k")),
        x_(node.matrix("x", 1)),
        row_top_k_(node.list("row_top_k")),
        row_top_p_(node.list("row_top_p")),
        row_temperature_(node.list("row_temperature")),
        uniforms_(node),
        index_(node.list("index")),
        prob_(node.list("prob")),
        top_index_(node.matrix("top_index", 1)),
        top_logprobs_(node.matrix("top_logprobs", 1)),
        listed_(top_index_ || top_logprobs_ ? node.attrs().integer("num_logprobs") : 0),
        grid_(Grid::of_whole_rows(x_.rows(), x_.columns(), Grid::kCostly)),
        capacity_(x_.rows() > 0 ? x_.columns() : 0),
        weights_(reserve<float>(capacity_, node.lanes())),
        tokens_(reserve<int32_t>(capacity_, node.lanes())),
        room_(reserve<RankEntry>(Ranker::room_for(capacity_), node.lanes())) {}

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override { return grid_.tiles(phase); }

  void run(const Frame& frame, Tile tile) const override {
    grid_.for_each_span(tile.index, [&](Span row) { sample(frame, row.row, tile.lane); });
  }

 private:
  [[nodiscard]] Ranker ranker(const Frame& frame, int32_t lane) const {
    return {indexing_of(simd_), {}, room_.in(frame, lane), capacity_};
  }

  void sample(const Frame& frame, int64_t row, int32_t lane) const {
    const double top_p = row_top_p_ ? row_top_p_.real(frame, row) : top_p_;
    check_row_value(top_p >= 0 && top_p <= 1, "row_top_p", "0 to 1", top_p, row);
    const float temperature = row_temperature_ ? row_temperature_.real(frame, row) : temperature_;
    check_row_value(temperature >= 0 && temperature < INFINITY, "row_temperature", "a finite 0 or more", temperature,
                    row);
    const double u = uniforms_.at(frame, row, 0);
    const int64_t top_k = logits_ && temperature == 0 ? 1 : row_top_k_ ? row_top_k_.integer(frame, row) : top_k_;

    const Candidates candidates = keep_top(frame, row, top_k, lane);
    float* const weights = weights_.in(frame, lane);
    const RowWeights row_weights(
        simd_,
        logits_ ? weighting_of_logits(candidates.largest, temperature) : weighting_of_probabilities(candidates.largest),
        candidates.values, candidates.count, weights, reinterpret_cast<float*>(room_.in(frame, lane)));
    if (row_weights.total() == 0) {
      write_draw(frame, row, -1, 0);
      return write_best(frame, row, candidates, {}, 1);
    }

    const SortedPlace last = top_p < 1 ? row_weights.first_reaching(top_p * row_weights.total())
                                       : SortedPlace{.rank = candidates.count - 1, .running_sum = row_weights.total()};
    SortedPlace drawn = row_weights.first_exceeding(u * last.running_sum);
    if (drawn.rank > last.rank) drawn = last;  // The two searches round their sums differently.
    write_draw(frame, row, candidates.token(row_weights.position_of(drawn)), drawn.weight / last.running_sum);
    const int64_t listed = std::min(listed_, last.rank + 1);
    write_best(frame, row, candidates, ranker(frame, lane).best(weights, candidates.count, listed), last.running_sum);
  }

  // Weights rise with logits, so the top k are known before any exponential is taken.
  [[nodiscard]] Candidates keep_top(const Frame& frame, int64_t row, int64_t k, int32_t lane) const {
    float* const values = weights_.in(frame, lane);
    int32_t* const tokens = tokens_.in(frame, lane);
    const int64_t count = x_.columns();
    const float* const x = x_.read(frame, {row, 0, count}, values);
    if (k <= 0 || k >= count) return {x, count, simd_.maximum(x, count), nullptr};
    if (k == 1) {
      const float largest = simd_.maximum(x, count);
      tokens[0] = static_cast<int32_t>(simd_.find(x, largest, count));
      values[0] = largest;
      return {values, 1, largest, tokens};
    }
    const std::span<const RankEntry> best = ranker(frame, lane).best(x, count, k);
    std::ranges::transform(best, values, value_of);
    std::ranges::transform(best, tokens, index_of);
    return {values, std::ssize(best), simd_.maximum(values, std::ssize(best)), tokens};
  }

  template <class T>
  static void put(const Frame& frame, const Matrix& matrix, int64_t row, int64_t column, T value) {
    if (matrix) matrix.write_bytes(frame, {row, column, 1}, &value);
  }

  void write_draw(const Frame& frame, int64_t row, int32_t token, double probability) const {
    put(frame, index_, row, 0, token);
    put(frame, prob_, row, 0, static_cast<float>(probability));
  }

  void write_best(const Frame& frame, int64_t row, const Candidates& candidates, std::span<const RankEntry> best,
                  double total) const {
    for (int64_t rank = 0; rank < listed_; ++rank) {
      const float weight = rank < std::ssize(best) ? value_of(best[rank]) : 0;
      put(frame, top_index_, row, rank, weight > 0 ? candidates.token(index_of(best[rank])) : -1);
      put(frame, top_logprobs_, row, rank, weight > 0 ? static_cast<float>(std::log(weight / total)) : -INFINITY);
    }
  }

  const Simd& simd_;
  bool logits_;
  float temperature_;
  double top_p_;
  int64_t top_k_;
  Matrix x_;
  Matrix row_top_k_;
  Matrix row_top_p_;
  Matrix row_temperature_;
  Uniforms uniforms_;
  Matrix index_;
  Matrix prob_;
  Matrix top_index_;
  Matrix top_logprobs_;
  int64_t listed_;
  Grid grid_;
  int64_t capacity_;
  Scratch<float> weights_;
  Scratch<int32_t> tokens_;
  Scratch<RankEntry> room_;  // The ranker's, and between its calls the pool of the searches.
};

}  // namespace

std::unique_ptr<Kernel> make_topk_topp_sampling(const Node& node) { return std::make_unique<Sampling>(node); }

}  // namespace keel::host
