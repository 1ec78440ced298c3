!> Times a small network from Fortran, and the same arithmetic written in Fortran. Prints microseconds a call as JSON.
program fortran_bench
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use keel
  implicit none

  integer, parameter :: features = 16, hidden = 32, results = 8, many = 256, batches = 31
  real :: w1(features, hidden), w2(hidden, hidden), w3(hidden, results), b1(hidden), b2(hidden), b3(results)
  real :: x(features, many), y(results, many), expected(results)
  real(real64) :: wide_x(features, many), wide_y(results, many), across_x(many, features), across_y(many, results)
  character(*), parameter :: cases(*) = [character(8) :: 'real32', 'real64', 'across', 'many', 'fortran']
  real(real64) :: times(batches, size(cases))
  type(keel_device) :: host
  type(keel_op) :: net
  integer :: batch, which

  call host%open(threads=1)
  call random_init(repeatable=.true., image_distinct=.false.)
  call build()
  call random_number(x)
  wide_x = x
  across_x = transpose(x)
  call net%apply(x(:, 1:1), y(:, 1:1))
  call in_fortran(x(:, 1), expected)
  if (any(abs(y(:, 1) - expected) > 1e-4)) error stop 'the two networks differ'

  do batch = 1, batches
    do which = 1, size(cases)
      times(batch, which) = microseconds(cases(which))
    end do
  end do
  print '(*(3a, es12.5))', (merge('{"', ',"', which == 1), trim(cases(which)), '":', median(times(:, which)), &
                            which=1, size(cases))
  print '("}")'

contains

  subroutine build()
    type(keel_graph) :: graph
    integer :: value
    call graph%create()
    call graph%input('x', KEEL_F32, '16 columns', value)
    call add_layer(graph, value, w1, b1, .true.)
    call add_layer(graph, value, w2, b2, .true.)
    call add_layer(graph, value, w3, b3, .false.)
    call graph%output('y', value)
    call graph%compile(host, net)
  end subroutine

  subroutine add_layer(graph, value, weight, bias, activated)
    type(keel_graph), intent(in) :: graph
    integer, intent(inout) :: value
    real, intent(out) :: weight(:, :), bias(:)
    logical, intent(in) :: activated
    type(keel_tensor) :: t
    integer :: inputs(3)
    call random_number(weight)
    call random_number(bias)
    weight = weight - 0.5
    inputs(1) = value
    call t%create(host, KEEL_F32, shape(weight))
    call t%write(weight)
    call graph%constant('weight', t, inputs(2))
    call t%create(host, KEEL_F32, shape(bias))
    call t%write(bias)
    call graph%constant('bias', t, inputs(3))
    call graph%node('linear', inputs, value)
    inputs(1) = value
    if (activated) call graph%node('activation', inputs(:1), value, keel_attr('kind', 'relu'))
  end subroutine

  subroutine in_fortran(input, output)
    real, intent(in) :: input(features)
    real, intent(out) :: output(results)
    real :: first(hidden), second(hidden)
    first = max(matmul(input, w1) + b1, 0.0)
    second = max(matmul(first, w2) + b2, 0.0)
    output = matmul(second, w3) + b3
  end subroutine

  !> For one column.
  real(real64) function microseconds(case)
    character(*), intent(in) :: case
    integer, parameter :: sweeps = 8
    integer(int64) :: start, finish, rate
    integer :: sweep, i
    call system_clock(start, rate)
    do sweep = 1, sweeps
      select case (case)
      case ('real32')
        do i = 1, many
          call net%apply(x(:, i:i), y(:, i:i))
        end do
      case ('real64')
        do i = 1, many
          call net%apply(wide_x(:, i:i), wide_y(:, i:i))
        end do
      case ('across')
        do i = 1, many
          call net%apply(across_x(i:i, :), across_y(i:i, :), c_order=.true.)
        end do
      case ('many')
        call net%apply(x, y)
      case ('fortran')
        do i = 1, many
          call in_fortran(x(:, i), y(:, i))
        end do
      end select
    end do
    call system_clock(finish)
    microseconds = 1d6 * real(finish - start, real64) / real(rate, real64) / (sweeps * many)
  end function

  real(real64) function median(values)
    real(real64), intent(in) :: values(:)
    integer :: i
    median = minval(values, mask=[(2 * count(values <= values(i)) > size(values), i=1, size(values))])
  end function
end program
