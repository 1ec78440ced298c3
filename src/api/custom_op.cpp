#include "api/facade.h"
#include "ops/custom.h"
#include "ops/registry.h"

using namespace keel;

keel_status keel_registration_create(const keel_custom_op* op, keel_registration** out_registration) noexcept {
  return guard([&] {
    keel_registration*& result = cleared(out_registration, "out_registration");
    const keel_custom_op& given = required(op, "op");
    const auto custom = explain([] { return "op"; }, [&] { return std::make_shared<CustomOperator>(given); });
    result = to_handle<keel_registration>(make<Registration>(custom));
    custom->take_over_user();
  });
}

keel_status keel_registration_retain(keel_registration* registration) noexcept {
  return retain_handle(registration, Kind::registration, "registration");
}

keel_status keel_registration_release(keel_registration* registration) noexcept {
  return release_handle(registration, Kind::registration, "registration");
}
