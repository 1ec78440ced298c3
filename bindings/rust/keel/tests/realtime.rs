//! After reserving, a run on borrowed slices allocates nothing and makes no system call.
//!
//! Each case is a child process. That stands in for the C library's allocator, which both Rust and Keel use, and has the
//! kernel kill it at its first system call. The last three cases break the rules, to show that this is noticed.

use std::os::raw::{c_int, c_ulong, c_void};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use keel::custom::{Args, Kernel, Plan, Registration, Tile};
use keel::{ops, DType, Device, Graph, Input, Op, Output, Port, Result, Schema, Target, Tensor};

static ALLOCATOR_CALLS: AtomicUsize = AtomicUsize::new(0);

macro_rules! counted {
    ($($name:ident($($parameter:ident: $kind:ty),*) $(-> $result:ty)? = $real:ident;)*) => {$(
        #[no_mangle]
        unsafe extern "C" fn $name($($parameter: $kind),*) $(-> $result)? {
            extern "C" {
                fn $real($($parameter: $kind),*) $(-> $result)?;
            }
            ALLOCATOR_CALLS.fetch_add(1, Relaxed);
            $real($($parameter),*)
        }
    )*};
}

counted! {
    malloc(bytes: usize) -> *mut c_void = __libc_malloc;
    calloc(count: usize, bytes: usize) -> *mut c_void = __libc_calloc;
    realloc(memory: *mut c_void, bytes: usize) -> *mut c_void = __libc_realloc;
    aligned_alloc(alignment: usize, bytes: usize) -> *mut c_void = __libc_memalign;
    free(memory: *mut c_void) = __libc_free;
}

#[no_mangle]
unsafe extern "C" fn posix_memalign(out: *mut *mut c_void, alignment: usize, bytes: usize) -> c_int {
    const ENOMEM: c_int = 12;
    *out = aligned_alloc(alignment, bytes);
    c_int::from((*out).is_null()) * ENOMEM
}

extern "C" {
    fn prctl(option: c_int, ...) -> c_int;
    fn _exit(status: c_int) -> !;
}

/// From here on, any system call but `exit_group` ends the process with SIGSYS. See seccomp(2).
fn forbid_system_calls() {
    #[repr(C)]
    struct Instruction(u16, u8, u8, u32);
    #[repr(C)]
    struct Program(u16, *const Instruction);
    let exit_group = if cfg!(target_arch = "x86_64") { 231 } else { 94 };
    let (load, jump_if_equal, finish, allow, kill) = (0x20, 0x15, 0x06, 0x7fff_0000, 0x8000_0000);
    let filter = [
        Instruction(load, 0, 0, 0),
        Instruction(jump_if_equal, 0, 1, exit_group),
        Instruction(finish, 0, 0, allow),
        Instruction(finish, 0, 0, kill),
    ];
    let (set_dumpable, set_seccomp, set_no_new_privileges) = (4, 22, 38);
    let [zero, one, filter_mode]: [c_ulong; 3] = [0, 1, 2];
    unsafe {
        assert_eq!(prctl(set_dumpable, zero), 0);
        assert_eq!(prctl(set_no_new_privileges, one, zero, zero, zero), 0);
        assert_eq!(prctl(set_seccomp, filter_mode, &Program(4, filter.as_ptr())), 0);
    }
}

struct Halve;

impl Kernel for Halve {
    fn plan(&self, _: &Args) -> Result<Plan> {
        Ok(Plan::with_tiles(1))
    }

    fn run(&self, tile: &Tile) -> Result<()> {
        let (x, y) = (tile.input::<f32>(0, ..)?, tile.output::<f32>(0, ..)?);
        y.iter_mut().zip(x).for_each(|(y, x)| *y = x / 2.0);
        Ok(())
    }
}

const ROWS: usize = 8;
const WIDTH: usize = 64;
const SHAPE: &[usize] = &[ROWS, WIDTH];

/// Half of the positive part of each row's sum.
fn network(device: &Device) -> Result<Op> {
    let ports = |name| vec![Port::new(name, "...", &[DType::F32])];
    let _halve = Registration::new(&Schema::new("test.halve", "", ports("x"), ports("y"), vec![]), Halve)?;
    let graph = Graph::new()?;
    let ones = graph.constant("ones", &Tensor::from_vec(device, vec![1.0f32; WIDTH * WIDTH], &[WIDTH, WIDTH])?)?;
    let [sums, ..] = ops::Linear::new().node(graph.input("x", DType::F32, "rows 64")?, ones).add_to(&graph)?;
    let [positive, ..] = ops::Activation::new(ops::ActivationKind::Relu).node(sums).add_to(&graph)?;
    graph.output("y", graph.node("test.halve", &[], &[positive], &[Target::New])?[0])?;
    graph.compile(device, &[])
}

const ALLOCATED: c_int = 10;
const WRONG_RESULT: c_int = 11;
const SIGSYS: c_int = 31;

fn run_case(case: &str) -> Result<()> {
    let device = Device::open("host", &[("threads", 1.into()), ("realtime", true.into())])?;
    let (network, softmax) = (network(&device)?, ops::Softmax::new().prepare(&device)?);
    let (x, mut y, mut z) = ([0.25f32; ROWS * WIDTH], [0.0f32; ROWS * WIDTH], [3.0f32; ROWS * WIDTH]);
    if case != "not reserved" {
        network.reserve_call([Input::new(&x, SHAPE)], [Output::new(&mut y, SHAPE)])?;
    }
    softmax.slices(Input::same_as_output(0), Output::new(&mut z, SHAPE)).reserve_call()?;

    if !matches!(case, "not reserved" | "allocates") {
        forbid_system_calls();
    }
    let before = ALLOCATOR_CALLS.load(Relaxed);
    for _ in 0..1000 {
        network.call([Input::new(&x, SHAPE)], [Output::new(&mut y, SHAPE)])?;
        softmax.slices(Input::same_as_output(0), Output::new(&mut z, SHAPE)).call()?;
    }
    match case {
        "allocates" => drop(case.to_uppercase()),
        "calls the system" => std::thread::yield_now(),
        _ => {}
    }
    let is_right = y == [8.0; ROWS * WIDTH] && z == [1.0 / WIDTH as f32; ROWS * WIDTH];
    let allocated = ALLOCATOR_CALLS.load(Relaxed) != before;
    unsafe { _exit(if allocated { ALLOCATED } else { c_int::from(!is_right) * WRONG_RESULT }) }
}

fn main() -> Result<()> {
    if let Ok(case) = std::env::var("KEEL_TEST_CASE") {
        return run_case(&case);
    }
    for (case, expected) in [
        ("reserved", (Some(0), None)),
        ("not reserved", (Some(ALLOCATED), None)),
        ("allocates", (Some(ALLOCATED), None)),
        ("calls the system", (None, Some(SIGSYS))),
    ] {
        let status = Command::new(std::env::current_exe().unwrap()).env("KEEL_TEST_CASE", case).status().unwrap();
        assert_eq!((status.code(), status.signal()), expected, "the exit status and signal of '{case}'");
        println!("test {case} ... ok");
    }
    Ok(())
}
