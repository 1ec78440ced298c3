!> Queues, and the program's own work in them.
module keel_queue_m
  use, intrinsic :: iso_c_binding
  use keel_c
  use keel_attr_m
  use keel_device_m
  use keel_error_m
  use keel_event_m
  use keel_facts_m
  use keel_handle_m
  use keel_text_m
  implicit none
  private
  public :: keel_queue, keel_task, keel_set_last_error, submission

  type, extends(keel_handle) :: keel_queue
  contains
    procedure, nopass :: c_retain => c_keel_queue_retain, c_release => c_keel_queue_release
    procedure :: facts => queue_facts, flush => flush_queue
    procedure :: create, adopt, configure, record, wait_event, callback, occupy, should_yield, yield, turn
    procedure :: synchronize, suspend, resume, cancel, reset, mark, range_begin, range_end
  end type

  !> Extend it with the data that a callback needs.
  type, abstract :: keel_task
  contains
    procedure(run_task), deferred :: run
  end type

  abstract interface
    !> Called once, on one of Keel's threads. stat comes as KEEL_OK, or says why the command was skipped. Leaving a
    !! failure in it fails the command, and keel_set_last_error gives that a message.
    subroutine run_task(self, stat)
      import
      class(keel_task), intent(inout) :: self
      integer, intent(inout) :: stat
    end subroutine
  end interface

  type :: task_box
    class(keel_task), pointer :: task
  end type

  !> The last two arguments of a call that submits a command.
  type :: submission
    type(c_ptr) :: queue = c_null_ptr
    !> Not allocated, and so NULL to C, unless it is wanted.
    type(c_ptr), allocatable :: event
  contains
    procedure :: begun, finish
  end type

contains

  !> Explains the failure that a task is about to leave in its stat.
  subroutine keel_set_last_error(stat, message)
    integer, intent(in) :: stat
    character(*), intent(in) :: message
    integer :: same
    same = c_keel_set_last_error(stat, c_text(message))
  end subroutine

  logical function begun(self, queue, event, stat, errmsg)
    class(submission), intent(inout) :: self
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(in), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    begun = .true.
    if (present(event)) allocate (self%event)
    if (.not. present(queue)) return
    begun = .not. refused(.not. queue%is_set(), 'queue: the handle is not set, or has been released', stat, errmsg)
    self%queue = queue%c_pointer()
  end function

  subroutine finish(self, status, event, stat, errmsg)
    class(submission), intent(in) :: self
    integer, intent(in) :: status
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (present(event)) then
      call settle(event, status, self%event, stat, errmsg)
    else
      call check(status, stat, errmsg)
    end if
  end subroutine

  subroutine create(self, device, priority, options, stat, errmsg)
    class(keel_queue), intent(inout) :: self
    type(keel_device), intent(in) :: device
    integer, intent(in), optional :: priority
    type(keel_attrs), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_attrs) :: raw
    type(c_ptr) :: made
    integer :: status
    call raw%add(options)
    if (present(priority)) call raw%add(keel_attr('priority', priority))
    status = c_keel_queue_create(device%c_pointer(), raw%list, raw%count, made)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  subroutine adopt(self, device, stream, options, stat, errmsg)
    class(keel_queue), intent(inout) :: self
    type(keel_device), intent(in) :: device
    type(c_ptr), intent(in) :: stream
    type(keel_attrs), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_attrs) :: raw
    type(c_ptr) :: made
    integer :: status
    call raw%add(options)
    status = c_keel_queue_adopt(device%c_pointer(), stream, raw%list, raw%count, made)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  subroutine configure(self, options, stat, errmsg)
    class(keel_queue), intent(in) :: self
    type(keel_attrs), intent(in) :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_attrs) :: raw
    call raw%add(options)
    call check(c_keel_queue_configure(self%c_pointer(), raw%list, raw%count), stat, errmsg)
  end subroutine

  subroutine queue_facts(self, facts, stat, errmsg)
    class(keel_queue), intent(in) :: self
    type(keel_facts), intent(inout) :: facts
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_queue_facts(self%c_pointer(), made)
    call settle(facts, status, made, stat, errmsg)
  end subroutine

  subroutine record(self, event, stat, errmsg)
    class(keel_queue), intent(in) :: self
    type(keel_event), intent(inout) :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_queue_record(self%c_pointer(), made)
    call settle(event, status, made, stat, errmsg)
  end subroutine

  subroutine wait_event(self, event, stat, errmsg)
    class(keel_queue), intent(in) :: self
    type(keel_event), intent(in) :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_queue_wait_event(self%c_pointer(), event%c_pointer()), stat, errmsg)
  end subroutine

  !> task is a target, which must last until it has run.
  subroutine callback(self, task, event, stat, errmsg)
    class(keel_queue), intent(in) :: self
    class(keel_task), intent(inout), target :: task
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call submit_task(c_keel_queue_callback, self, task, event, stat, errmsg)
  end subroutine

  subroutine occupy(self, task, event, stat, errmsg)
    class(keel_queue), intent(in) :: self
    class(keel_task), intent(inout), target :: task
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call submit_task(c_keel_queue_occupy, self, task, event, stat, errmsg)
  end subroutine

  subroutine submit_task(submit, queue, task, event, stat, errmsg)
    procedure(c_keel_queue_callback) :: submit
    type(keel_queue), intent(in) :: queue
    class(keel_task), intent(inout), target :: task
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(submission) :: command
    type(task_box), pointer :: box
    integer :: status
    if (.not. command%begun(queue, event, stat, errmsg)) return
    allocate (box)
    box%task => task
    status = submit(command%queue, c_funloc(run_boxed), c_loc(box), command%event)
    if (status /= KEEL_OK) deallocate (box)
    call command%finish(status, event, stat, errmsg)
  end subroutine

  integer(c_int32_t) function run_boxed(user, status) result(outcome) bind(c, name='')
    type(c_ptr), value :: user
    integer(c_int32_t), value :: status
    type(task_box), pointer :: box
    call c_f_pointer(user, box)
    outcome = status
    call box%task%run(outcome)
    deallocate (box)
  end function

  logical function should_yield(self)
    class(keel_queue), intent(in) :: self
    integer(c_int32_t) :: should
    call check(c_keel_queue_should_yield(self%c_pointer(), should))
    should_yield = should /= 0
  end function

  subroutine yield(self, timeout, stat, errmsg)
    class(keel_queue), intent(in) :: self
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_queue_yield(self%c_pointer(), nanoseconds(timeout)), stat, errmsg)
  end subroutine

  integer function turn(self) result(number)
    class(keel_queue), intent(in) :: self
    call check(c_keel_queue_turn(self%c_pointer(), number))
  end function

  subroutine synchronize(self, timeout, stat, errmsg)
    class(keel_queue), intent(in) :: self
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_queue_synchronize(self%c_pointer(), nanoseconds(timeout)), stat, errmsg)
  end subroutine

  subroutine flush_queue(self, timeout, stat, errmsg)
    class(keel_queue), intent(in) :: self
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_queue_flush(self%c_pointer(), nanoseconds(timeout)), stat, errmsg)
  end subroutine

  subroutine suspend(self, timeout, stat, errmsg)
    class(keel_queue), intent(in) :: self
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_queue_suspend(self%c_pointer(), nanoseconds(timeout)), stat, errmsg)
  end subroutine

  subroutine resume(self, stat, errmsg)
    class(keel_queue), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_queue_resume(self%c_pointer()), stat, errmsg)
  end subroutine

  subroutine cancel(self, stat, errmsg)
    class(keel_queue), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_queue_cancel(self%c_pointer()), stat, errmsg)
  end subroutine

  subroutine reset(self, stat, errmsg)
    class(keel_queue), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_queue_reset(self%c_pointer()), stat, errmsg)
  end subroutine

  subroutine mark(self, text, stat, errmsg)
    class(keel_queue), intent(in) :: self
    character(*), intent(in) :: text
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_queue_mark(self%c_pointer(), c_text(text)), stat, errmsg)
  end subroutine

  subroutine range_begin(self, text, stat, errmsg)
    class(keel_queue), intent(in) :: self
    character(*), intent(in) :: text
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_queue_range_begin(self%c_pointer(), c_text(text)), stat, errmsg)
  end subroutine

  subroutine range_end(self, stat, errmsg)
    class(keel_queue), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_queue_range_end(self%c_pointer()), stat, errmsg)
  end subroutine
end module
