// A vendor's library, as a struct of calls that are counted, timed and checked.
#pragma once

#include <type_traits>
#include <vector>

#include "drivers/common/plugin.h"

// With a list of calls from src/vendor, this declares the members of a VendorCalls. `need` is "!" for a call that the
// library must have, "" for one that nothing depends on, or else the feature that is lost without it.
// NOLINTBEGIN(bugprone-macro-parentheses): these are declarators.
#define KEEL_VENDOR_CALL(Result, name, parameters, need) ::keel::Call<Result parameters> name{*this, #name, need};
// NOLINTEND(bugprone-macro-parentheses)

namespace keel {

class VendorCalls;

class Symbol {
 public:
  Symbol(VendorCalls& library, const char* name, const char* need);
  Symbol(const Symbol&) = delete;
  Symbol& operator=(const Symbol&) = delete;

  // Whether the library has it.
  explicit operator bool() const noexcept { return address_ != nullptr; }
  [[nodiscard]] const char* name() const noexcept { return name_; }
  // Fails with KEEL_UNSUPPORTED unless it does.
  void require() const;
  // Throws the Error that a status of this call stands for, with the vendor's own message, unless it is 0 or under way.
  void check(int status) const;

 protected:
  void count(int64_t started_ns, int status) const noexcept;
  void* address_ = nullptr;

 private:
  friend class VendorCalls;
  VendorCalls& library_;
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
      count(started_ns, 0);
    } else {
      const Result result = function(arguments...);
      int status = 0;
      if constexpr (std::is_same_v<Result, int>) status = result;
      count(started_ns, status);
      return result;
    }
  }
};

// Derive a struct from it, with KEEL_VENDOR_CALL for members, and keep one for the life of the process.
class VendorCalls {
 public:
  struct Source {
    const char* vendor;  // For messages.
    const char* name;    // This and the next four are keel_library_spec's.
    const char* files;
    const char* folders;
    const char* setting;
    uint64_t flags;
    const char* feature;  // What is lost if it does not load; null if the driver is.
  };

  explicit VendorCalls(const Source& source) : source_(source) {}
  VendorCalls(const VendorCalls&) = delete;
  VendorCalls& operator=(const VendorCalls&) = delete;
  virtual ~VendorCalls() = default;

  // Notes each feature that is lost. It throws only if the driver is.
  void load();
  [[nodiscard]] bool loaded() const noexcept { return handle_ != nullptr; }
  // Fails with KEEL_UNSUPPORTED, and the reason, unless it is.
  void require() const;

  // Keel's status for one of the vendor's that is not 0, and the vendor's words for it, if any.
  [[nodiscard]] virtual Error translate(int status) const = 0;
  // Whether a status says that the call has been taken, and goes on in the background.
  [[nodiscard]] virtual bool is_under_way(int /*status*/) const noexcept { return false; }
  // Statuses that only mean "not yet" do not count as failures.
  [[nodiscard]] virtual bool counts_as_failure(int status) const noexcept {
    return status != 0 && !is_under_way(status);
  }

 protected:
  // Replaces these parts of its source, for the next load().
  void look_for(const char* files, const char* folders, const char* setting) noexcept {
    source_.files = files;
    source_.folders = folders;
    source_.setting = setting;
  }

 private:
  friend class Symbol;
  Source source_;
  std::vector<Symbol*> symbols_;
  keel_library* handle_ = nullptr;
  std::string reason_;
};

}  // namespace keel
