#include "share/offer.h"

#include <algorithm>

#include "base/log.h"

namespace keel::share {
namespace {

constexpr keel_attr_spec kPids = spec::ints("pids", {1, INT32_MAX}, "");

std::vector<int64_t> listed_pids(const Attrs& chosen, std::span<const keel_attr> given) {
  const std::span<const int64_t> pids = chosen.view().ints("pids");
  // A list that happens to be empty must not open the share to everyone.
  if (pids.empty() && AttrView(given).find("pids")) {
    refuse("options: expected 'pids' to list a process; leave it out to admit any of this user's");
  }
  return {pids.begin(), pids.end()};
}

}  // namespace

Offer::Offer(const Tensor& tensor, std::span<const keel_attr> options)
    : subject_(Subject::tensor), block_(Block::of(tensor)) {
  static constexpr keel_attr_spec kOptions[] = {kPids, spec::flag("read_only", false, "")};
  const Attrs chosen = bind_attrs(kOptions, options, "options", "a tensor's export");
  pids_ = listed_pids(chosen, options);
  if (!block_) refuse("tensor: expected one that was created with the option 'shareable', or a view of one");
  if (block_->imported() && !block_->outlives_owner()) {
    fail(KEEL_UNSUPPORTED, "tensor: it was imported, and on {} only its owner can export it",
         tensor.processor().name());
  }
  tensor_ = {.layout = tensor.layout(),
             .offset = tensor.buffer().offset,
             .block_id = block_->identity().id,
             .block_bytes = block_->identity().bytes,
             .read_only = tensor.read_only() ? 1 : chosen.view().integer("read_only")};
}

Offer::Offer(Event& event, std::span<const keel_attr> options)
    : subject_(Subject::event),
      pids_(listed_pids(bind_attrs({&kPids, 1}, options, "options", "an event's export"), options)),
      event_(event) {}

void Offer::admit(const Request& request, pid_t pid) const {
  if (!block_ && !event_) fail(KEEL_PERMISSION_DENIED, "it has been revoked");
  if (!pids_.empty() && std::ranges::find(pids_, pid) == pids_.end()) {
    fail(KEEL_PERMISSION_DENIED, "process {} is not among the 'pids' that it was exported for", pid);
  }
  if (request.subject != subject_) {
    refuse("expected that of {}", block_ ? "an event, got a tensor's" : "a tensor, got an event's");
  }
  if (block_ && request.driver.view() != block_->processor().driver().name()) {
    refuse("its tensor is on {}, so the device must have that driver, not '{}'", block_->processor().name(),
           request.driver.view());
  }
}

Offer::Duty Offer::answer(const Request& request, const shmem::Channel& channel) {
  Reply reply;
  shmem::Fd memory;
  // Held until the reply is sent, so that none follows a revocation, and the count is never behind an importer.
  std::unique_lock lock(mutex_);
  try {
    admit(request, channel.peer_pid());
    if (block_) {
      reply.tensor = tensor_;
      memory = block_->grant(request.importer, tensor_.read_only != 0, reply.tensor.key);
    }
  } catch (const Error& error) {
    ++refusals_;
    lock.unlock();
    log(KEEL_LOG_INFO, "refused an import by process {}: {}", channel.peer_pid(), error.what());
    send(channel, Reply{.admission = Result(error)});
    return {};
  }
  if (event_ && event_->completion().ended()) reply.event = {1, Result(event_->completion().error)};
  const int descriptor = memory.get();
  send(channel, reply, {&descriptor, memory ? 1U : 0U});
  ++imports_;
  return {block_ && !block_->outlives_owner() ? block_ : nullptr, reply.event.ended ? Ref<Event>() : event_};
}

void Offer::revoke() noexcept {
  std::shared_ptr<Block> block;  // These are let go outside the lock.
  Ref<Event> event;
  const std::lock_guard lock(mutex_);
  std::swap(block, block_);
  std::swap(event, event_);
}

Ref<Facts> Offer::facts() {
  Ref<Facts> facts = make<Facts>();
  const std::lock_guard lock(mutex_);
  facts->add_int("imports", imports_);
  facts->add_int("refusals", refusals_);
  facts->add_int("revoked", block_ || event_ ? 0 : 1);
  if (subject_ == Subject::tensor) {
    facts->add_int("read_only", tensor_.read_only);
    facts->add_int("exposed_bytes", tensor_.block_bytes);
  }
  return facts;
}

}  // namespace keel::share
