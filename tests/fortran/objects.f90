!> The rest of the API: each call reaches its own function, with its arguments in the right places.
module test_objects
  use checks
  implicit none
  private
  public :: run_object_tests

  type, extends(keel_task) :: noting_task
    type(keel_queue) :: queue
    integer :: heard = -1, answer = KEEL_OK, turn = -1
  contains
    procedure :: run
  end type

  character(300) :: last_message
  integer :: devices_open

contains

  subroutine run_object_tests()
    call test('facts come in their own kinds', facts_of_devices)
    call test('queues, events and tasks', queues)
    call test('links', links)
    call test('shares and mapped files', shares)
    call test('groups and their heap', groups)
    call test('traces, statistics and the log', profiles)
  end subroutine

  subroutine facts_of_devices()
    type(keel_facts) :: all_drivers, drivers, facts
    type(keel_entry), allocatable :: entries(:)
    logical :: available
    real(real64) :: budget
    integer :: small
    call keel_driver_list(all_drivers)
    call all_drivers%get('drivers', drivers)
    call all_drivers%release()
    call drivers%get('host', facts)
    available = .false.
    call facts%get('available', available)
    call expect(available, 'nested facts outlive their parent')
    call host%configure(keel_attr('memory_budget', 2_int64**40))
    call host%facts(facts)
    call facts%get('memory_budget', budget)
    call expect(budget == 2d0**40, 'an integer as a real')
    call facts%get('memory_budget', small, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_OUT_OF_RANGE, '1099511627776 needs')
    call facts%get('driver', small, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'expected an integer, got a text')
    call facts%entries(entries)
    call expect(facts%has(entries(size(entries))%name), 'an entry')
    call expect(.not. facts%has('colour'), 'no entry')
    call expect(host%can_access_peer(host), 'a device reaches itself')
    call host%enable_peer(host)
    call host%profiler_features(facts)
    call expect(facts%has('device_times'), 'the profiler''s')
  end subroutine

  subroutine run(self, stat)
    class(noting_task), intent(inout) :: self
    integer, intent(inout) :: stat
    self%heard = stat
    self%turn = self%queue%turn()
    stat = self%answer
    call keel_set_last_error(stat, 'the disk is full   ')
  end subroutine

  subroutine queues()
    type(noting_task), target :: failing, skipped, occupying
    type(keel_queue) :: queue, other
    type(keel_event) :: events(3)
    type(keel_watch) :: watch
    type(keel_facts) :: facts
    type(keel_tensor) :: t
    integer, allocatable :: ended(:)
    integer :: keys(4), count, priority
    call queue%create(host, priority=3)
    call other%create(host)
    call queue%facts(facts)
    call facts%get('priority', priority)
    call expect(priority == 3, 'the priority')
    call upload(t, [1.0])
    call queue%suspend()
    call t%fill(2d0, queue, events(1))
    call other%record(events(3))
    call keel_wait_some(events, ended)
    call expect(size(ended) == 1 .and. all(ended == 3), 'indices from 1')
    call expect(.not. events(1)%has_ended(), 'held back')
    call expect(queue%should_yield(), 'suspended')
    call events(1)%wait(timeout=1d-3, stat=stat)
    call expect(stat == KEEL_TIMEOUT, 'a timeout')
    call watch%create()
    call watch%add(events(1), key=42)
    call other%wait_event(events(1))
    call queue%resume()
    call other%synchronize()
    call watch%take(keys, count)
    call expect(count == 1 .and. keys(1) == 42, 'its key')
    call expect(holds(t, [1], [2.0]), 'filled')

    failing%queue = queue
    skipped%queue = queue
    occupying%queue = queue
    failing%answer = KEEL_IO_ERROR
    call queue%suspend()
    call queue%callback(failing)
    call queue%callback(skipped, events(2))
    call queue%resume()
    call events(2)%wait(stat=stat)
    call expect(stat == KEEL_IO_ERROR .and. failing%heard == KEEL_OK .and. skipped%heard == KEEL_IO_ERROR, 'a failure')
    call queue%callback(skipped, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_IO_ERROR, 'a callback returned KEEL_IO_ERROR: the disk is full')
    call events(1)%facts(facts)
    call expect(facts%has('start_time_ns'), 'it ran')
    call events(2)%facts(facts)
    call expect(.not. facts%has('start_time_ns'), 'it was skipped')
    call queue%reset()
    call queue%occupy(occupying)
    call queue%flush()
    call queue%synchronize()
    call expect(failing%turn == KEEL_TURN_NONE .and. occupying%turn /= KEEL_TURN_NONE, 'turns')
    call queue%suspend()
    call t%fill(3d0, queue, events(1))
    call queue%cancel()
    call events(1)%wait(stat=stat)
    call expect(stat == KEEL_CANCELLED, 'cancelled')
    call queue%release()
    call t%fill(4d0, queue, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'queue: the handle is not set')
    call queue%adopt(host, c_null_ptr, stat=stat)
    call expect(stat == KEEL_UNSUPPORTED, 'the host has no streams')
  end subroutine

  subroutine links()
    type(keel_listener) :: listener
    type(keel_link) :: near, far
    type(keel_event) :: event
    type(keel_message) :: message
    type(keel_region) :: region
    type(keel_tensor) :: sent, received
    character(:), allocatable :: address
    real, target :: a(3, 2), b(6)
    integer(int64) :: tag, bytes
    a = reshape(wave(6), [3, 2])
    call sent%wrap(host, a(3:1:-1, :))
    call received%wrap(host, b)
    call listener%create('shm:')
    call listener%address(address)
    call listener%accept(event)
    call near%connect(address, timeout=10d0)
    call far%from_event(event, timeout=10d0)
    call listener%close()
    call far%register(received, region)
    call near%send([sent], tag=5)
    call near%send([sent, sent], tag=-6)
    call far%probe(event, tag=-6)
    call event%envelope(tag, bytes)
    call expect(tag == -6 .and. bytes == 48, 'the envelope of the second')
    call message%from_event(event)
    call message%receive([received], stat=stat)
    call expect(stat == KEEL_TOO_SMALL, 'too small')
    call far%receive([received], tag=1, mask=3)
    call expect(all(b == [a(3:1:-1, :)]), 'the first, in array element order')
    call near%close(timeout=10d0)
    call far%abort()
  end subroutine

  subroutine shares()
    type(keel_tensor) :: original, imported
    type(keel_share) :: share
    type(keel_queue) :: queue
    type(keel_event) :: event, copy
    character(:), allocatable :: token
    integer :: unit
    call original%create(host, KEEL_F32, [2, 1], keel_attr('shareable', .true.))
    call share%export(original)
    call share%token(token)
    call imported%import(host, token, timeout=10d0)
    call original%fill(8d0)
    call expect(holds(imported, [2, 1], [8.0, 8.0]), 'the same memory')
    call share%revoke()
    call imported%import(host, token, stat=stat)
    call expect(stat == KEEL_PERMISSION_DENIED, 'revoked')
    call queue%create(host)
    call queue%record(event)
    call share%export(event)
    call share%token(token)
    call copy%import(token)
    call copy%wait(timeout=10d0)

    open (newunit=unit, file=folder//'/floats', access='stream', status='replace')
    write (unit) wave(7)
    close (unit)
    call imported%map(host, folder//'/floats', 4_int64, KEEL_F32, [3, 2])
    associate (all_of_it => wave(7))
      call expect(holds(imported, [3, 2], all_of_it(2:)), 'a mapped file')
    end associate
  end subroutine

  subroutine groups()
    type(keel_group) :: lonely
    integer :: rank, wrong
    wrong = 0
    !$omp parallel do num_threads(2) schedule(static, 1) reduction(+:wrong)
    do rank = 0, 1
      wrong = wrong + count(.not. outcomes_of(rank))
    end do
    call expect(wrong == 0, 'each rank''s results')
    call host%set_interrupt(at_once)
    call lonely%join(host, group_name(), 0, 2, timeout=20d0, stat=stat)
    call expect(stat == KEEL_CANCELLED, 'an interrupt ends the wait for a rank')
  end subroutine

  logical function at_once()
    at_once = .true.
  end function

  character(30) function group_name()
    interface
      integer(c_int) function getpid() bind(c)
        import
      end function
    end interface
    write (group_name, '("fortran-", i0)') getpid()
  end function

  function outcomes_of(rank) result(right)
    integer, intent(in) :: rank
    logical :: right(7)
    type(keel_device) :: device
    type(keel_group) :: group, part
    type(keel_tensor) :: field, signals, own, theirs
    integer(int64) :: previous, counts(2, 2)
    real, target :: values(2)
    call device%open(threads=1)
    call group%join(device, group_name(), rank, 2, timeout=20d0)
    call group%split(0, -rank, part)
    right(1) = all([group%size(), part%rank()] == [2, 1 - rank])
    call group%split(KEEL_NO_COLOR, 0, part)
    right(2) = .not. part%is_set()
    call keel_heap_allocate(group, KEEL_F32, [2], field)
    call keel_heap_allocate(group, KEEL_I64, [2, 2], signals)
    values = [1, 2] + 10 * rank
    call own%wrap(device, values)
    call keel_heap_put_signal(group, 1 - rank, signals, 2, KEEL_ATOMIC_SET, 5_int64, field, own)
    call keel_heap_wait_until(group, signals, 2, KEEL_COMPARE_EQ, 5_int64, timeout=20d0)
    call group%barrier()
    call keel_heap_get(group, rank, own, field)
    right(3) = all(values == [1, 2] + 10 * (1 - rank))
    call keel_heap_atomic(group, rank, signals, 2, KEEL_ATOMIC_COMPARE_SWAP, 7_int64, 5_int64, previous)
    call signals%read(counts)
    right(4) = previous == 5 .and. all([counts] == [0, 7, 0, 0])
    call group%barrier()
    call keel_heap_atomic_each(group, 1 - rank, field, KEEL_ATOMIC_ADD, values=own)
    call keel_heap_map(group, 1 - rank, field, theirs)
    call theirs%read(values)
    right(5) = all(values == [12, 14])
    values = -rank
    call keel_heap_put(group, 1 - rank, field, own)
    call keel_heap_fence(group)
    call keel_heap_quiet(group)
    call keel_heap_free(group, field)
    call field%read(values)
    right(6) = all(values == rank - 1)
    call group%split_by_machine(part)
    right(7) = part%size() == 2
  end function

  subroutine note_message(level, message)
    integer, intent(in) :: level
    character(*), intent(in) :: message
    if (level == KEEL_LOG_INFO) last_message = message
  end subroutine

  subroutine note_device(name, opened)
    character(*), intent(in) :: name
    logical, intent(in) :: opened
    if (index(name, 'host') == 1) devices_open = devices_open + merge(1, -1, opened)
  end subroutine

  subroutine profiles()
    type(keel_subscription) :: logger, news
    type(keel_device) :: device
    type(keel_trace) :: trace
    type(keel_facts) :: facts, operators
    type(keel_tensor) :: x
    character(10000) :: text
    integer :: unit, length
    last_message = ''
    devices_open = 0
    call logger%to_log(KEEL_LOG_INFO, note_message)
    call news%to_devices(note_device)
    length = devices_open
    call device%open()
    call expect(index(last_message, 'host') > 0 .and. devices_open == length + 1, 'news of the device')
    call device%close()
    call expect(devices_open == length, 'news of its closing')

    call keel_statistics_reset()
    call trace%create(keel_attr('capacity', 65536))
    call trace%warm_up()
    call trace%start()
    call keel_range_begin('a step   ')
    call upload(x, [1.0])
    call keel_softmax(x, x)
    call keel_mark('half way')
    call keel_range_end()
    call trace%stop()
    call trace%write(folder//'/trace.json')
    open (newunit=unit, file=folder//'/trace.json', access='stream', action='read')
    inquire (unit, size=length)
    read (unit) text(:length)
    close (unit)
    call expect(index(text(:length), '"a step"') > 0 .and. index(text(:length), '"half way"') > 0, 'marks')
    call keel_statistics(facts)
    call facts%get('operators', operators)
    call expect(operators%has('softmax'), 'statistics')
  end subroutine
end module
