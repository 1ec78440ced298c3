!> Networks applied to native arrays. matmul in real64 is the oracle.
module test_networks
  use, intrinsic :: ieee_arithmetic
  use checks
  implicit none
  private
  public :: run_network_tests

  integer, parameter :: features = 5, hidden = 24, results = 3
  real :: w1(features, hidden), w2(hidden, results), b1(hidden)
  integer, volatile :: allocations = 0

  interface
    integer(c_int) function install_hooks(on_malloc, on_free) bind(c, name='__sanitizer_install_malloc_and_free_hooks')
      import
      type(c_funptr), value :: on_malloc, on_free
    end function
  end interface

contains

  subroutine run_network_tests()
    w1 = reshape(wave(size(w1)), shape(w1))
    w2 = reshape(wave(size(w2)), shape(w2)) / 2
    b1 = wave(hidden)
    if (install_hooks(c_funloc(count_allocation), c_funloc(ignore_free)) == 0) error stop 'no hooks'
    call test('a network from a file applies to any layout and either real', layouts)
    call test('no data raises a trap, and the traps stay on', traps)
    call test('calls allocate nothing', no_allocation)
    call test('OpenMP threads share a network', threads)
    call test('ports beyond the first, and state', several_ports)
    call test('tensors of real64 are converted, in a queue too', wide_tensors)
    call test('elementwise arithmetic takes real64, and a cast keeps all of it', wide_elementwise)
    call test('another device gets copies', other_device)
    call test('a network names what is wrong', refusals)
    call test('a graph has Fortran''s shapes', graphs)
  end subroutine

  subroutine count_allocation(address) bind(c, name='')
    type(c_ptr), value :: address
    if (.not. c_associated(address)) return
    !$omp atomic
    allocations = allocations + 1
  end subroutine

  subroutine ignore_free() bind(c, name='')
  end subroutine

  function oracle(x) result(y)
    real(real64), intent(in) :: x(:, :)
    real(real64) :: y(results, size(x, 2))
    y = matmul(transpose(w2), tanh(matmul(transpose(w1), x) + spread(b1, 2, size(x, 2))))
  end function

  logical function agrees(y, x)
    real(real64), intent(in) :: y(:, :), x(:, :)
    agrees = all(abs(y - oracle(x)) < 2d-5)
  end function

  subroutine build(graph)
    type(keel_graph), intent(inout) :: graph
    type(keel_tensor) :: t
    integer :: x, first, second, bias, summed, activated, y
    call graph%create()
    call graph%input('x', KEEL_F32, '5, columns', x)
    call upload(t, w1)
    call graph%constant('w1', t, first)
    call upload(t, w2)
    call graph%constant('w2', t, second)
    call upload(t, b1)
    call graph%constant('b1', t, bias)
    call graph%node('linear', [x, first, bias], summed)
    call graph%node('activation', [summed], activated, keel_attr('kind', 'tanh'))
    call graph%node('linear', [activated, second], y)
    call graph%output('y', y)
  end subroutine

  subroutine load(net)
    type(keel_op), intent(inout) :: net
    type(keel_graph) :: graph
    character(500) :: path
    path = folder//'/network.keel'
    call build(graph)
    call graph%save(path)
    call net%load(path)
  end subroutine

  subroutine layouts()
    type :: column
      real(real64) :: x(features), y(results)
    end type
    real(real64), allocatable :: x(:, :), y(:, :), across(:, :)
    real, allocatable :: narrow(:, :)
    type(column) :: columns(2)
    type(keel_op) :: net
    integer :: sizes(5), i, n
    call load(net)
    sizes = [0, 1, 7, 2000, 3000]
    do i = 1, size(sizes)
      n = sizes(i)
      x = reshape(wave(features * n), [features, n])
      allocate (y(results, n), across(n, results), narrow(2 * results, n))
      call net%apply(x, y)
      call expect(agrees(y, x), 'real64')
      narrow = 9
      call net%apply(real(x), narrow(2 * results:1:-2, :))
      call expect(all(narrow(2 * results:1:-2, :) == y) .and. all(narrow(::2, :) == 9), 'an expression into a section')
      call net%apply(transpose(x), across, c_order=.true.)
      call expect(all(transpose(across) == y), '(columns, features)')
      deallocate (y, across, narrow)
    end do
    columns(2)%x = x(:, 1)
    call apply_to_one(columns(2)%x, columns(2)%y)
    call expect(agrees(reshape(columns(2)%y, [results, 1]), x(:, 1:1)), 'explicit shapes')
  contains
    subroutine apply_to_one(input, output)
      real(real64), intent(in) :: input(features, 1)
      real(real64), intent(out) :: output(results, 1)
      call net%apply(input, output)
    end subroutine
  end subroutine

  subroutine traps()
    real(real64) :: x(features, 4), y(results, 4)
    logical :: halting(3)
    type(keel_op) :: net
    call load(net)
    x = 0.5
    x(1, 1) = transfer(int(z'7ff4000000000000', int64), 1d0)
    x(:, 2) = 1d300
    x(:, 3) = huge(1.0)
    call net%apply(x, y)
    call expect(all(ieee_is_nan(y(:, :2))), 'a NaN, and infinities that cancel')
    call expect(agrees(y(:, 4:), x(:, 4:)), 'the column beside them')
    call ieee_get_halting_mode(ieee_usual, halting)
    call expect(all(halting), 'the program''s traps')
  end subroutine

  subroutine no_allocation()
    real(real64), target :: x(features, 3000), y(results, 3000), across(40, features), back(40, results)
    real :: narrow_x(features, 8), narrow_y(results, 8)
    type(keel_op) :: net
    integer :: round, before
    call load(net)
    x = 0.5
    across = 0.25
    narrow_x = 1
    do round = 1, 3
      before = allocations
      call net%apply(narrow_x, narrow_y)
      call net%apply(x(:, 1:1), y(:, 1:1), stat=stat, errmsg=errmsg)
      call net%apply(x(:, ::100), y(:, 30:1:-1))
      call net%apply(x, y)
      call net%apply(across, back, c_order=.true.)
      call net%apply_list([keel_array(x(:, :9))], [keel_array(y(:, :9))])
      call expect((allocations > before) .eqv. round == 1, 'allocations in the first round, and in no other')
    end do
  end subroutine

  subroutine threads()
    real(real64), allocatable :: x(:, :), y(:, :), together(:, :)
    type(keel_op) :: net
    integer :: width, first
    call load(net)
    x = reshape(wave(features * 16000), [features, 16000])
    allocate (y(results, 16000), together(results, 16000))
    call net%apply(x, together)
    do width = 10, 1000, 990
      y = 0
      !$omp parallel do num_threads(4) schedule(dynamic)
      do first = 1, 16000, width
        call net%apply(x(:, first:first + width - 1), y(:, first:first + width - 1))
      end do
      call expect(all(y == together), 'the same bits as one call')
    end do
  end subroutine

  subroutine several_ports()
    type :: cell
      real(real64) :: a = 2, total = 10
      real :: b = 3, product = 0
    end type
    type(cell), target :: cells(4)
    type(keel_graph) :: graph
    type(keel_op) :: net
    real :: x(2), y(2)
    integer :: a, b, total, product, updated(1)
    call graph%create()
    call graph%input('a', KEEL_F32, 'n', a)
    call graph%input('b', KEEL_F32, 'n', b)
    call graph%state('total', KEEL_F32, 'n', total)
    call graph%node('elementwise', [a, b], product, keel_attr('op', 'mul'))
    call graph%node('elementwise', [total, product], updated, keel_attr('op', 'add'), targets=[total])
    call graph%output('product', product)
    call graph%compile(host, net)
    call net%apply(cells%a, cells%product, x2=cells%b, y2=cells%total)
    call net%apply_list([keel_array(cells(2:)%a), keel_array(cells(2:)%b)], &
                        [keel_array(cells(2:)%product), keel_array(cells(2:)%total)])
    call expect(all(cells%product == 6 .and. cells%total == [16, 22, 22, 22]), 'state of real64 is read and written')

    call net%create(host, 'layer_norm')
    x = [1, 3]
    call net%apply(x, y, x3=[10.0, 20.0])
    call expect(all(abs(y - [9, 21]) < 1e-4), 'a skipped port is absent')
  end subroutine

  subroutine wide_tensors()
    real(real64), target :: x(features, 6), y(results, 6)
    type(keel_tensor) :: input, output
    type(keel_graph) :: graph
    type(keel_op) :: net
    type(keel_queue) :: queue
    type(keel_event) :: done
    call build(graph)
    call graph%compile(host, net)
    x = reshape(wave(size(x)), shape(x))
    call input%wrap(host, x)
    call output%wrap(host, y)
    call net%run(input, output)
    call expect(agrees(y, x), 'with no queue')
    x = -x / 2
    call queue%create(host)
    call net%reserve([input], [output], queue)
    call net%run([input], [output], queue, done)
    call done%wait()
    call expect(agrees(y, x), 'the event ends after the conversion')
  end subroutine

  subroutine wide_elementwise()
    real(real64), target :: x(2), y(2)
    integer(int64) :: whole(2)
    logical(c_bool) :: first_only(2)
    type(keel_tensor) :: input, output, made
    type(keel_op) :: op
    x = [1.5d0, 2d0**40 + 1]
    first_only = [.true., .false.]
    call input%wrap(host, x)
    call output%wrap(host, y)
    call keel_elementwise(input, output, 'add', b=input)
    call expect(all(y == [3d0, 2d0**41]), 'a subroutine')
    call keel_elementwise(input, made, 'neg')
    call expect(holds(made, [2], [-1.5, -2.0**40]), 'an output that it makes')
    call op%create(host, 'elementwise', keel_attr('scalar', 4d0)//keel_attr('op', 'mul'))
    call op%run(input, output)
    call expect(all(y == [6d0, 2d0**42]), 'run')
    call op%apply(-x, y)
    call expect(all(y == [-6d0, -2d0**42]), 'apply')
    call op%create(host, 'elementwise', keel_attr('op', 'cast')//keel_attr('dtype', 'i64'))
    call op%apply(x, whole)
    call expect(all(whole == [1_int64, 2_int64**40 + 1]), 'cast')
    call op%create(host, 'elementwise', keel_attr('op', 'where'))
    call op%apply(first_only, y, x2=-x, x3=x)
    call expect(all(y == [-x(1), x(2)]), 'where')
  end subroutine

  subroutine other_device()
    real :: y(2, 3)
    real(real64) :: wide(2, 3)
    real, target :: x(2, 3)
    type(keel_device) :: mock
    type(keel_op) :: first, copy
    type(keel_tensor) :: t
    x = reshape(wave(6), [2, 3])
    call mock%open('mock:0')
    call t%wrap(mock, x, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'only the host')
    call first%create(mock, 'elementwise', keel_attr('op', 'mul'))
    copy = first
    call first%release()
    call mock%release()
    call copy%apply(x(:, 3:1:-1), y, x2=x)
    call expect(all(y == x(:, 3:1:-1) * x), 'a product on the device')
    call copy%apply(x, y(:, :2), x2=x, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, '[2, 2]')
    call mock%open('mock:0')
    call copy%create(mock, 'linear')
    call copy%apply(real(x, real64), wide, x2=reshape([0.0, 1.0, 1.0, 0.0], [2, 2]))
    call expect(all(wide == x(2:1:-1, :)), 'real64 is converted on the way')

    call first%from_c(copy%c_pointer())
    call first%apply(x, y, x2=reshape([0.0, 1.0, 1.0, 0.0], [2, 2]))
    call expect(all(y == x(2:1:-1, :)), 'an operator from C, on its own device')
    call copy%create(host, 'elementwise', keel_attr('op', 'neg'))
    call first%from_c(copy%c_pointer())
    call first%apply(x, y)
    call expect(all(y == -x), 'an operator from C, on the host')
  end subroutine

  subroutine refusals()
    real(real64) :: x(4, features), y(results, 4)
    type(keel_op) :: net
    integer :: i
    x = 0
    y = 9
    call net%apply(x, y, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'not set')
    call net%load(folder//'/absent.keel', stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_IO_ERROR, 'absent.keel')
    call load(net)
    call net%apply(x, y, stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_INVALID_ARGUMENT, 'C''s order')
    call net%apply_list([(keel_absent, i=1, 32)], [keel_absent], stat=stat, errmsg=errmsg)
    call expect_failure(KEEL_LIMIT_EXCEEDED, '32')
    call expect(all(y == 9), 'a refusal writes nothing')
  end subroutine

  subroutine graphs()
    type(keel_graph) :: inner, outer
    type(keel_tensor_type) :: found, inferred(1)
    type(keel_schema) :: schema
    type(keel_facts) :: facts
    type(keel_tensor) :: constant
    type(keel_op) :: net
    integer(int8), allocatable :: bytes(:)
    integer(int64), allocatable :: levels(:)
    real(real64), allocatable :: scales(:)
    real(real64) :: x(features, 4), y(8), expected(results, 4)
    integer :: unit, length, input, called(1), sliced, turned, flat
    call build(inner)
    call inner%set_metadata(keel_attr('levels', [3, 5])//keel_attr('scales', [0.5d0])//keel_attr('none', [integer ::]))
    call inner%save(folder//'/inner.keel')
    open (newunit=unit, file=folder//'/inner.keel', access='stream', action='read')
    inquire (unit, size=length)
    allocate (bytes(length))
    read (unit) bytes
    close (unit)
    call inner%load_memory(bytes, host)
    bytes = 0
    call inner%metadata(facts)
    call facts%get('levels', levels)
    call facts%get('scales', scales)
    call expect(all(levels == [3, 5]) .and. all(scales == [0.5]), 'metadata')
    call inner%find_constant('w2', constant)
    call expect(holds(constant, shape(w2), [w2]), 'a constant')
    call inner%port_type('y', found, keel_attr('columns', 9))
    call expect(found%rank == 2 .and. all(found%shape(:2) == [results, 9]), 'a port''s type')
    call inner%schema(schema)
    call expect(schema%inputs(1)%shape == '5 columns', 'a port''s shape')

    call outer%create()
    call outer%input('x', KEEL_F32, '5 4', input)
    call outer%call(inner, [input], called, keel_attr('prefix', 'inner.'))
    call outer%slice(called(1), sliced, dim=1, first=3, last=2, step=-1)
    call outer%permute(sliced, turned, [2, 1])
    call outer%value_type(turned, found)
    call expect(all(found%shape(:2) == [4, 2]), 'a view''s type')
    call outer%reshape(turned, flat, '8')
    call outer%output('y', flat)
    call outer%compile(host, net)
    x = reshape(wave(size(x)), shape(x))
    call net%apply(x, y)
    expected = oracle(x)
    call expect(all(abs(y - [transpose(expected(3:2:-1, :))]) < 2d-5), 'nested, with views')
    call inner%load(folder//'/inner.keel', host)
    call inner%compile(host, net)
    call net%infer([keel_tensor_type(KEEL_F32, [features, 11])], inferred)
    call expect(all(inferred(1)%shape(:2) == [results, 11]), 'inferred')
  end subroutine
end module
