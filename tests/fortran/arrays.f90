!> Native arrays as tensors. Fortran's own sections and intrinsics are the oracle.
module test_arrays
  use, intrinsic :: ieee_arithmetic
  use checks
  implicit none
  private
  public :: run_array_tests

  type :: cell
    real :: p = -1, t = -2
    real(real64) :: q = -3
  end type

contains

  subroutine run_array_tests()
    call test('sections wrap where they lie', sections)
    call test('every rank and type wraps', ranks_and_types)
    call test('sections of components wrap, or are refused as temporaries', components)
    call test('empty sections wrap', empty_sections)
    call test('views follow Fortran''s sections', views)
    call test('reading and writing convert reals without trapping', conversions)
    call test('arrays that do not fit are refused by name', misfits)
  end subroutine

  subroutine sections()
    real, target :: a(-2:4, 5, 0:2), expected(-2:4, 5, 0:2)
    type(keel_tensor) :: t
    type(c_ptr) :: first
    integer :: i, j, step_i, step_j
    do step_i = -3, 3
      do step_j = -2, 2
        if (step_i == 0 .or. step_j == 0) cycle
        i = merge(-1, 4, step_i > 0)
        j = merge(1, 4, step_j > 0)
        a = reshape(wave(size(a)), shape(a))
        expected = a
        associate (last_i => merge(4, -2, step_i > 0), last_j => merge(5, 1, step_j > 0))
          call t%wrap(host, a(i:last_i:step_i, j:last_j:step_j, 1:))
          call expect(holds(t, shape(a(i:last_i:step_i, j:last_j:step_j, 1:)), &
                            [a(i:last_i:step_i, j:last_j:step_j, 1:)]), 'the section''s elements')
          expected(i:last_i:step_i, j:last_j:step_j, 1:) = 7
        end associate
        call t%fill(7d0)
        call expect(all(a == expected), 'a write reaches the section, and nothing else')
      end do
    end do
    a = reshape(wave(size(a)), shape(a))
    call t%wrap(host, a)
    first = c_loc(a)
    call expect(c_associated(t%address(), first), 'the array itself')
    call expect(all(t%strides() == [1, 7, 35]), 'its strides')
    call t%wrap(host, a(0, :, :), c_order=.true.)
    call expect(holds(t, [3, 5], [transpose(a(0, :, :))]), 'c_order gives the transpose')
    call t%wrap(host, a, read_only=.true.)
    call t%fill(0d0, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'read-only')
  end subroutine

  subroutine ranks_and_types()
    real(real64), target :: scalar
    integer(int8), target :: deep(2, 1, 1, 1, 1, 1, 3, 1, 1, 1, 1, 1, 1, 1, 4)
    integer, allocatable, target :: counts(:)
    integer(int64), pointer :: longs(:, :)
    logical(c_bool), target :: flags(3)
    type(keel_tensor) :: t
    scalar = 0
    deep = 0
    flags = .false.
    allocate (counts(0:2), source=0)
    allocate (longs(0:1, 0:2), source=0_int64)
    call t%wrap(host, scalar)
    call t%fill(0.1d0)
    call expect(t%rank() == 0, 'a scalar')
    call t%wrap(host, deep(:, :, :, :, :, :, 2:, :, :, :, :, :, :, :, ::2))
    call t%fill(1d0)
    call t%wrap(host, counts)
    call t%fill(5d0)
    call t%wrap(host, longs)
    call t%fill(2d0**40)
    call t%wrap(host, flags(2:))
    call t%fill(1d0)
    call expect(t%dtype() == KEEL_BOOL, 'bool')
    call expect(scalar == 0.1d0 .and. all(counts == 5) .and. all(longs == 2_int64**40), 'each in its own type')
    call expect(count(deep == 1) == 8 .and. all(deep(:, 1, 1, 1, 1, 1, 2:, 1, 1, 1, 1, 1, 1, 1, ::2) == 1), 'rank 15')
    call expect(all(logical(flags) .eqv. [.false., .true., .true.]), 'flags')
    deallocate (longs)
  end subroutine

  subroutine components()
    type(cell), target :: fixed(3, 2)
    type(cell), allocatable, target :: cells(:)
    complex, target :: z(3)
    real, pointer :: pressures(:)
    type(keel_tensor) :: t
    allocate (cells(5))
    z = 0
    call t%wrap(host, cells%t, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'temporary')
    call t%wrap(host, fixed(2, :)%q, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'keel_array(cells(:)%t)')
    call expect(.not. t%is_set(), 'no tensor of a temporary')

    call t%wrap(host, keel_array(cells(:)%t))
    call t%fill(1d0)
    call t%wrap(host, keel_array(cells(5:1:-2)%q))
    call t%fill(2d0)
    call expect(all(cells%p == -1 .and. cells%t == 1 .and. cells%q == [2, -3, 2, -3, 2]), 'only those components')
    pressures => cells%p
    call t%wrap(host, keel_array(pressures))
    call t%fill(4d0)
    call expect(all(cells%p == 4 .and. cells%t == 1), 'through a pointer')
    call t%wrap(host, keel_array(fixed(2:, :)%t))
    call t%fill(3d0)
    call expect(all(fixed(1, :)%t == -2) .and. all(fixed(2:, :)%t == 3) .and. all(fixed%p == -1), 'of rank 2')
    call t%wrap(host, keel_array(z(:)%im))
    call t%fill(1d0)
    call expect(all(z == (0, 1)), 'imaginary parts')
  end subroutine

  subroutine empty_sections()
    real, target :: a(4, 6)
    type(keel_tensor) :: t
    integer :: last
    a = 1
    do last = 0, 3
      ! gfortran describes a(:, 4:2) as it does an assumed-size array.
      call t%wrap(host, a(:, 4:merge(3, last, last == 2)))
      call t%fill(0d0)
      call expect(all(t%shape() == [4, 0]), 'no columns')
      call t%wrap(host, a(4:last, :))
      call t%fill(0d0)
      call expect(all(t%shape() == [0, 6]), 'no rows')
    end do
    call expect(all(a == 1), 'nothing is written')
  end subroutine

  subroutine views()
    real :: a(4, 3, 2)
    real, pointer :: native(:, :, :)
    type(keel_tensor) :: t, v
    integer :: first, last, step
    a = reshape(wave(size(a)), shape(a))
    call upload(t, a)
    do first = 1, 4
      do last = 1, 4
        do step = -3, 3
          if (step == 0) cycle
          call t%slice(v, 1, first, last, step)
          call expect(holds(v, shape(a(first:last:step, :, :)), [a(first:last:step, :, :)]), 'first:last:step')
        end do
      end do
    end do
    call t%slice(v, dim=2, first=2)
    call expect(holds(v, [4, 2, 2], [a(:, 2:, :)]), 'to the end')
    call t%permute(v, [2, 3, 1])
    call expect(holds(v, [3, 2, 4], [reshape(a, [3, 2, 4], order=[3, 1, 2])]), 'permuted')
    call t%reshape(v, [2, -1])
    call expect(holds(v, [2, 12], [a]), 'reshaped')
    call t%view(v, [3_int64], [5_int64], 1_int64)
    call expect(holds(v, [3], [a(2, 1, 1), a(3, 2, 1), a(4, 3, 1)]), 'a diagonal')
    call c_f_pointer(t%address(), native, t%shape())
    call expect(all(native == a), 'a tensor as a native array')
    call t%slice(v, 1, 0, 2, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'from 1')
    call t%permute(v, [0, 1, 2], stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'from 1')
  end subroutine

  subroutine conversions()
    real(real64), parameter :: largest = huge(1.0), half_step = 2d0**103
    real(real64) :: wide(7), back(14), grid(3, 4, 2), read_back(2, 4, 3)
    real :: narrow(7)
    type(keel_tensor) :: t
    integer :: i
    wide(:6) = [0.1d0, 1d300, -1d300, nearest(largest + half_step, -1d0), largest + half_step, 1d-300]
    wide(7) = transfer(int(z'7ff4000000000000', int64), 1d0)
    call t%create(host, KEEL_F32, [7])
    call t%write(wide)
    call t%read(narrow)
    call expect(narrow(1) == 0.1 .and. narrow(4) == huge(1.0) .and. narrow(6) == 0, 'rounding to nearest')
    call expect(all(ieee_class(narrow([2, 3, 5, 7])) == [ieee_positive_inf, ieee_negative_inf, ieee_positive_inf, &
                                                         ieee_quiet_nan]), 'infinities, and a quiet NaN')
    narrow(7) = transfer(int(z'7fa00000'), 1.0)
    call t%write(narrow)
    back = 0
    call t%read(back(14:1:-2))
    call expect(back(14) == real(0.1, real64) .and. all(back(1::2) == 0), 'widening into a section')
    call expect(ieee_class(back(2)) == ieee_quiet_nan, 'a signalling NaN widens quietly')

    grid = reshape([(i, i=1, 24)], shape(grid))
    call t%create(host, KEEL_F32, shape(grid))
    call t%write(grid(3:1:-1, :, :))
    call t%read(read_back, c_order=.true.)
    call expect(all(read_back == reshape(grid(3:1:-1, :, :), [2, 4, 3], order=[3, 2, 1])), 'three strided dims')
  end subroutine

  subroutine misfits()
    real :: a(2, 3)
    logical :: mask(2)
    integer :: whole(3, 2)
    type(keel_device) :: unset
    type(keel_tensor) :: t
    a = 1
    call t%create(host, KEEL_F32, [3, 2])
    call t%read(a, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'expected f32(3, 2), got f32(2, 3)')
    call t%read(whole, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'got i32(3, 2)')
    call t%read(mask, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'logical(c_bool)')
    call t%wrap(unset, a, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'not set')
    call pass_assumed_size(a)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'pass a section')
    call expect(all(a == 1), 'a refusal changes nothing')
  contains
    subroutine pass_assumed_size(b)
      real, intent(inout), target :: b(2, *)
      call t%wrap(host, keel_array(b), stat=stat, errmsg=errmsg)
    end subroutine
  end subroutine
end module
