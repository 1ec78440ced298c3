// The thread that answers importers and hears from exporters. It runs while there is a party to attend to.
#pragma once

#include <memory>

namespace keel::share {

class Party {
 public:
  Party() = default;
  Party(const Party&) = delete;
  Party& operator=(const Party&) = delete;
  virtual ~Party() = default;

  [[nodiscard]] virtual int descriptor() const noexcept = 0;
  // The descriptor may be readable. False, or an exception, dismisses the party.
  virtual bool attend() = 0;
  // Sends now, from any thread, what the peer must have before this process may end.
  virtual void flush() noexcept {}
  // Whether one of the user's handles stands behind it.
  [[nodiscard]] virtual bool has_handle() const noexcept { return true; }
};

// These may join the thread, so the caller holds no lock that a party takes.
void enlist(std::shared_ptr<Party> party);
// Harmless if the party has been dismissed already. It may be being attended to when this returns.
void dismiss(const Party& party) noexcept;

void flush_parties() noexcept;
// Flushes. Then, unless a handle remains, dismisses everyone and joins the thread.
void unload_exchange() noexcept;

}  // namespace keel::share
