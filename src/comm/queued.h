// Sends and receives in a queue's order, with the copies that tensors off the host need on the way.
#pragma once

#include "comm/link.h"
#include "sched/context.h"

namespace keel::comm {

// A send or a receive as the user asked for it.
struct Order {
  // Makes the request. The link carries the pieces.
  [[nodiscard]] Ref<Request> prepare(std::span<const Piece> pieces) const {
    Ref<Request> request = make<Request>(role, *link, pieces);
    request->tag = tag;
    request->tag_mask = tag_mask;
    return request;
  }
  void start(Request& request) const {
    if (role == Request::Role::send) return link->send(request);
    message ? link->receive(*message, request) : link->post(request);
  }

  Request::Role role;
  Link* link;
  Message* message = nullptr;  // The one to receive, if it has been probed.
  uint64_t tag = 0;
  uint64_t tag_mask = 0;
};

// Each tensor is on the host or on the queue's processor. `pieces` is changed.
Ref<Event> submit_order(const QueueHandle& queue, const Order& order, std::span<Piece> pieces);

}  // namespace keel::comm
