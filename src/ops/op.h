// A prepared program, with the plans of the layouts that it has lately been run on.
#pragma once

#include <map>
#include <mutex>

#include "ops/plan_cache.h"

namespace keel {

class Op final : public Object {
 public:
  static constexpr Kind kKind = Kind::op;
  Op(Context& context, Program program, bool fuse = true);
  // One operator, with `constants` in place of the inputs that they are named after.
  static Ref<Op> lone(Context& context, const SharedOperator& op, std::span<const keel_attr> attrs,
                      std::vector<NamedTensor> constants, Ref<comm::Group> group = {});

  // A variadic operator is prepared again for each number of entries, and that Op is the one to use.
  [[nodiscard]] bool is_variadic() const noexcept { return recipe_ != nullptr; }
  [[nodiscard]] Ref<Op> for_counts(size_t input_count, size_t output_count);

  [[nodiscard]] Context& context() const noexcept { return context_; }
  [[nodiscard]] const keel_schema& schema() const noexcept { return recipe_ ? recipe_->op->schema : schema_; }
  [[nodiscard]] Ref<Facts> facts();

  // One type per port, as keel_op_infer() takes and gives them.
  void infer(std::span<Type> port_types) const;
  // Checks everything about a run that can be known before it.
  // If it has collectives, the command takes their group's turn for `user`.
  [[nodiscard]] Ref<Command> command(Ports ports, std::optional<int64_t> user = std::nullopt);
  // These two are for runs with no queue.
  void call(Ports ports);
  void reserve(Ports ports);

 private:
  struct Recipe {
    SharedOperator op;
    std::vector<NamedTensor> constants;
    std::map<std::pair<size_t, size_t>, Ref<Op>> by_counts;
  };

  // Runs a brief collective on this thread, with no command. False, with nothing done, for any other work.
  [[nodiscard]] bool run_if_brief(Ports ports);
  [[nodiscard]] PlanCache::Found checked_plan(Ports ports, PlanCache::Keep keep);
  [[nodiscard]] bool is_slice(const Elements& a, const Elements& b) const;
  void check_tensors(Ports ports) const;
  void check_overlap(Ports ports) const;

  Context& context_;
  Ref<const Prepared> prepared_;
  const keel_schema& schema_;
  std::vector<std::pair<size_t, size_t>> may_alias_;  // Ports: an output, and an input that may be the same tensor.
  std::vector<const Elements*> writable_constants_;   // Those that an output could overlap.
  std::unique_ptr<Recipe> recipe_;
  bool may_be_brief_;
  // Under the group's turn: the plan of the last direct call, and its exchange if that is brief.
  Ref<const Plan> last_plan_;
  const comm::Exchange* brief_exchange_ = nullptr;
  std::mutex recipe_mutex_;
  PlanCache plans_;
};

}  // namespace keel
