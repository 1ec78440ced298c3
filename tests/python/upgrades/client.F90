! client.c in Fortran, on the raw layer.
program client
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: output_unit
  use keel_constants
  use keel_c
  implicit none

  integer(c_size_t), parameter :: zero = 0, one = 1
  real(c_float), target :: numbers(6) = [1, 2, 3, 4, 5, 6]
  integer(c_int64_t), target :: sizes(1) = 3, strides(1) = 2
  character(7, c_char), target :: texts(3) = [character(7) :: 'op'//c_null_char, 'add'//c_null_char, &
                                              'scalar'//c_null_char]
  character(64) :: name
  type(c_keel_tensor_desc) :: odd
  type(c_keel_attr) :: attrs(2)
  type(c_ptr) :: host, device, wrapped, x, queue, add

  odd = c_keel_tensor_desc(size=c_sizeof(odd), dtype=KEEL_F32, rank=1, shape=c_loc(sizes), strides=c_loc(strides), &
                           memory=c_loc(numbers))
  attrs(1) = c_keel_attr(name=c_loc(texts(1)), kind=KEEL_ATTR_TEXT, text=c_loc(texts(2)))
  attrs(2) = c_keel_attr(name=c_loc(texts(3)), kind=KEEL_ATTR_REAL, real=0.5_c_double)
  call get_command_argument(1, name)

  print '(a, i0)', 'version ', c_keel_version()
  flush (output_unit)
  call check(c_keel_device_open('host'//c_null_char, option_count=zero, out_device=host))
  call check(c_keel_device_open(trim(name)//c_null_char, option_count=zero, out_device=device))
  call check(c_keel_tensor_wrap(host, odd, c_null_funptr, c_null_ptr, wrapped))
  call check(c_keel_tensor_create(device, KEEL_F32, sizes, one, option_count=zero, out_tensor=x))
  call check(c_keel_op_create(device, 'elementwise'//c_null_char, attrs, 2*one, add))
  call check(c_keel_queue_create(device, option_count=zero, out_queue=queue))
  call check(c_keel_tensor_copy(x, wrapped, queue))
  call check(c_keel_op_run(add, [x], one, [x], one, queue))
  call check(c_keel_tensor_copy(wrapped, x, queue))
  call check(c_keel_queue_synchronize(queue, int(KEEL_FOREVER, c_int64_t)))
  if (c_keel_op_create(device, 'absent'//c_null_char, attr_count=zero, out_op=add) /= KEEL_NOT_FOUND) error stop
  print '(f0.1)', numbers
#ifdef NEXT
  block
    real(c_double) :: celsius
    call check(c_keel_device_temperature(device, celsius))
    print '(f0.1)', celsius
  end block
#endif
  call check(c_keel_device_close(device, int(KEEL_FOREVER, c_int64_t)))

contains

  subroutine check(status)
    integer(c_int32_t), intent(in) :: status
    if (status /= KEEL_OK) error stop status
  end subroutine

end program
