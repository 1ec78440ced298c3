!> Operators written in Fortran.
module keel_registration_m
  use, intrinsic :: iso_c_binding
  use keel_c
  use keel_array_m
  use keel_attr_m
  use keel_error_m
  use keel_handle_m
  use keel_schema_m
  use keel_text_m
  implicit none
  private
  public :: keel_registration, keel_kernel, keel_kernel_args, keel_operand

  type, extends(keel_handle) :: keel_registration
  contains
    procedure, nopass :: c_retain => c_keel_registration_retain, c_release => c_keel_registration_release
    procedure :: create
  end type

  !> A dense tensor, for c_f_pointer(x%data, array, x%shape(:rank)). Only run_tile gets the data.
  type, extends(keel_tensor_type) :: keel_operand
    type(c_ptr) :: data = c_null_ptr
  end type

  type :: keel_kernel_args
    !> All in the order of the registration.
    type(keel_operand), allocatable :: inputs(:), outputs(:)
    type(keel_entry), allocatable :: attrs(:)
    !> What plan sets: the tiles of each phase, and the memory that all of them, and each of them, need.
    integer(c_int64_t) :: tiles(KEEL_MAX_PHASES) = 0, scratch_bytes = 0, tile_scratch_bytes = 0
    !> What run_tile is given. Phases and tiles count from 1.
    integer(c_int64_t) :: phase = 0, tile = 0
    type(c_ptr) :: scratch = c_null_ptr, tile_scratch = c_null_ptr
    !> Set them to fail the call.
    integer :: stat = KEEL_OK
    character(:), allocatable :: errmsg
  end type

  !> Its procedures are called from many threads at once, and must not wait or call Keel.
  type, abstract :: keel_kernel
  contains
    !> Completes the outputs' types, where the ports do not say everything. An open extent is -1.
    procedure, nopass :: shape_rule => keep_shapes
    !> By default there is one tile.
    procedure, nopass :: plan => plan_one_tile
    procedure(run_one_tile), deferred :: run_tile
  end type

  abstract interface
    subroutine run_one_tile(self, args)
      import
      class(keel_kernel), intent(in) :: self
      type(keel_kernel_args), intent(inout) :: args
    end subroutine
  end interface

  type :: kernel_box
    class(keel_kernel), allocatable :: kernel
  end type

contains

  subroutine keep_shapes(args)
    type(keel_kernel_args), intent(inout) :: args
    args%stat = KEEL_OK
  end subroutine

  subroutine plan_one_tile(args)
    type(keel_kernel_args), intent(inout) :: args
    args%tiles(1) = 1
  end subroutine

  !> Registers a copy of the kernel under a name such as 'acme.swish'. attrs are its attributes, with their defaults.
  subroutine create(self, name, kernel, inputs, outputs, attrs, doc, stat, errmsg)
    class(keel_registration), intent(inout) :: self
    character(*), intent(in) :: name
    class(keel_kernel), intent(in) :: kernel
    type(keel_port), intent(in) :: inputs(:), outputs(:)
    type(keel_attrs), intent(in), optional :: attrs
    character(*), intent(in), optional :: doc
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_keel_port), target :: ports(size(inputs) + size(outputs) + 1)
    type(c_keel_attr_spec), allocatable, target :: specs(:)
    type(c_keel_schema), target :: schema
    type(c_keel_custom_op) :: definition
    type(kernel_box), pointer :: box
    type(c_memory) :: memory
    type(c_attrs) :: defaults
    type(c_ptr) :: made
    integer :: status, i

    do i = 1, size(inputs)
      ports(i) = c_port(inputs(i), memory)
    end do
    do i = 1, size(outputs)
      ports(size(inputs) + i) = c_port(outputs(i), memory)
    end do
    schema = c_keel_schema(size=c_sizeof(schema), inputs=c_loc(ports), input_count=size(inputs), &
                           outputs=c_loc(ports(size(inputs) + 1)), output_count=size(outputs))
    schema%name = memory%text(name)
    schema%doc = memory%text(doc)
    call defaults%add(attrs)
    allocate (specs(defaults%count + 1))
    if (defaults%count > 0) specs(:defaults%count)%value = defaults%list
    schema%attrs = c_loc(specs)
    schema%attr_count = defaults%count

    allocate (box)
    allocate (box%kernel, source=kernel)
    definition%size = c_sizeof(definition)
    definition%schema = c_loc(schema)
    definition%shape_rule = c_funloc(call_shape_rule)
    definition%plan = c_funloc(call_plan)
    definition%run_tile = c_funloc(call_run_tile)
    definition%user = c_loc(box)
    definition%release = c_funloc(free_kernel)
    status = c_keel_registration_create(definition, made)
    if (status /= KEEL_OK) deallocate (box)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  type(c_keel_port) function c_port(port, memory) result(raw)
    type(keel_port), intent(in) :: port
    type(c_memory), intent(inout) :: memory
    if (allocated(port%name)) raw%name = memory%text(port%name)
    if (allocated(port%shape)) raw%shape = memory%text(reversed_words(port%shape))
    if (allocated(port%type_of)) raw%type_of = memory%text(port%type_of)
    if (allocated(port%may_alias)) raw%may_alias = memory%text(port%may_alias)
    if (allocated(port%doc)) raw%doc = memory%text(port%doc)
    raw%dtypes = port%dtypes
    raw%flags = merge(KEEL_PORT_OPTIONAL, 0, port%optional) + merge(KEEL_PORT_IN_PLACE, 0, port%in_place) + &
                merge(KEEL_PORT_VARIADIC, 0, port%variadic)
  end function

  subroutine free_kernel(user) bind(c, name='')
    type(c_ptr), value :: user
    type(kernel_box), pointer :: box
    call c_f_pointer(user, box)
    deallocate (box)
  end subroutine

  integer(c_int32_t) function call_shape_rule(raw) result(status) bind(c, name='')
    type(c_keel_shape_args), intent(in) :: raw
    type(c_keel_tensor_type), pointer :: types(:)
    type(keel_kernel_args) :: args
    type(kernel_box), pointer :: box
    integer :: i
    call begin_args(raw%schema, raw%attrs, args)
    if (size(args%inputs) > 0) call c_f_pointer(raw%inputs, types, shape(args%inputs))
    do i = 1, size(args%inputs)
      args%inputs(i)%keel_tensor_type = from_c_type(types(i))
    end do
    if (size(args%outputs) > 0) call c_f_pointer(raw%outputs, types, shape(args%outputs))
    do i = 1, size(args%outputs)
      args%outputs(i)%keel_tensor_type = from_c_type(types(i))
    end do
    call c_f_pointer(raw%user, box)
    call box%kernel%shape_rule(args)
    do i = 1, size(args%outputs)
      types(i) = to_c_type(args%outputs(i)%keel_tensor_type)
    end do
    status = outcome(args, raw%report)
  end function

  integer(c_int32_t) function call_plan(raw, tiling) result(status) bind(c, name='')
    type(c_keel_kernel_args), intent(in) :: raw
    type(c_keel_tiling), intent(inout) :: tiling
    type(keel_kernel_args) :: args
    type(kernel_box), pointer :: box
    call unpack_args(raw, args)
    call c_f_pointer(raw%user, box)
    call box%kernel%plan(args)
    tiling%tiles = args%tiles
    tiling%scratch_bytes = args%scratch_bytes
    tiling%tile_scratch_bytes = args%tile_scratch_bytes
    status = outcome(args, raw%report)
  end function

  integer(c_int32_t) function call_run_tile(raw, phase, tile) result(status) bind(c, name='')
    type(c_keel_kernel_args), intent(in) :: raw
    integer(c_int64_t), value :: phase, tile
    type(keel_kernel_args) :: args
    type(kernel_box), pointer :: box
    call unpack_args(raw, args)
    args%phase = phase + 1
    args%tile = tile + 1
    call c_f_pointer(raw%user, box)
    call box%kernel%run_tile(args)
    status = outcome(args, raw%report)
  end function

  subroutine begin_args(schema_address, attrs_address, args)
    type(c_ptr), intent(in) :: schema_address, attrs_address
    type(keel_kernel_args), intent(inout) :: args
    type(c_keel_schema), pointer :: schema
    type(c_keel_attr), pointer :: attrs(:)
    integer :: i
    call c_f_pointer(schema_address, schema)
    allocate (args%inputs(schema%input_count), args%outputs(schema%output_count), args%attrs(schema%attr_count))
    if (size(args%attrs) > 0) call c_f_pointer(attrs_address, attrs, shape(args%attrs))
    do i = 1, size(args%attrs)
      call unpack_attr(attrs(i), args%attrs(i))
    end do
  end subroutine

  subroutine unpack_args(raw, args)
    type(c_keel_kernel_args), intent(in) :: raw
    type(keel_kernel_args), intent(inout) :: args
    call begin_args(raw%schema, raw%attrs, args)
    call unpack_operands(raw%inputs, args%inputs)
    call unpack_operands(raw%outputs, args%outputs)
    args%scratch_bytes = raw%scratch_bytes
    args%tile_scratch_bytes = raw%tile_scratch_bytes
    args%scratch = raw%scratch
    args%tile_scratch = raw%tile_scratch
  end subroutine

  subroutine unpack_operands(first, operands)
    type(c_ptr), intent(in) :: first
    type(keel_operand), intent(inout) :: operands(:)
    type(c_keel_operand), pointer :: raw(:)
    integer :: i
    if (size(operands) > 0) call c_f_pointer(first, raw, shape(operands))
    do i = 1, size(operands)
      operands(i)%keel_tensor_type = from_c_type(raw(i)%layout%type)
      operands(i)%data = raw(i)%data
    end do
  end subroutine

  integer function outcome(args, report_address)
    type(keel_kernel_args), intent(in) :: args
    type(c_funptr), intent(in) :: report_address
    procedure(c_keel_report_fn), pointer :: report
    type(c_memory) :: memory
    outcome = args%stat
    if (args%stat == KEEL_OK .or. .not. allocated(args%errmsg)) return
    call c_f_procpointer(report_address, report)
    outcome = report(args%stat, memory%text(args%errmsg))
  end function
end module
