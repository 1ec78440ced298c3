!> Statistics, traces and marks.
module keel_profile_m
  use, intrinsic :: iso_c_binding
  use keel_c
  use keel_attr_m
  use keel_error_m
  use keel_facts_m
  use keel_handle_m
  use keel_text_m
  implicit none
  private
  public :: keel_trace, keel_statistics, keel_statistics_reset, keel_mark, keel_range_begin, keel_range_end

  type, extends(keel_handle) :: keel_trace
  contains
    procedure, nopass :: c_retain => c_keel_trace_retain, c_release => c_keel_trace_release
    procedure :: create => create_trace, stop => stop_trace, write => write_trace, facts => trace_facts
    procedure :: load, warm_up, start
  end type

contains

  subroutine keel_statistics(facts, stat, errmsg)
    type(keel_facts), intent(inout) :: facts
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_statistics(made)
    call settle(facts, status, made, stat, errmsg)
  end subroutine

  subroutine keel_statistics_reset(stat, errmsg)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_statistics_reset(), stat, errmsg)
  end subroutine

  subroutine keel_mark(text, stat, errmsg)
    character(*), intent(in) :: text
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_mark(c_text(text)), stat, errmsg)
  end subroutine

  subroutine keel_range_begin(text, stat, errmsg)
    character(*), intent(in) :: text
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_range_begin(c_text(text)), stat, errmsg)
  end subroutine

  subroutine keel_range_end(stat, errmsg)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_range_end(), stat, errmsg)
  end subroutine

  subroutine create_trace(self, options, stat, errmsg)
    class(keel_trace), intent(inout) :: self
    type(keel_attrs), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_attrs) :: raw
    type(c_ptr) :: made
    integer :: status
    call raw%add(options)
    status = c_keel_trace_create(raw%list, raw%count, made)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  subroutine load(self, folder, stat, errmsg)
    class(keel_trace), intent(inout) :: self
    character(*), intent(in) :: folder
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_trace_load(c_text(folder), made)
    call settle(self, status, made, stat, errmsg)
  end subroutine

  subroutine warm_up(self, stat, errmsg)
    class(keel_trace), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_trace_warm_up(self%c_pointer()), stat, errmsg)
  end subroutine

  subroutine start(self, stat, errmsg)
    class(keel_trace), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_trace_start(self%c_pointer()), stat, errmsg)
  end subroutine

  subroutine stop_trace(self, stat, errmsg)
    class(keel_trace), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_trace_stop(self%c_pointer()), stat, errmsg)
  end subroutine

  subroutine trace_facts(self, facts, stat, errmsg)
    class(keel_trace), intent(in) :: self
    type(keel_facts), intent(inout) :: facts
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made
    integer :: status
    status = c_keel_trace_facts(self%c_pointer(), made)
    call settle(facts, status, made, stat, errmsg)
  end subroutine

  subroutine write_trace(self, path, stat, errmsg)
    class(keel_trace), intent(in) :: self
    character(*), intent(in) :: path
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_keel_trace_write(self%c_pointer(), c_text(path)), stat, errmsg)
  end subroutine
end module
