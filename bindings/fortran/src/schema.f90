!> Schemas: what an operator or a graph takes and gives.
module keel_schema_m
  use, intrinsic :: iso_c_binding
  use keel_c
  use keel_attr_m
  use keel_error_m
  use keel_text_m
  implicit none
  private
  public :: keel_schema, keel_port, keel_attr_spec, keel_schema_list, unpack_schema

  type :: keel_port
    character(:), allocatable :: name
    !> In Fortran's order, such as 'features columns'.
    character(:), allocatable :: shape
    !> Bit KEEL_F32 is set if it takes that type, and so on.
    integer(c_int64_t) :: dtypes = 0
    character(:), allocatable :: type_of, may_alias, doc
    logical :: optional = .false., in_place = .false., variadic = .false.
  end type

  interface keel_port
    module procedure new_port
  end interface

  type :: keel_attr_spec
    !> Its name, kind and default.
    type(keel_entry) :: value
    character(:), allocatable :: choices, doc
    real(c_double) :: minimum = 0, maximum = 0
    logical :: required = .false.
  end type

  type :: keel_schema
    character(:), allocatable :: name, doc
    integer :: since = 0
    !> It is a collective, or a graph that has one, so it requires a group.
    logical :: collective = .false.
    type(keel_port), allocatable :: inputs(:), outputs(:)
    type(keel_attr_spec), allocatable :: attrs(:)
  contains
    procedure :: find
  end type

contains

  !> For an operator of your own. It takes the types listed, or that of the port type_of.
  type(keel_port) function new_port(name, shape, dtypes, type_of, may_alias, doc, optional, in_place, variadic) &
    result(port)
    character(*), intent(in) :: name, shape
    integer, intent(in) :: dtypes(:)
    character(*), intent(in), optional :: type_of, may_alias, doc
    logical, intent(in), optional :: optional, in_place, variadic
    port%name = trim(name)
    port%shape = trim(shape)
    port%dtypes = iany(ibset(0_c_int64_t, modulo(dtypes, 64)))
    if (present(type_of)) port%type_of = trim(type_of)
    if (present(may_alias)) port%may_alias = trim(may_alias)
    if (present(doc)) port%doc = trim(doc)
    if (present(optional)) port%optional = optional
    if (present(in_place)) port%in_place = in_place
    if (present(variadic)) port%variadic = variadic
  end function

  subroutine find(self, name, stat, errmsg)
    class(keel_schema), intent(inout) :: self
    character(*), intent(in) :: name
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: found
    if (succeeded(c_keel_schema_find(c_text(name), found), stat, errmsg)) call unpack_schema(found, self)
  end subroutine

  subroutine keel_schema_list(schemas, stat, errmsg)
    type(keel_schema), allocatable, intent(out) :: schemas(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr), pointer :: addresses(:)
    type(c_ptr) :: first
    integer(c_size_t) :: count, i
    if (.not. succeeded(c_keel_schema_list(first, count), stat, errmsg)) return
    call c_f_pointer(first, addresses, [count])
    allocate (schemas(count))
    do i = 1, count
      call unpack_schema(addresses(i), schemas(i))
    end do
  end subroutine

  subroutine unpack_schema(address, schema)
    type(c_ptr), intent(in) :: address
    type(keel_schema), intent(out) :: schema
    type(c_keel_schema), pointer :: raw
    type(c_keel_attr_spec), pointer :: specs(:)
    integer :: i
    call c_f_pointer(address, raw)
    schema%name = text_at(raw%name)
    schema%doc = text_at(raw%doc)
    schema%since = int(raw%since)
    schema%collective = iand(int(raw%flags), KEEL_SCHEMA_COLLECTIVE) /= 0
    call unpack_ports(raw%inputs, raw%input_count, schema%inputs)
    call unpack_ports(raw%outputs, raw%output_count, schema%outputs)
    allocate (schema%attrs(raw%attr_count))
    if (raw%attr_count > 0) call c_f_pointer(raw%attrs, specs, [raw%attr_count])
    do i = 1, size(schema%attrs)
      call unpack_attr(specs(i)%value, schema%attrs(i)%value)
      schema%attrs(i)%choices = text_at(specs(i)%choices)
      schema%attrs(i)%doc = text_at(specs(i)%doc)
      schema%attrs(i)%minimum = specs(i)%minimum
      schema%attrs(i)%maximum = specs(i)%maximum
      schema%attrs(i)%required = iand(int(specs(i)%flags), KEEL_ATTR_SPEC_REQUIRED) /= 0
    end do
  end subroutine

  subroutine unpack_ports(first, count, ports)
    type(c_ptr), intent(in) :: first
    integer(c_size_t), intent(in) :: count
    type(keel_port), allocatable, intent(out) :: ports(:)
    type(c_keel_port), pointer :: raw(:)
    integer :: i
    allocate (ports(count))
    if (count > 0) call c_f_pointer(first, raw, [count])
    do i = 1, size(ports)
      ports(i)%name = text_at(raw(i)%name)
      ports(i)%shape = trim(reversed_words(text_at(raw(i)%shape)))
      ports(i)%dtypes = raw(i)%dtypes
      ports(i)%type_of = text_at(raw(i)%type_of)
      ports(i)%may_alias = text_at(raw(i)%may_alias)
      ports(i)%doc = text_at(raw(i)%doc)
      ports(i)%optional = iand(int(raw(i)%flags), KEEL_PORT_OPTIONAL) /= 0
      ports(i)%in_place = iand(int(raw(i)%flags), KEEL_PORT_IN_PLACE) /= 0
      ports(i)%variadic = iand(int(raw(i)%flags), KEEL_PORT_VARIADIC) /= 0
    end do
  end subroutine
end module
