!> Every way that Fortran copies or ends a variable. The host's count of bytes shows which tensors are alive.
module test_handles
  use checks
  implicit none
  private
  public :: run_handle_tests

  type :: scheme
    type(keel_tensor) :: one, fixed(3)
    type(keel_tensor), allocatable :: many(:)
  end type

contains

  subroutine run_handle_tests()
    call test('assignment shares, and the last variable releases', assignment)
    call test('function results are released', function_results)
    call test('arrays of handles assign in any order', arrays_of_handles)
    call test('handles in derived types are released once', components)
    call test('copies that bypass assignment borrow', borrowed_copies)
    call test('threads copy and release handles at once', threads)
    call test('handles pass to and from the raw layer', raw_layer)
    call test('stat and errmsg work as in allocate', errors)
  end subroutine

  !> One that takes 1024 bytes, and holds its number.
  subroutine make(tensor, number)
    type(keel_tensor), intent(inout) :: tensor
    integer, intent(in) :: number
    call tensor%create(host, KEEL_I32, [256])
    call tensor%fill(real(number, real64))
  end subroutine

  type(keel_tensor) function made(number)
    integer, intent(in) :: number
    call make(made, number)
  end function

  impure elemental integer function number_in(tensor)
    type(keel_tensor), intent(in) :: tensor
    integer :: values(256), failure
    call tensor%read(values, stat=failure)
    number_in = merge(values(1), -1, failure == KEEL_OK)
  end function

  integer function alive()
    alive = int(bytes_held() / 1024)
  end function

  subroutine assignment()
    type(keel_tensor) :: a, b, unset
    call make(a, 1)
    call make(b, 2)
    b = a
    call expect(alive() == 1, 'the overwritten one goes at once')
    call a%release()
    call a%release()
    b = b
    call expect(number_in(b) == 1 .and. .not. a%is_set(), 'the copy outlives the original, and assigning to itself')
    call make(b, 3)
    call expect(alive() == 1, 'making another releases the first')
    call clear(b)
    call expect(alive() == 0 .and. .not. b%is_set(), 'intent(out) releases')
    call make(b, 4)
    b = unset
    call expect(alive() == 0 .and. .not. b%is_set(), 'assigning an unset one releases')
  contains
    subroutine clear(tensor)
      type(keel_tensor), intent(out) :: tensor
      call expect(.not. tensor%is_set(), 'unset on entry')
    end subroutine
  end subroutine

  subroutine function_results()
    type(keel_tensor) :: a
    integer :: i
    do i = 1, 20
      a = made(i)
      call expect(number_in(a) == i, 'the result')
      call expect(number_in(made(-i)) == -i, 'a result as an argument')
    end do
    call expect(alive() <= 2, 'none piles up')
  end subroutine

  subroutine arrays_of_handles()
    type(keel_tensor) :: history(3), other(3)
    type(keel_tensor), allocatable :: list(:), moved(:)
    integer :: step
    do step = 1, 10
      history(2:) = history(:2)
      call make(history(1), step)
    end do
    call expect(all(number_in(history) == [10, 9, 8]), 'shifted')
    call expect(alive() <= 6, 'none piles up')
    history = history(3:1:-1)
    history = history(3:1:-1)
    other = history([2, 3, 1])
    call history%release()
    call expect(all(number_in(other) == [9, 8, 10]), 'reversed twice, and picked')
    allocate (list(2))
    list = [other(1), other(3)]
    call other%release()
    call move_alloc(list, moved)
    call expect(all(number_in(moved) == [9, 10]), 'moved')
    call expect(alive() == 2, 'only those')
    deallocate (moved)
    call expect(alive() == 0, 'deallocating releases')
  end subroutine

  subroutine components()
    type(scheme) :: first
    type(scheme), allocatable :: schemes(:)
    call make(first%one, 1)
    call make(first%fixed(3), 2)
    allocate (first%many(2), schemes(2))
    call make(first%many(2), 3)
    call make(schemes(1)%fixed(2), 4)
    call make(schemes(2)%one, 5)
    schemes(2) = first
    call expect(all(number_in([schemes(2)%one, schemes(2)%fixed(3), schemes(2)%many(2)]) == [1, 2, 3]), 'a copy')
    call expect(alive() == 4, 'the overwritten one goes')
    deallocate (schemes)
    call expect(alive() == 3, 'the copy takes nothing with it')
    call expect(number_in(first%fixed(3)) == 2, 'the original')
  end subroutine

  subroutine borrowed_copies()
    type(keel_tensor) :: a, later, y
    type(keel_tensor), allocatable :: copy
    type(keel_op) :: norm
    call make(a, 1)
    allocate (copy, source=a)
    call expect(number_in(copy) == 1, 'usable')
    deallocate (copy)
    call expect(number_in(a) == 1, 'the owner keeps it')
    allocate (copy, source=a)
    call a%release()
    call make(later, 2)
    call expect(.not. copy%is_set(), 'not mistaken for the next tensor')
    call copy%fill(0d0, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'has been released')
    call upload(y, [1.0, 2.0])
    call norm%create(host, 'layer_norm')
    call norm%run([y, copy], [y], stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'has been released')
  end subroutine

  subroutine threads()
    type(keel_tensor) :: shared
    integer :: i, wrong
    call make(shared, 7)
    wrong = 0
    !$omp parallel do num_threads(4) firstprivate(shared) reduction(+:wrong)
    do i = 1, 2000
      block
        type(keel_tensor) :: own, copy
        character(100) :: message
        integer :: failure
        call make(own, i)
        copy = shared
        if (any(number_in([own, copy]) /= [i, 7])) wrong = wrong + 1
        call own%create(host, 100 + i, [1], stat=failure, errmsg=message)
        if (index(message, name_of(100 + i)) == 0) wrong = wrong + 1
      end block
    end do
    call expect(wrong == 0, 'each thread sees its own tensors and messages')
    call expect(alive() == 1, 'only the shared one is left')
  end subroutine

  function name_of(number)
    integer, intent(in) :: number
    character(merge(3, 4, number < 1000)) :: name_of
    write (name_of, '(i0)') number
  end function

  subroutine raw_layer()
    use keel_c
    type(keel_tensor) :: t
    type(keel_queue) :: not_a_tensor
    type(c_keel_tensor_desc) :: desc
    type(c_ptr) :: raw
    stat = c_keel_tensor_create(host%c_pointer(), KEEL_I32, [256_int64], 1_c_size_t, option_count=0_c_size_t, &
                                out_tensor=raw)
    call t%from_c(raw)
    call not_a_tensor%from_c(raw, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'tensor')
    call expect(c_keel_tensor_release(raw) == KEEL_OK, 'C''s own reference')
    desc%size = c_sizeof(desc)
    stat = c_keel_tensor_describe(t%c_pointer(), desc)
    call expect(stat == KEEL_OK .and. desc%dtype == KEEL_I32 .and. desc%rank == 1, 'described')
    call expect(keel_library_version() == KEEL_VERSION .and. keel_version_string() /= '', 'versions')
    call expect(keel_dtype_name(KEEL_BF16) == 'bf16' .and. keel_dtype_size(KEEL_BF16) == 2, 'types')
  end subroutine

  subroutine errors()
    character(40), parameter :: padded = 'host'
    character(8) :: short
    character(:), allocatable :: name
    type(keel_device) :: device
    type(keel_facts) :: facts
    errmsg = 'as it was'
    stat = -1
    call device%open(padded, options=keel_attr('threads   ', 1)//keel_attr('policy', 'priority  '), stat=stat, &
                     errmsg=errmsg)
    call expect(stat == KEEL_OK .and. errmsg == 'as it was', 'padding is ignored, and success leaves errmsg alone')
    call device%open('nowhere', stat=stat, errmsg=short)
    call expect(keel_status_name(stat) == 'KEEL_NOT_FOUND' .and. len_trim(short) > 4, 'a short errmsg is cut')
    call device%facts(facts)
    call facts%get('driver', name)
    call expect(name == 'host' .and. len(name) == 4, 'a failure leaves the handle as it was')
    call device%synchronize(timeout=-1d-9, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'timeout')
    call device%synchronize(timeout=huge(1d0))
  end subroutine
end module
