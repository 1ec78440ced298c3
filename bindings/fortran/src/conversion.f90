!> Runs an operator on tensors. Those of real64 go through f32, if their port takes only that.
module keel_conversion_m
  use, intrinsic :: iso_c_binding
  use keel_c
  use keel_attr_m
  use keel_error_m
  use keel_event_m
  use keel_queue_m
  use keel_tensor_m
  use keel_text_m
  implicit none
  private
  public :: port_of, narrows, elementwise_refuses_f64, run_converting

  !> A tensor of f64, and the one that stands in for it.
  type :: staging
    type(c_ptr) :: wide = c_null_ptr, narrow = c_null_ptr
    logical :: is_read = .false., is_written = .false.
  end type

contains

  !> The port of the i-th in a list of inputs and then outputs. Past the last, which may be variadic, it is that one.
  type(c_keel_port) function port_of(op, i, input_count) result(port)
    type(c_ptr), intent(in) :: op
    integer, intent(in) :: i, input_count
    type(c_keel_schema), pointer :: schema
    type(c_keel_port), pointer :: ports(:)
    type(c_ptr) :: address
    integer :: count
    port = c_keel_port()
    if (c_keel_op_schema(op, address) /= KEEL_OK) return
    call c_f_pointer(address, schema)
    count = int(merge(schema%input_count, schema%output_count, i <= input_count))
    if (count == 0) return
    call c_f_pointer(merge(schema%inputs, schema%outputs, i <= input_count), ports, [count])
    port = ports(min(merge(i, i - input_count, i <= input_count), count))
  end function

  !> Whether the port takes f32 and not f64.
  pure logical function narrows(port, refuses_f64)
    type(c_keel_port), intent(in) :: port
    logical, intent(in) :: refuses_f64
    narrows = btest(port%dtypes, KEEL_F32) .and. (refuses_f64 .or. .not. btest(port%dtypes, KEEL_F64))
  end function

  !> The ports of elementwise list f64, which only cast and where take. Keel has accepted the attributes.
  logical function elementwise_refuses_f64(name, attrs) result(refuses)
    character(*), intent(in) :: name
    type(c_attrs), intent(in) :: attrs
    integer(c_size_t) :: i
    refuses = .false.
    if (name /= 'elementwise') return
    do i = 1, attrs%count
      if (text_at(attrs%list(i)%name) /= 'op') cycle
      refuses = all(text_at(attrs%list(i)%text) /= ['cast ', 'where'])
    end do
  end function

  !> The first input_count of the tensors are the inputs. With only_reserve, nothing runs.
  subroutine run_converting(op, refuses_f64, tensors, input_count, only_reserve, queue, event, stat, errmsg)
    type(c_ptr), intent(in) :: op
    type(c_ptr), intent(inout) :: tensors(:)
    integer, intent(in) :: input_count
    logical, intent(in) :: refuses_f64, only_reserve
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(staging) :: staged(size(tensors))
    type(submission) :: command
    integer(c_size_t) :: inputs, outputs
    integer :: status, i
    if (.not. command%begun(queue, event, stat, errmsg)) return
    if (refused(present(event) .and. .not. present(queue), 'event: only a run in a queue has one', stat, errmsg)) return
    inputs = input_count
    outputs = size(tensors) - input_count

    status = KEEL_OK
    do i = 1, size(tensors)
      if (status == KEEL_OK) status = stage(op, refuses_f64, i, input_count, tensors(i), staged(i))
      if (status /= KEEL_OK .or. only_reserve .or. .not. staged(i)%is_read) cycle
      status = cast(staged(i)%wide, staged(i)%narrow, 'f32', command%queue)
    end do
    if (status == KEEL_OK .and. only_reserve) then
      status = c_keel_op_reserve(op, tensors, inputs, tensors(inputs + 1:), outputs, command%queue)
    else if (status == KEEL_OK .and. .not. any(staged%is_written)) then
      status = c_keel_op_run(op, tensors, inputs, tensors(inputs + 1:), outputs, command%queue, command%event)
    else if (status == KEEL_OK) then
      status = c_keel_op_run(op, tensors, inputs, tensors(inputs + 1:), outputs, command%queue)
      do i = input_count + 1, size(tensors)
        if (status == KEEL_OK .and. staged(i)%is_written) then
          status = cast(staged(i)%narrow, staged(i)%wide, 'f64', command%queue)
        end if
      end do
      if (status == KEEL_OK .and. present(event)) status = c_keel_queue_record(command%queue, command%event)
    end if
    call command%finish(status, event, stat, errmsg)
    do i = 1, size(staged)
      call check(c_keel_tensor_release(staged(i)%narrow))
    end do
  end subroutine

  !> If the tensor must be converted, puts one of f32 in its place.
  integer function stage(op, refuses_f64, i, input_count, tensor, staged) result(status)
    type(c_ptr), intent(in) :: op
    logical, intent(in) :: refuses_f64
    integer, intent(in) :: i, input_count
    type(c_ptr), intent(inout) :: tensor
    type(staging), intent(inout) :: staged
    type(c_keel_tensor_type) :: held
    type(c_keel_port) :: port
    type(c_ptr) :: device
    status = KEEL_OK
    held = c_type_of(tensor)
    if (held%dtype /= KEEL_F64) return
    port = port_of(op, i, input_count)
    if (.not. narrows(port, refuses_f64)) return
    status = c_keel_tensor_device(tensor, device)
    if (status /= KEEL_OK) return
    status = c_keel_tensor_create(device, KEEL_F32, held%shape, int(held%rank, c_size_t), option_count=0_c_size_t, &
                                  out_tensor=staged%narrow)
    call check(c_keel_device_release(device))
    staged%wide = tensor
    staged%is_read = i <= input_count .or. iand(int(port%flags), KEEL_PORT_IN_PLACE) /= 0
    staged%is_written = i > input_count
    tensor = staged%narrow
  end function

  integer function cast(from, to, dtype, queue) result(status)
    type(c_ptr), intent(in) :: from, to, queue
    character(*), intent(in) :: dtype
    type(c_attrs) :: attrs
    type(c_ptr) :: device, op
    status = c_keel_tensor_device(to, device)
    if (status /= KEEL_OK) return
    call attrs%add(keel_attr('op', 'cast')//keel_attr('dtype', dtype))
    status = c_keel_op_create(device, c_text('elementwise'), attrs%list, attrs%count, op)
    if (status == KEEL_OK) status = c_keel_op_run(op, [from], 1_c_size_t, [to], 1_c_size_t, queue)
    call check(c_keel_op_release(op))
    call check(c_keel_device_release(device))
  end function
end module
