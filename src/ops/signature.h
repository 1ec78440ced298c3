// The types at an operator's ports: checks the inputs against the schema, and works out the outputs.
//
// While a graph is built, a size may be open (negative). An open size agrees with anything, and all is checked again
// when a run makes the sizes concrete.
#pragma once

#include <map>
#include <vector>

#include "base/error.h"
#include "ops/operator.h"

namespace keel {

inline constexpr int64_t kOpenSize = -1;

// The size that a graph's symbol has until a run gives it one.
constexpr int64_t symbol_size(size_t index) { return -2 - static_cast<int64_t>(index); }
constexpr size_t symbol_index(int64_t size) { return static_cast<size_t>(-2 - size); }

constexpr bool sizes_agree(int64_t a, int64_t b) { return a == b || a < 0 || b < 0; }
// With each symbol as a plain open size.
Type without_symbol(Type type);
bool types_agree(const Type& a, const Type& b);

// A rank's place in its group. Both are open while a graph is built.
struct Ranks {
  int64_t own = kOpenSize;
  int64_t count = kOpenSize;
};

class Signature {
 public:
  // One type per port. Of `outputs`, those that are updated in place are given and the others are written.
  Signature(const Operator& op, std::span<const keel_attr> attrs, std::span<const Type> inputs, std::span<Type> outputs,
            Ranks ranks = {});

  // Refuses what does not fit. The message does not name the operator.
  void infer();
  // Checks only the inputs that are present, for when the others are yet to come.
  void check_present_inputs();

  // The rest is for rules.
  [[nodiscard]] AttrView attrs() const noexcept { return AttrView(attrs_); }
  [[nodiscard]] Ranks ranks() const noexcept { return ranks_; }
  [[nodiscard]] const Type& in(std::string_view port) const;
  [[nodiscard]] bool has(std::string_view port) const { return present(in(port)); }
  [[nodiscard]] Type& out(std::string_view port) const;
  // By position, as the entries of a variadic port need. The schema names each of them.
  [[nodiscard]] std::span<const Type> inputs() const noexcept { return inputs_; }
  [[nodiscard]] std::span<Type> outputs() const noexcept { return outputs_; }
  [[nodiscard]] const Operator& op() const noexcept { return op_; }
  [[nodiscard]] const keel_schema& schema() const noexcept { return op_.schema; }
  // What a name in the shape patterns stands for; open if no port that is present has it.
  [[nodiscard]] int64_t size(std::string_view name) const;

  // The type that the attribute `dtype` names, or else `otherwise`.
  [[nodiscard]] keel_dtype chosen_dtype(keel_dtype otherwise) const;
  // Each of these accepts an absent port.
  void expect_shape(std::string_view port, std::span<const int64_t> shape) const;
  void expect_broadcast(std::string_view port, std::span<const int64_t> shape) const;
  // `type` with its shape widened by the port's, by NumPy's rules.
  [[nodiscard]] Type broadcast_with(Type type, std::string_view port) const;

 private:
  struct Binding {
    int64_t size;
    const char* port;
  };

  void check(const keel_port& port, const Type& type);
  void match(const keel_port& port, const Type& type);
  [[nodiscard]] Type build(const keel_port& port) const;

  const Operator& op_;
  std::span<const keel_attr> attrs_;
  std::span<const Type> inputs_;
  std::span<Type> outputs_;
  Ranks ranks_;
  std::map<std::string_view, Binding> sizes_;
  std::span<const int64_t> ellipsis_;
  const char* ellipsis_port_ = nullptr;
};

}  // namespace keel
