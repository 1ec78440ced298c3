// JSON from a file that is not trusted. Each accessor refuses a value of another kind.
//
// nlohmann/json parses it, but its own tree will not do: that has no limit on depth, and allocates in its destructor,
// which ends the process when memory is short.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace keel {

class Json {
 public:
  using List = std::vector<Json>;
  using Object = std::map<std::string, Json, std::less<>>;

  // Also refuses deep nesting, a key that is given twice, and text with a NUL in it.
  static Json parse(std::string_view text);

  [[nodiscard]] bool is_text() const noexcept { return std::holds_alternative<std::string>(value_); }
  [[nodiscard]] int64_t integer() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] const List& list(size_t most) const;
  [[nodiscard]] const Object& object() const;

 private:
  class Builder;

  template <class T>
  const T& as(const char* wanted) const;

  std::variant<std::monostate, int64_t, double, std::string, List, std::unique_ptr<Object>> value_;
};

// These give JSON's text for one value. The first refuses what is not UTF-8.
std::string json_text(std::string_view text);
std::string json_number(double finite);

}  // namespace keel
