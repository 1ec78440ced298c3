#include "comm/queued.h"

#include "sched/transfer.h"

namespace keel::comm {
namespace {

// Copies between the pieces that are off the host and their stand-ins on it, as one command.
class Staging final : public Command {
 public:
  Staging() noexcept : Command(Role::work) {}

  // Points `piece` at a stand-in.
  void add(Context& context, Piece& piece, int64_t position, bool upload) {
    const Tensor& whole = *piece.tensor;
    const Layout layout = piece.strided ? whole.layout() : dense_layout(make_type(KEEL_U8, {&piece.bytes, 1}));
    const Ref<Tensor> part = whole.view({layout, piece.offset});
    const Ref<Tensor> stand_in = Tensor::allocate(context.host(), part->type());
    copies_.emplace_back(position, upload ? make_transfer(*part, *stand_in) : make_transfer(*stand_in, *part));
    piece = {.tensor = stand_in.get(), .bytes = piece.bytes};
  }

  // For a piece that the transport fills by itself, unless the message is so small that it came into host memory.
  void add_carried(const Piece& piece, int64_t position) {
    carried_.emplace_back(position,
                          piece.tensor->view({dense_layout(make_type(KEEL_U8, {&piece.bytes, 1})), piece.offset}));
  }

  int32_t launch(Processor& processor, keel_launch_args& args) override {
    for (const auto& [position, copy] : copies_) {
      if (received && position >= received->bytes) break;
      for (*args.cursor = 0; copy->launch(processor, args) != KEEL_LAUNCH_DONE;) continue;
    }
    for (const auto& [position, part] : carried_) {
      if (!received || !received->pieces.aside() || position >= received->bytes) break;
      const int64_t bytes = std::min(received->bytes - position, dense_bytes(part->type()));
      const Layout layout = dense_layout(make_type(KEEL_U8, {&bytes, 1}));
      const keel_buffer target = part->buffer();
      processor.driver().check(processor.table().upload(processor.native(), args.stream, &target, &layout,
                                                        received->pieces.aside() + position));
    }
    return KEEL_LAUNCH_DONE;
  }
  void let_go() noexcept override {
    copies_.clear();
    carried_.clear();
    received = {};
  }

  Ref<Request> received;

 private:
  std::vector<std::pair<int64_t, Ref<Command>>> copies_;
  std::vector<std::pair<int64_t, Ref<Tensor>>> carried_;
};

class LinkErrand final : public Errand {
 public:
  LinkErrand(const Order& order, Ref<Request> request, Ref<Command> download)
      : order_(order),
        link_(make<LinkHandle>(*order.link)),
        message_(order.message ? Ref(*order.message) : Ref<Message>()),
        request_(std::move(request)),
        download_(std::move(download)) {}

  Ref<Event> begin() override {
    if (download_ && download_->error) throw Error(*download_->error);
    order_.start(*request_);
    begun_ = true;
    return request_;
  }

  void let_go() noexcept override {
    if (!begun_) request_->pieces.let_go();
    link_ = {};
    message_ = {};
    const std::lock_guard lock(mutex_);
    if (upload_ && error) upload_->cancel();
    upload_ = {};
    has_let_go_ = true;
  }

  // The command behind this one, which ends as this one does if that is by cancellation.
  void precede(Event& upload) noexcept {
    const std::lock_guard lock(mutex_);
    if (!has_let_go_) upload_ = Ref(upload);
  }

 private:
  Order order_;
  Ref<LinkHandle> link_;
  Ref<Message> message_;
  Ref<Request> request_;
  Ref<Command> download_;
  bool begun_ = false;
  std::mutex mutex_;
  Ref<Event> upload_;
  bool has_let_go_ = false;
};

// It ends with the last command. Cancelling goes to the request, so that a message is never taken and then dropped.
class QueuedEvent final : public RequestEvent {
 public:
  explicit QueuedEvent(Ref<Request> request) noexcept : RequestEvent(request->role), request_(std::move(request)) {}

  [[nodiscard]] std::optional<Envelope> envelope() const noexcept override { return request_->envelope(); }
  [[nodiscard]] Completion& completion() const noexcept override { return last->completion(); }
  [[nodiscard]] bool await(Deadline deadline) override { return last->await(deadline); }
  void cancel() noexcept override { errand->cancel(); }
  void lend(Loan& loan, const Urgency& urgency) noexcept override { last->lend(loan, urgency); }
  void recall(Loan& loan) noexcept override { last->recall(loan); }

  Ref<Event> errand;
  Ref<Event> last;

 private:
  Ref<Request> request_;
};

Ref<Staging> stage(Context& context, const Link& link, std::span<Piece> pieces, bool upload) {
  Ref<Staging> staging;
  int64_t position = 0;
  for (Piece& piece : pieces) {
    if (piece.bytes > 0 && piece.on_device()) {
      if (!staging) staging = make<Staging>();
      link.carries(piece) ? staging->add_carried(piece, position) : staging->add(context, piece, position, upload);
    }
    position += piece.bytes;
  }
  return staging;
}

// A refused call must not go on writing its pieces, and a message that has started to move cannot be stopped. So this
// waits for an errand that has begun, which is one that has its engine.
bool withdrawn(const Errand& errand, Event& event) {
  event.cancel();
  return !errand.engine || !event.await(Deadline::never()) || event.completion().error.has_value();
}

}  // namespace

Ref<Event> submit_order(const QueueHandle& queue, const Order& order, std::span<Piece> pieces) {
  const bool sends = order.role == Request::Role::send;
  const Ref<Staging> staging = stage(queue.context(), *order.link, pieces, !sends);
  const Ref<Request> request = order.prepare(pieces);
  const Ref<LinkErrand> errand = make<LinkErrand>(order, request, sends ? staging : Ref<Staging>());
  Ref<QueuedEvent> event = make<QueuedEvent>(request);
  if (staging && sends) queue.submit(staging, false);
  // Only a fence shows that the owner of an adopted stream has finished with what the transport is about to write.
  if (!sends && request->pieces.on_device() && queue.queue().options.adopted_stream)
    queue.submit(make<Staging>(), false);
  event->last = event->errand = queue.submit(errand, true);
  if (staging && !sends) {
    staging->received = request;
    try {
      event->last = queue.submit(staging, true);
    } catch (...) {
      if (withdrawn(*errand, *event->errand)) throw;
      event->last = queue.submit(staging, true);  // The message has come, and its command's end has made room.
    }
    errand->precede(*event->last);
  }
  return event;
}

}  // namespace keel::comm
