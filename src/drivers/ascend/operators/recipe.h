// A recipe is the list of aclnn calls that make up one node, over memory that is named only at launch.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "base/layout.h"
#include "drivers/ascend/operators/calls.h"

namespace keel::ascend::nn {

using Shape = std::vector<int64_t>;

inline constexpr int64_t kConstant = -1;
inline constexpr int64_t kTemporary = -2;

struct Operand {
  Layout layout{};
  int64_t buffer = kConstant;  // Or kTemporary, or an index into keel_launch_args::buffers.
  void* constant = nullptr;
  int64_t offset = 0;
  bool misaligned = false;
};

using Scalar = std::variant<double, int64_t>;

// A whole number stands for any parameter of an integer, bool or enumerated type. An absent operand is a null tensor.
using Argument = std::variant<Operand, Scalar, Shape, int64_t, double>;

struct Step {
  enum class Kind : uint8_t {
    call,
    elementwise,  // A call that may write over what it reads.
    upload,       // Copies `uploaded` to the result.
    collective,   // The node's own, from one dense operand to another.
  };

  Kind kind = Kind::call;
  Call call{};
  std::vector<Argument> arguments;
  size_t result = 0;  // The argument that is written.
  std::vector<std::byte> uploaded;
};

class Recipe;

// An operand of a recipe that is being written. A temporary's memory is reused once its last view has gone.
class Tensor {
 public:
  Tensor() = default;
  Tensor(Recipe& recipe, const Operand& operand, std::shared_ptr<void> lease = {});
  Tensor(const Tensor&);
  Tensor(Tensor&&) noexcept;
  Tensor& operator=(const Tensor&);
  Tensor& operator=(Tensor&&) noexcept;
  ~Tensor();

  explicit operator bool() const { return present(type()); }
  [[nodiscard]] Recipe& recipe() const { return *recipe_; }
  [[nodiscard]] const Operand& operand() const { return operand_; }
  [[nodiscard]] const Layout& layout() const { return operand_.layout; }
  [[nodiscard]] const Type& type() const { return layout().type; }
  [[nodiscard]] keel_dtype dtype() const { return type().dtype; }
  [[nodiscard]] int32_t rank() const { return type().rank; }
  [[nodiscard]] int64_t size(int64_t axis) const { return type().shape[resolve_axis(axis, rank())]; }
  [[nodiscard]] int64_t count() const { return element_count(type()); }
  // Elements in the axes from `first` up to `end`.
  [[nodiscard]] int64_t count(int32_t first, int32_t end) const;
  [[nodiscard]] Shape shape() const;
  [[nodiscard]] bool is_last_view() const { return lease_.use_count() == 1; }

  // These are views, and an absent tensor gives an absent one.
  [[nodiscard]] Tensor view(const Layout& layout, int64_t bytes_on = 0) const;
  [[nodiscard]] Tensor slice(int32_t axis, int64_t start, int64_t end, int64_t step = 1) const;
  [[nodiscard]] Tensor pick(int32_t axis, int64_t index) const;
  [[nodiscard]] Tensor permute(const Shape& axes) const;
  [[nodiscard]] Tensor transposed() const;
  [[nodiscard]] Tensor broadcast(const Shape& shape) const;
  // The first bytes of each element, as a type that is no wider.
  [[nodiscard]] Tensor reinterpret(keel_dtype narrower) const;

  // These copy if no view will do.
  [[nodiscard]] Tensor reshape(const Shape& shape) const;
  // [elements before, size, elements after], so that no call needs more axes than aclnn has.
  [[nodiscard]] Tensor around(int64_t axis) const;
  [[nodiscard]] Tensor dense() const;
  // With no negative stride or odd address, neither of which aclnn takes.
  [[nodiscard]] Tensor describable() const;
  [[nodiscard]] bool is_describable() const;

 private:
  Recipe* recipe_ = nullptr;
  Operand operand_;
  std::shared_ptr<void> lease_;
};

class Recipe {
 public:
  explicit Recipe(const CallSet& available) : available_(available) {}

  Tensor temporary(keel_dtype dtype, const Shape& shape);
  Tensor upload(std::span<const float> values);
  Tensor upload(std::span<const int64_t> values);

  // Leaves out a call whose result has no elements.
  void call(Call call, std::vector<Argument> arguments, size_t result);
  // One function of each element, for any rank. `settings` go between the inputs and the result.
  void map(Call call, std::vector<Tensor> inputs, const std::vector<Argument>& settings, const Tensor& result);
  void exchange(const Tensor& sent, const Tensor& received);
  // Converts `value`, reshapes or broadcasts it, and writes it to a tensor of any layout, unless that is absent.
  void store(const Tensor& target, Tensor value);

  [[nodiscard]] int64_t temporary_bytes() const;
  std::vector<Step> finish() { return std::move(steps_); }

 private:
  Tensor upload(keel_dtype dtype, std::span<const std::byte> bytes);
  void add(Step step);
  bool redirect_last_step(const Tensor& target, const Tensor& value);

  const CallSet& available_;
  std::vector<Step> steps_;
  std::map<int64_t, int64_t> taken_;  // The start and end of each temporary that is in use.
};

}  // namespace keel::ascend::nn
