#include "share/import.h"

#include "share/block.h"
#include "share/exchange.h"
#include "share/protocol.h"
#include "share/token.h"

namespace keel::share {
namespace {

using shmem::Channel;

struct Answer {
  std::unique_ptr<Channel> channel;
  Reply reply;
  shmem::Fd descriptor;
};

[[noreturn]] void fail_late() { fail(KEEL_TIMEOUT, "its exporter had not answered when the wait ended"); }

std::unique_ptr<Channel> connect(uint64_t address, Deadline deadline) try {
  for (;;) {
    if (auto channel = Channel::connect(socket_name(address))) return channel;
    if (deadline.passed()) fail_late();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
} catch (const Error& error) {
  if (error.status() != KEEL_NOT_FOUND) throw;
  fail(KEEL_NOT_FOUND, "its exporter has released the share or ended, or is on another machine or network namespace");
}

Answer ask(std::string_view text, Request request, Deadline deadline) {
  return explain([] { return "token"; },
                 [&] {
                   const Token token = Token::parse(text);
                   Answer answer{connect(token.address, deadline)};
                   request.secret = token.secret;
                   send(*answer.channel, request);
                   std::optional<Channel::Packet> packet;
                   while (!(packet = receive(*answer.channel, answer.reply))) {
                     if (!answer.channel->wait(deadline)) fail_late();
                   }
                   if (const std::optional<Error> refusal = answer.reply.admission.error()) throw Error(*refusal);
                   if (!packet->descriptors.empty()) answer.descriptor = std::move(packet->descriptors[0]);
                   return answer;
                 });
}

void check_grant(const TensorGrant& grant) try {
  check_type(grant.layout.type);
  const Extent reach = extent(grant.layout);
  if (grant.block_bytes < 0 || grant.block_bytes > KEEL_MAX_TENSOR_BYTES || grant.offset < 0 ||
      grant.offset > grant.block_bytes || grant.offset + reach.low < 0 ||
      grant.offset + reach.high > grant.block_bytes) {
    refuse("it reaches outside its memory");
  }
} catch (const Error& error) {
  fail(KEEL_PROTOCOL_ERROR, "token: its exporter described an impossible tensor: {}", error.what());
}

// The end of an imported event. The first result stands.
class Outcome {
 public:
  Completion completion;

  void settle(std::optional<Error> error) noexcept {
    {
      const std::lock_guard lock(mutex_);
      if (completion.ended()) return;
      completion.error = std::move(error);
      completion.mark_ended();
    }
    settled_.notify_all();
    completion.tell_watchers();
  }

  bool await(Deadline deadline) {
    std::unique_lock lock(mutex_);
    while (!completion.ended() && !deadline.passed()) deadline.sleep(settled_, lock);
    return completion.ended();
  }

 private:
  std::mutex mutex_;
  std::condition_variable settled_;
};

std::optional<Error> error_of(const Result& result, const Channel& channel) {
  const std::optional<Error> error = result.error();
  if (!error) return std::nullopt;
  return Error(error->status(), format("in process {}: {}", channel.peer_pid(), error->what()));
}

class Subscription final : public Party {
 public:
  Subscription(std::unique_ptr<Channel> channel, std::shared_ptr<Outcome> outcome) noexcept
      : channel_(std::move(channel)), outcome_(std::move(outcome)) {}

  [[nodiscard]] int descriptor() const noexcept override { return channel_->descriptor(); }

  bool attend() override {
    try {
      Result result;
      if (!explain([] { return "the shared event had not ended"; }, [&] { return receive(*channel_, result); })) {
        return true;
      }
      outcome_->settle(error_of(result, *channel_));
    } catch (...) {
      outcome_->settle(current_error());
    }
    return false;
  }

 private:
  std::unique_ptr<Channel> channel_;
  std::shared_ptr<Outcome> outcome_;
};

class ImportedEvent final : public Event {
 public:
  explicit ImportedEvent(Answer answer) {
    if (answer.reply.event.ended) {
      outcome_->settle(error_of(answer.reply.event.result, *answer.channel));
      return;
    }
    const auto subscription = std::make_shared<Subscription>(std::move(answer.channel), outcome_);
    subscription_ = subscription;
    enlist(subscription);
  }
  ~ImportedEvent() override {
    if (const std::shared_ptr<Party> subscription = subscription_.lock()) dismiss(*subscription);
  }

  [[nodiscard]] Completion& completion() const noexcept override { return outcome_->completion; }
  [[nodiscard]] bool await(Deadline deadline) override { return outcome_->await(deadline); }
  void cancel() noexcept override { outcome_->settle(cancelled_); }

 private:
  Error cancelled_{KEEL_CANCELLED, "the imported event was cancelled"};
  std::shared_ptr<Outcome> outcome_ = std::make_shared<Outcome>();
  std::weak_ptr<Party> subscription_;
};

}  // namespace

Ref<Tensor> import_tensor(Device& device, std::string_view token, Deadline deadline) {
  device.check_open();
  Processor& processor = device.processor();
  Request request{.subject = Subject::tensor, .driver = decltype(Request::driver)(processor.driver().name())};
  if (const auto identify = sharing_table(processor).identify) {
    processor.driver().check(identify(processor.native(), &request.importer));
  }
  Answer answer = ask(token, request, deadline);
  TensorGrant& grant = answer.reply.tensor;
  check_grant(grant);
  grant.key.descriptor = answer.descriptor.get();
  const bool read_only = grant.read_only != 0;
  auto block =
      Block::open(processor, {grant.block_id, grant.block_bytes}, read_only, grant.key, std::move(answer.channel));
  return make<Tensor>(device, Block::as_storage(std::move(block)), grant.layout, grant.offset, read_only);
}

Ref<Event> import_event(std::string_view token, Deadline deadline) {
  return make<ImportedEvent>(ask(token, {.subject = Subject::event}, deadline));
}

}  // namespace keel::share
