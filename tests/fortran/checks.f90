!> Runs tests and reports them as TAP.
module checks
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env
  use keel
  implicit none

  type(keel_device) :: host
  !> Where a test may write files.
  character(:), allocatable :: folder
  !> For the call that expect_failure then looks at.
  integer :: stat
  character(300) :: errmsg

  integer, private :: tests = 0, failed_tests = 0
  logical, private :: passing

  interface
    subroutine procedure_of_test()
    end subroutine
  end interface

contains

  subroutine test(name, body)
    character(*), intent(in) :: name
    procedure(procedure_of_test) :: body
    passing = .true.
    call host%open(threads=1)
    call body()
    call host%close()
    call host%release()
    tests = tests + 1
    if (.not. passing) failed_tests = failed_tests + 1
    print '(a, 1x, i0, 1x, a)', trim(merge('ok    ', 'not ok', passing)), tests, name
    flush (output_unit)
  end subroutine

  subroutine finish()
    print '("1..", i0)', tests
    if (failed_tests > 0) error stop
  end subroutine

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (holds) return
    passing = .false.
    print '(2a)', '# expected: ', what
  end subroutine

  subroutine expect_failure(status, words)
    integer, intent(in) :: status
    character(*), intent(in) :: words
    call expect(stat == status .and. index(errmsg, words) > 0, &
                keel_status_name(status)//' with "'//words//'", got '//keel_status_name(stat)//': '//trim(errmsg))
    errmsg = ''
  end subroutine

  integer(int64) function bytes_held()
    type(keel_facts) :: facts
    call host%facts(facts)
    bytes_held = -1
    call facts%get('memory_bytes', bytes_held)
  end function

  !> Distinct values between -1 and 1.
  function wave(count)
    integer, intent(in) :: count
    real :: wave(count)
    integer :: i
    wave = [(sin(0.7 * i * i), i=1, count)]
  end function

  !> A tensor of Keel's own, with a copy of the values.
  subroutine upload(tensor, values)
    type(keel_tensor), intent(inout) :: tensor
    real, intent(in) :: values(..)
    call tensor%create(host, KEEL_F32, shape(values))
    call tensor%write(values)
  end subroutine

  !> Whether it has this shape, and these elements in array element order.
  logical function holds(tensor, extents, elements)
    type(keel_tensor), intent(in) :: tensor
    integer, intent(in) :: extents(:)
    real, intent(in) :: elements(:)
    real, target :: got(size(elements))
    type(keel_tensor) :: dense
    holds = tensor%rank() == size(extents) .and. product(extents) == size(elements)
    if (holds) holds = all(tensor%shape() == extents)
    if (.not. holds) return
    call dense%wrap_address(host, c_loc(got), KEEL_F32, extents)
    call dense%copy(tensor)
    holds = all(abs(got - elements) <= 1e-5)
  end function
end module
