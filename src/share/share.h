// The exporter's side: while a Share lasts, importers who come with its token are answered by its offer.
#pragma once

#include "share/offer.h"
#include "share/token.h"

namespace keel::share {

class OpenDoor;

class Share final : public Object {
 public:
  static constexpr Kind kKind = Kind::share;
  explicit Share(std::shared_ptr<Offer> offer);
  ~Share() override;

  [[nodiscard]] const std::string& token() const noexcept { return token_; }
  [[nodiscard]] Offer& offer() const noexcept { return *offer_; }

 private:
  std::shared_ptr<Offer> offer_;
  std::shared_ptr<OpenDoor> door_;
  uint64_t secret_;
  std::string token_;
};

// Comes before the engines are unloaded, since importers may be all that keeps a context or its memory.
void unload_shares() noexcept;

}  // namespace keel::share
