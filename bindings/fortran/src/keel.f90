!> Keel for Fortran. docs/fortran.md is the manual, and the C headers say what each call does.
module keel
  use keel_constants
  use keel_array_m, only: keel_absent, keel_array, keel_axis, keel_tensor_type
  use keel_attr_m, only: keel_attr, keel_attrs, keel_entry
  use keel_device_m, only: keel_device, keel_domain_facts, keel_domain_steer, keel_driver_list
  use keel_event_m
  use keel_facts_m
  use keel_graph_m
  use keel_group_m
  use keel_handle_m, only: keel_handle
  use keel_heap_m
  use keel_link_m
  use keel_op_m, only: keel_op
  use keel_operators_m
  use keel_profile_m
  use keel_queue_m, only: keel_queue, keel_set_last_error, keel_task
  use keel_registration_m
  use keel_schema_m, only: keel_attr_spec, keel_port, keel_schema, keel_schema_list
  use keel_share_m
  use keel_subscription_m
  use keel_tensor_m, only: keel_tensor
  use keel_text_m, only: keel_dtype_name, keel_dtype_size, keel_library_version, keel_status_name, keel_version_string
  implicit none
end module
