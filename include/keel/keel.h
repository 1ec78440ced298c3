/** @file Keel's whole interface for applications. Drivers include <keel/driver.h> instead. */
#ifndef KEEL_KEEL_H
#define KEEL_KEEL_H

#include <keel/attr.h>
#include <keel/base.h>
#include <keel/custom_op.h>
#include <keel/device.h>
#include <keel/domain.h>
#include <keel/event.h>
#include <keel/facts.h>
#include <keel/graph.h>
#include <keel/graph_file.h>
#include <keel/group.h>
#include <keel/heap.h>
#include <keel/link.h>
#include <keel/op.h>
#include <keel/profile.h>
#include <keel/queue.h>
#include <keel/schema.h>
#include <keel/share.h>
#include <keel/subscription.h>
#include <keel/tensor.h>

#endif
