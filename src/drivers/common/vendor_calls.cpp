#include "drivers/common/vendor_calls.h"

namespace keel {

Symbol::Symbol(VendorCalls& library, const char* name, const char* need)
    : library_(library), index_(library.symbols_.size()), name_(name), need_(need) {
  library.symbols_.push_back(this);
}

void Symbol::require() const {
  if (address_) return;
  library_.require();
  fail(KEEL_UNSUPPORTED, "this {} lacks {}", library_.source_.vendor, name_);
}

void Symbol::check(int status) const {
  if (status == 0 || library_.is_under_way(status)) return;
  const Error error = library_.translate(status);
  fail(error.status(), "{}'s {} gave {}{}{}", library_.source_.vendor, name_, status, *error.what() ? ": " : "",
       error.what());
}

void Symbol::count(int64_t started_ns, int status) const noexcept {
  services->library_called(library_.handle_, index_, started_ns,
                           status != 0 && library_.counts_as_failure(status) ? 1 : 0);
}

void VendorCalls::load() {
  std::vector<keel_symbol> listed;
  for (const Symbol* symbol : symbols_) {
    const bool required = std::string_view(symbol->need_) == "!";
    listed.push_back({symbol->name_, nullptr, listed.size() * sizeof(void*),
                      required ? KEEL_SYMBOL_REQUIRED : KEEL_SYMBOL_OPTIONAL});
  }
  const keel_library_spec spec{.size = sizeof spec,
                               .name = source_.name,
                               .files = source_.files,
                               .folders = source_.folders,
                               .setting = source_.setting,
                               .flags = source_.flags | KEEL_LIBRARY_PINNED,
                               .symbols = listed.data(),
                               .symbol_count = listed.size()};
  std::vector<void*> addresses(symbols_.size());
  const bool found = services->library_open(services, &spec, static_cast<void*>(addresses.data()), &handle_) == KEEL_OK;
  for (Symbol* symbol : symbols_) symbol->address_ = addresses[symbol->index_];
  if (!found) {
    reason_ = services->last_error();
    if (!source_.feature) throw Error(KEEL_UNAVAILABLE, reason_);
    return lose_feature(source_.feature, reason_);
  }
  for (const Symbol* symbol : symbols_) {
    if (*symbol || *symbol->need_ == '\0') continue;
    lose_feature(symbol->need_, format("this {} lacks {}", source_.vendor, symbol->name_));
  }
}

void VendorCalls::require() const {
  if (!loaded()) throw Error(KEEL_UNSUPPORTED, reason_);
}

}  // namespace keel
