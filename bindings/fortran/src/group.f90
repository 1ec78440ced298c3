!> Groups. Ranks count from 0, as in MPI.
module keel_group_m
  use, intrinsic :: iso_c_binding
  use keel_c
  use keel_attr_m
  use keel_device_m
  use keel_error_m
  use keel_event_m
  use keel_facts_m
  use keel_handle_m
  use keel_queue_m
  use keel_text_m
  implicit none
  private
  public :: keel_group

  type, extends(keel_handle) :: keel_group
  contains
    procedure, nopass :: c_retain => c_keel_group_retain, c_release => c_keel_group_release
    procedure :: rank => group_rank, size => group_size, facts => group_facts, abort => abort_group
    procedure :: join, world, adopt, split, split_by_machine, barrier
  end type

contains

  subroutine join(self, device, name, rank, size, options, timeout, stat, errmsg)
    class(keel_group), intent(inout) :: self
    type(keel_device), intent(in) :: device
    character(*), intent(in) :: name
    integer, intent(in) :: rank, size
    type(keel_attrs), intent(in), optional :: options
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_attrs) :: raw
    type(c_ptr) :: made
    integer :: status
    call raw%add(options)
    status = c_keel_group_join(device%c_pointer(), c_text(name), rank, size, raw%list, raw%count, &
                               nanoseconds(timeout), made)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  subroutine world(self, device, options, timeout, stat, errmsg)
    class(keel_group), intent(inout) :: self
    type(keel_device), intent(in) :: device
    type(keel_attrs), intent(in), optional :: options
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_attrs) :: raw
    type(c_ptr) :: made
    integer :: status
    call raw%add(options)
    status = c_keel_group_world(device%c_pointer(), raw%list, raw%count, nanoseconds(timeout), made)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  !> comm is the integer of `use mpi`, or comm%mpi_val of `use mpi_f08`.
  subroutine adopt(self, device, comm, options, timeout, stat, errmsg)
    class(keel_group), intent(inout) :: self
    type(keel_device), intent(in) :: device
    integer, intent(in) :: comm
    type(keel_attrs), intent(in), optional :: options
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_attrs) :: raw
    type(c_ptr) :: made
    integer :: status
    call raw%add(options)
    status = c_keel_group_adopt_mpi_fortran(device%c_pointer(), comm, raw%list, raw%count, nanoseconds(timeout), made)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  !> With KEEL_NO_COLOR, part is left unset.
  subroutine split(self, color, key, part, stat, errmsg)
    class(keel_group), intent(in) :: self
    integer, intent(in) :: color, key
    type(keel_group), intent(inout) :: part
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_group_split(self%c_pointer(), color, key, made)
    call settle(part, status, made, stat, errmsg)
  end subroutine

  subroutine split_by_machine(self, part, stat, errmsg)
    class(keel_group), intent(in) :: self
    type(keel_group), intent(inout) :: part
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_group_split_by_machine(self%c_pointer(), made)
    call settle(part, status, made, stat, errmsg)
  end subroutine

  integer function group_rank(self) result(number)
    class(keel_group), intent(in) :: self
    call check(c_keel_group_rank(self%c_pointer(), number))
  end function

  integer function group_size(self) result(number)
    class(keel_group), intent(in) :: self
    call check(c_keel_group_size(self%c_pointer(), number))
  end function

  subroutine group_facts(self, facts, stat, errmsg)
    class(keel_group), intent(in) :: self
    type(keel_facts), intent(inout) :: facts
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_group_facts(self%c_pointer(), made)
    call settle(facts, status, made, stat, errmsg)
  end subroutine

  subroutine barrier(self, queue, event, stat, errmsg)
    class(keel_group), intent(in) :: self
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(submission) :: command
    integer :: status
    if (.not. command%begun(queue, event, stat, errmsg)) return
    status = c_keel_group_barrier(self%c_pointer(), command%queue, command%event)
    call command%finish(status, event, stat, errmsg)
  end subroutine

  subroutine abort_group(self, reason, stat, errmsg)
    class(keel_group), intent(in) :: self
    character(*), intent(in) :: reason
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_group_abort(self%c_pointer(), c_text(reason)), stat, errmsg)
  end subroutine
end module
