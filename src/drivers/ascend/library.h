// CANN's libraries, as structs of calls that are counted, timed and checked.
#pragma once

#include <keel/driver.h>

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/error.h"
#include "vendor/cann/base.h"

// With a list from vendor/cann, this declares the members of a Library.
// NOLINTBEGIN(bugprone-macro-parentheses): these are declarators.
#define KEEL_CANN_MEMBER(Result, name, parameters, need) \
  ::keel::ascend::Call<Result parameters> name{*this, #name, need};
// NOLINTEND(bugprone-macro-parentheses)

namespace keel::ascend {

extern const keel_services* services;

// Gives and clears CANN's message for this thread's last failure. It is null until the runtime has loaded.
extern const char* (*recent_message)();

// Statuses that only mean "not yet" do not count as failures.
bool counts_as_failure(int status) noexcept;

class Library;

class Symbol {
 public:
  Symbol(Library& library, const char* name, const char* need);
  Symbol(const Symbol&) = delete;
  Symbol& operator=(const Symbol&) = delete;

  // Whether this CANN has it.
  explicit operator bool() const noexcept { return address_ != nullptr; }
  [[nodiscard]] const char* name() const noexcept { return name_; }
  // Fails with KEEL_UNSUPPORTED unless it does.
  void require() const;
  // Throws the Error that a status of this call stands for, with CANN's own message, unless it is 0.
  void check(int status) const;

 protected:
  void count(int64_t started_ns, bool failed) const noexcept;
  void* address_ = nullptr;

 private:
  friend class Library;
  Library& library_;
  size_t index_;
  const char* name_;
  const char* need_;
};

template <class Signature>
class Call;

template <class Result, class... Parameters>
class Call<Result(Parameters...)> : public Symbol {
 public:
  using Symbol::Symbol;

  // Throws if the call is missing, or gives a status that is not 0. Any other kind of result is passed on.
  auto operator()(Parameters... arguments) const {
    require();
    if constexpr (std::is_same_v<Result, int>) {
      check(unchecked(arguments...));
    } else {
      return unchecked(arguments...);
    }
  }

  // Gives the result as it is. The call must not be missing.
  // NOLINTNEXTLINE(modernize-use-nodiscard): a destructor can do nothing with it.
  Result unchecked(Parameters... arguments) const noexcept {
    const auto function = reinterpret_cast<Result (*)(Parameters...)>(address_);
    const int64_t started_ns = services->now_ns();
    if constexpr (std::is_void_v<Result>) {
      function(arguments...);
      count(started_ns, false);
    } else {
      const Result result = function(arguments...);
      bool failed = false;
      if constexpr (std::is_same_v<Result, int>) failed = counts_as_failure(result);
      count(started_ns, failed);
      return result;
    }
  }
};

// Derive a struct from it, with KEEL_CANN_MEMBER for members, and keep one for the life of the process.
class Library {
 public:
  // `files` are separated by ':'. `feature` is what is lost if none of them loads; null if the driver is.
  Library(const char* name, const char* files, const char* feature, uint64_t flags = 0)
      : name_(name), files_(files), feature_(feature), flags_(flags) {}
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;

  // Looks in CANN's folders, and notes each feature that is lost. It throws only if the driver is.
  void load();
  [[nodiscard]] bool loaded() const noexcept { return handle_ != nullptr; }
  // Fails with KEEL_UNSUPPORTED, and the reason, unless it is.
  void require() const;

 private:
  friend class Symbol;
  const char* name_;
  const char* files_;
  const char* feature_;
  uint64_t flags_;
  std::vector<Symbol*> symbols_;
  keel_library* handle_ = nullptr;
  std::string reason_;
};

// Has `keel info` say that this installation lacks a feature. Call it while libraries are being loaded.
void lose_feature(std::string_view feature, std::string_view why);
// Fails with KEEL_UNSUPPORTED if it does.
void require_feature(std::string_view feature);
[[nodiscard]] bool has_feature(std::string_view feature);
void report_lost_features(keel_fact_fn add, void* sink);
void forget_lost_features();

// Throws what a callback of Keel's, such as keel_prepare_args::charge, reported.
void check_keel(keel_status status);

// For a slot of a table: the reverse.
template <class Body>
keel_status report(Body&& body) noexcept {
  const keel_status status = guard(std::forward<Body>(body));
  return status == KEEL_OK ? status : services->fail(status, last_error());
}

struct Reporter {
  void integer(const char* name, int64_t value) const {
    const keel_attr fact{.name = name, .kind = KEEL_ATTR_INT, .integer = value};
    add(sink, &fact);
  }
  void text(const char* name, const std::string& value) const {
    const keel_attr fact{.name = name, .kind = KEEL_ATTR_TEXT, .text = value.c_str()};
    add(sink, &fact);
  }

  keel_fact_fn add;
  void* sink;
};

}  // namespace keel::ascend
