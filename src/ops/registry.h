// Every operator that has a name: the built-in ones, those that users register, and those of plugins.
#pragma once

#include "base/object.h"
#include "ops/operator.h"

namespace keel {

// `argument` is for the message, if there is no such operator.
SharedOperator find_operator(std::string_view name, std::string_view argument = "name");
// The built-in operators and the plugins', in order of name.
std::span<const keel_schema* const> all_schemas();

class Registration final : public Object {
 public:
  static constexpr Kind kKind = Kind::registration;
  explicit Registration(SharedOperator op);
  ~Registration() override;

 private:
  SharedOperator op_;
};

void unload_operators() noexcept;

}  // namespace keel
