#include "ops/file/json.h"

// Its lexer asserts that strtod() understood a number, which a locale with a decimal point of two bytes prevents.
#define JSON_ASSERT(condition)

#include <array>
#include <clocale>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace keel {

class Json::Builder {
 public:
  bool null() { return add(std::monostate()); }
  bool boolean(bool /*value*/) { return null(); }
  bool number_integer(int64_t value) { return add(value); }
  bool number_unsigned(uint64_t value) {
    return value <= INT64_MAX ? add(static_cast<int64_t>(value)) : add(static_cast<double>(value));
  }
  bool number_float(double /*in_the_hosts_locale*/, const std::string& text) { return add(real_from(text)); }
  bool string(std::string& text) { return add(taken(text)); }
  bool binary(nlohmann::json::binary_t& /*bytes*/) { return null(); }

  bool start_array(size_t /*count*/) { return open(List()); }
  bool start_object(size_t /*count*/) { return open(std::make_unique<Object>()); }
  bool end_array() { return --depth_, true; }
  bool end_object() { return end_array(); }
  bool key(std::string& name) {
    const auto [entry, is_new] = std::get<std::unique_ptr<Object>>(open_[depth_ - 1]->value_)->try_emplace(taken(name));
    if (!is_new) refuse("'{}' is given twice", entry->first);
    next_ = &entry->second;
    return true;
  }

  static bool parse_error(size_t /*position*/, const std::string& /*token*/, const std::exception& error) {
    refuse("it is not JSON: {}", std::string_view(error.what()).substr(0, 200));
  }

  Json root;

 private:
  // The lexer has put the first byte of the locale's decimal point in place of the dot.
  static double real_from(std::string text) {
    if (const size_t point = text.find_first_not_of("0123456789+-eE"); point != std::string::npos) text[point] = '.';
    const std::unique_ptr<std::remove_pointer_t<locale_t>, void (*)(locale_t)> plain(
        newlocale(LC_ALL_MASK, "C", nullptr), freelocale);
    if (!plain) throw std::bad_alloc();
    const double value = strtod_l(text.c_str(), nullptr, plain.get());
    if (!std::isfinite(value)) refuse("expected a finite number, got {:.200}", text);
    return value;
  }

  static std::string taken(std::string& text) {
    if (text.find('\0') != std::string::npos) refuse("expected text with no NUL in it");
    return std::move(text);
  }

  template <class T>
  bool add(T value) {
    if (List* list = depth_ > 0 ? std::get_if<List>(&open_[depth_ - 1]->value_) : nullptr)
      next_ = &list->emplace_back();
    next_->value_.emplace<T>(std::move(value));
    return true;
  }

  template <class T>
  bool open(T container) {
    if (depth_ == open_.size()) refuse("expected JSON that is nested at most {} deep", open_.size());
    add(std::move(container));
    open_[depth_++] = next_;
    return true;
  }

  std::array<Json*, 8> open_{};
  size_t depth_ = 0;
  Json* next_ = &root;
};

Json Json::parse(std::string_view text) {
  Builder builder;
  nlohmann::json::sax_parse(text.data(), text.data() + text.size(), &builder);
  return std::move(builder.root);
}

template <class T>
const T& Json::as(const char* wanted) const {
  constexpr std::array kKinds = {"true, false or null", "an integer", "another number", "text", "a list", "an object"};
  if (const T* value = std::get_if<T>(&value_)) return *value;
  refuse("expected {}, got {}", wanted, kKinds[value_.index()]);
}

int64_t Json::integer() const { return as<int64_t>("a 64-bit integer"); }

double Json::number() const {
  return std::holds_alternative<int64_t>(value_) ? static_cast<double>(integer()) : as<double>("a number");
}

const std::string& Json::text() const { return as<std::string>("text"); }

const Json::List& Json::list(size_t most) const {
  const List& items = as<List>("a list");
  if (items.size() > most) fail(KEEL_LIMIT_EXCEEDED, "expected at most {} entries, got {}", most, items.size());
  return items;
}

const Json::Object& Json::object() const { return *as<std::unique_ptr<Object>>("an object"); }

std::string json_text(std::string_view text) {
  const nlohmann::json json = text;
  try {
    return json.dump();
  } catch (const nlohmann::json::type_error&) {
    refuse("expected UTF-8, got {:.200}", json.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
  }
}

std::string json_number(double finite) { return nlohmann::json(finite).dump(); }

}  // namespace keel
