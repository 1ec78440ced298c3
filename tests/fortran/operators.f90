!> The generated subroutines, against Fortran's intrinsics, and an operator written in Fortran.
module test_operators
  use checks
  implicit none
  private
  public :: run_operator_tests

  !> y(:, j) = offset + factor * j * x(:, j), with a tile for each column; and the first row of x.
  type, extends(keel_kernel) :: ramp
    real :: offset
  contains
    procedure, nopass :: shape_rule, plan
    procedure :: run_tile
  end type

contains

  subroutine run_operator_tests()
    call test('dim means what it does to an intrinsic', dims)
    call test('lists of dims and extents are in Fortran''s order', lists)
    call test('ports may be optional, variadic or updated in place', ports)
    call test('a refused operator makes no outputs', refusals)
    call test('collectives take a group', collectives)
    call test('an operator can be written in Fortran', custom)
  end subroutine

  subroutine dims()
    real :: a(4, 3, 2), largest(2, 3, 2)
    type(keel_tensor) :: x, y, index
    integer :: dim
    a = reshape(wave(size(a)), shape(a))
    call upload(x, a)
    do dim = 1, 3
      call y%release()
      call keel_reduce(x, y, 'sum', dims=[dim])
      call expect(holds(y, shape(sum(a, dim)), [sum(a, dim)]), 'sum')
    end do
    call y%release()
    call keel_softmax(x, y, dim=2, log=.true.)
    call expect(holds(y, shape(a), [a - spread(log(sum(exp(a), 2)), 2, 3)]), 'softmax')
    call y%release()
    call keel_top_k(x, y, index, k=2)
    call y%read(largest)
    call expect(all(largest(1, :, :) == maxval(a, 1)), 'top_k, along the first by default')
  end subroutine

  subroutine lists()
    real :: a(4, 3, 2)
    type(keel_tensor) :: x, turned, filled, picked, cut
    a = reshape(wave(size(a)), shape(a))
    call upload(x, a)
    call keel_transpose(x, turned, order=[2, 3, 1])
    call expect(holds(turned, [3, 2, 4], [reshape(a, [3, 2, 4], order=[3, 1, 2])]), 'order')
    call keel_fill(filled, value=2d0, shape=[3, 1], dtype=KEEL_F32, device=host)
    call expect(holds(filled, [3, 1], [2.0, 2.0, 2.0]), 'shape')
    call keel_as_strided(x, picked, size=[2, 3], stride=[2, 4])
    call expect(holds(picked, [2, 3], [a(::2, :, 1)]), 'size and stride')
    call keel_slice(x, cut, starts=[1], ends=[3], dims=[1])
    call expect(holds(cut, [2, 3, 2], [a(2:3, :, :)]), 'indices count from 0')
  end subroutine

  subroutine ports()
    real :: w(3, 2), b(2)
    real(real64), target :: wide(3, 4), product(2, 4)
    integer, target :: picks(2)
    type(keel_tensor) :: x, weight, bias, y, narrow, parts(2), joined, index
    w = reshape(wave(6), [3, 2])
    b = [10, 20]
    wide = reshape(wave(12), [3, 4])
    call x%wrap(host, wide)
    call y%wrap(host, product)
    call upload(weight, w)
    call upload(bias, b)
    call keel_linear(x, weight, y, bias=bias)
    call expect(all(abs(product - matmul(transpose(w), wide) - spread(b, 2, 4)) < 1d-5), 'linear on real64')
    call keel_linear(x, weight, narrow)
    call expect(holds(narrow, [2, 4], real([matmul(transpose(w), wide)])), 'an output that it makes')

    call keel_split(weight, parts, dim=1, sizes=[1, 2])
    call keel_concat(parts(2:1:-1), joined, dim=1)
    call expect(holds(joined, [3, 2], [cshift(w, 1)]), 'split and concat')
    picks = [1, 1]
    call index%wrap(host, picks)
    call upload(y, [1.0, 2.0])
    call keel_scatter(index, y, bias, op='add')
    call expect(holds(bias, [2], [10.0, 23.0]), 'scatter')
  end subroutine

  subroutine refusals()
    type(keel_tensor) :: x, y, unset
    type(keel_event) :: event
    call upload(x, [1.0, 2.0])
    call keel_softmax(x, y, dim=0, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'from 1')
    call keel_activation(x, y, 'rleu', stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'rleu')
    call keel_layer_norm(x, y, weight=unset, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'not set')
    call keel_softmax(x, y, event=event, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'queue')
    call keel_fill(y, shape=[2], stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'device')
    call expect(.not. y%is_set(), 'no output')
  end subroutine

  subroutine collectives()
    type(keel_schema), allocatable :: schemas(:)
    type(keel_group) :: alone
    type(keel_tensor) :: x, y
    type(keel_op) :: op
    integer :: i
    call alone%world(host)
    call upload(x, [1.0, 2.0])
    call keel_all_reduce(x, y, alone, op='max')
    call keel_barrier(alone, host)
    call expect(holds(y, [2], [1.0, 2.0]), 'a group of one')
    call keel_schema_list(schemas)
    do i = 1, size(schemas)
      errmsg = ''
      call op%create(host, schemas(i)%name, keel_attr('group', alone), stat=stat, errmsg=errmsg)
      call expect((index(errmsg, '''group''') == 0) .eqv. schemas(i)%collective, schemas(i)%name)
    end do
  end subroutine

  subroutine shape_rule(args)
    type(keel_kernel_args), intent(inout) :: args
    args%outputs(2)%rank = 1
    args%outputs(2)%shape(1) = args%inputs(1)%shape(2)
  end subroutine

  subroutine plan(args)
    type(keel_kernel_args), intent(inout) :: args
    args%tiles(1) = args%inputs(1)%shape(2)
  end subroutine

  subroutine run_tile(self, args)
    class(ramp), intent(in) :: self
    type(keel_kernel_args), intent(inout) :: args
    real, pointer :: x(:, :), y(:, :), first(:)
    call c_f_pointer(args%inputs(1)%data, x, args%inputs(1)%shape(:2))
    call c_f_pointer(args%outputs(1)%data, y, args%outputs(1)%shape(:2))
    call c_f_pointer(args%outputs(2)%data, first, args%outputs(2)%shape(:1))
    y(:, args%tile) = self%offset + real(args%attrs(1)%real) * real(args%tile) * x(:, args%tile)
    first(args%tile) = x(1, args%tile)
    if (all(x(:, args%tile) >= 0)) return
    args%stat = KEEL_OUT_OF_RANGE
    args%errmsg = 'a negative element'
  end subroutine

  subroutine custom()
    type(keel_registration) :: registration
    type(keel_port) :: inputs(1), outputs(2)
    type(keel_schema) :: schema
    type(keel_op) :: op
    real :: x(2, 3), y(2, 3), first(3)
    inputs(1) = keel_port('x', '2 n', [KEEL_F32])
    outputs(1) = keel_port('y', '2 n', [KEEL_F32], type_of='x')
    outputs(2) = keel_port('first', '*', [KEEL_F32], type_of='x')
    call registration%create('test.ramp', ramp(offset=100), inputs, outputs, keel_attr('factor', 1d0), doc='A ramp.')
    call schema%find('test.ramp')
    call expect(schema%doc == 'A ramp.' .and. schema%attrs(1)%value%real == 1 .and. schema%outputs(1)%shape == '2 n', &
                'its schema')
    call op%create(host, 'test.ramp', keel_attr('factor', 2.0))
    call registration%release()
    x = reshape([1, 2, 3, 4, 5, 6], [2, 3])
    call op%apply(x, y, y2=first)
    call expect(all([y] == [102, 104, 112, 116, 130, 136]) .and. all(first == [1, 3, 5]), 'its results')
    call op%apply(-x, y, y2=first, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_OUT_OF_RANGE, 'a negative element')
  end subroutine
end module
