!> Devices, and the domains in which processes share them.
module keel_device_m
  use, intrinsic :: iso_c_binding
  use keel_c
  use keel_attr_m
  use keel_error_m
  use keel_facts_m
  use keel_handle_m
  use keel_text_m
  implicit none
  private
  public :: keel_device, keel_driver_list, keel_domain_facts, keel_domain_steer, placed_on

  type, extends(keel_handle) :: keel_device
  contains
    procedure, nopass :: c_retain => c_keel_device_retain, c_release => c_keel_device_release
    procedure :: open => open_device, close => close_device, facts => device_facts
    procedure :: configure, synchronize, can_access_peer, enable_peer, set_interrupt, profiler_features
  end type

  abstract interface
    !> True ends the call that this thread is in, with KEEL_CANCELLED.
    logical function wants_to_stop()
    end function
  end interface

contains

  subroutine keel_driver_list(facts, stat, errmsg)
    type(keel_facts), intent(inout) :: facts
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_driver_list(made)
    call settle(facts, status, made, stat, errmsg)
  end subroutine

  !> The default is 'host'.
  subroutine open_device(self, name, threads, options, stat, errmsg)
    class(keel_device), intent(inout) :: self
    character(*), intent(in), optional :: name
    integer, intent(in), optional :: threads
    type(keel_attrs), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_attrs) :: raw
    type(c_ptr) :: made
    integer :: status
    call raw%add(options)
    if (present(threads)) call raw%add(keel_attr('threads', threads))
    if (present(name)) then
      status = c_keel_device_open(c_text(name), raw%list, raw%count, made)
    else
      status = c_keel_device_open(c_text('host'), raw%list, raw%count, made)
    end if
    call settle(self, status, made, stat, errmsg)
  end subroutine

  subroutine close_device(self, timeout, stat, errmsg)
    class(keel_device), intent(in) :: self
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_device_close(self%c_pointer(), nanoseconds(timeout)), stat, errmsg)
  end subroutine

  subroutine device_facts(self, facts, stat, errmsg)
    class(keel_device), intent(in) :: self
    type(keel_facts), intent(inout) :: facts
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_device_facts(self%c_pointer(), made)
    call settle(facts, status, made, stat, errmsg)
  end subroutine

  subroutine configure(self, options, stat, errmsg)
    class(keel_device), intent(in) :: self
    type(keel_attrs), intent(in) :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_attrs) :: raw
    call raw%add(options)
    call check(c_keel_device_configure(self%c_pointer(), raw%list, raw%count), stat, errmsg)
  end subroutine

  subroutine synchronize(self, timeout, stat, errmsg)
    class(keel_device), intent(in) :: self
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_device_synchronize(self%c_pointer(), nanoseconds(timeout)), stat, errmsg)
  end subroutine

  logical function can_access_peer(self, peer)
    class(keel_device), intent(in) :: self
    type(keel_device), intent(in) :: peer
    integer(c_int32_t) :: can
    call check(c_keel_device_can_access_peer(self%c_pointer(), peer%c_pointer(), can))
    can_access_peer = can /= 0
  end function

  subroutine enable_peer(self, peer, stat, errmsg)
    class(keel_device), intent(in) :: self
    type(keel_device), intent(in) :: peer
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_device_enable_peer(self%c_pointer(), peer%c_pointer()), stat, errmsg)
  end subroutine

  !> With no function, it takes away the one before.
  subroutine set_interrupt(self, interrupted, stat, errmsg)
    class(keel_device), intent(in) :: self
    procedure(wants_to_stop), optional :: interrupted
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (present(interrupted)) then
      call check(c_keel_device_set_interrupt(self%c_pointer(), c_funloc(ask), c_null_funptr, &
                                             transfer(c_funloc(interrupted), c_null_ptr)), stat, errmsg)
    else
      call check(c_keel_device_set_interrupt(self%c_pointer(), c_null_funptr, c_null_funptr, c_null_ptr), stat, errmsg)
    end if
  end subroutine

  integer(c_int32_t) function ask(user) bind(c, name='')
    type(c_ptr), value :: user
    procedure(wants_to_stop), pointer :: interrupted
    call c_f_procpointer(transfer(user, c_null_funptr), interrupted)
    ask = merge(1, 0, interrupted())
  end function

  subroutine profiler_features(self, facts, stat, errmsg)
    class(keel_device), intent(in) :: self
    type(keel_facts), intent(inout) :: facts
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_device_profiler_features(self%c_pointer(), made)
    call settle(facts, status, made, stat, errmsg)
  end subroutine

  !> A device that cannot be asked passes for the host, so that the call which uses it says what is wrong.
  type(placement) function placed_on(device)
    type(keel_device), intent(in) :: device
    type(keel_facts) :: facts
    integer :: status
    placed_on = placement(device%c_pointer(), on_host=.true.)
    call device%facts(facts, status)
    if (status == KEEL_OK) call facts%get('host_memory', placed_on%on_host)
  end function

  !> A blank domain is the default one.
  subroutine keel_domain_facts(domain, facts, stat, errmsg)
    character(*), intent(in) :: domain
    type(keel_facts), intent(inout) :: facts
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_domain_facts(c_text(domain), made)
    call settle(facts, status, made, stat, errmsg)
  end subroutine

  !> With no queue_id, it changes the whole process.
  subroutine keel_domain_steer(domain, pid, options, queue_id, timeout, stat, errmsg)
    character(*), intent(in) :: domain
    integer, intent(in) :: pid
    type(keel_attrs), intent(in) :: options
    integer(c_int64_t), intent(in), optional :: queue_id
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_attrs) :: raw
    integer(c_int64_t) :: id
    id = 0
    if (present(queue_id)) id = queue_id
    call raw%add(options)
    call check(c_keel_domain_steer(c_text(domain), int(pid, c_int64_t), id, raw%list, raw%count, &
               nanoseconds(timeout)), stat, errmsg)
  end subroutine
end module
