//! Here each rank is a thread.

use keel::{ops, Atomic, Comparison, DType, Group, Now, Result, Signal, Status, Tensor};

use crate::support::*;

fn on_two_ranks(body: fn(Group) -> Result<()>) {
    let name = unique_name();
    std::thread::scope(|scope| {
        for rank in 0..2 {
            let name = &name;
            scope.spawn(move || {
                Group::join(&host(), name, rank, 2, &[("timeout_ns", LONG.into())], LONG).and_then(body).unwrap()
            });
        }
    });
}

#[test]
fn ranks_reduce_and_split() {
    on_two_ranks(|group| {
        let x = vector(group.device(), &[1.0 + group.rank() as f32]);
        ops::AllReduce::new().op(ops::AllReduceOp::Sum).prepare_for(&group)?.tensors(&x, &x).run(Now)?;
        assert_eq!((floats(&x), group.size(), group.facts()?.int("machines")?), (vec![3.0], 2, 1));
        let alone = group.split((group.rank() == 1).then_some(0), 0)?;
        assert_eq!(alone.map(|part| (part.rank(), part.size())), (group.rank() == 1).then_some((0, 1)));
        let machine = group.split_by_machine()?;
        machine.barrier(&queue(group.device()))?.wait(LONG)?;
        group.barrier(Now)?;
        if group.rank() == 0 {
            machine.abort("out of coffee")?;
        }
        assert_fails(machine.barrier(Now), Status::PeerLost, "out of coffee");
        group.barrier(Now)
    });
}

#[test]
fn ranks_reach_each_others_heap() {
    on_two_ranks(|group| {
        let (heap, host, peer) = (group.heap(), group.device(), 1 - group.rank());
        let (inbox, counts) = unsafe { (heap.allocate(DType::F32, &[1])?, heap.allocate(DType::I64, &[3])?) };
        assert_fails(inbox.borrow::<f32>(), Status::InvalidArgument, "another process");
        let (own, arrived, queue) = (vector(host, &[10.0 + group.rank() as f32]), Signal::new(&counts, 0), queue(host));
        let held = heap.hold_until(arrived, Comparison::Eq, 5, LONG, &queue)?;
        heap.put_signal(peer, Some((&inbox, &own)), arrived, Atomic::Add(5), Now)?;
        assert_eq!((heap.wait_until(arrived, Comparison::Gt, 0, LONG)?, floats(&inbox)), (5, vec![10.0 + peer as f32]));
        held.wait(LONG)?;

        group.barrier(Now)?;
        heap.put(peer, &inbox, &vector(host, &[-1.0]), &queue)?;
        heap.get(peer, &own, &inbox, &queue)?;
        heap.quiet(Some(&queue), LONG)?;
        heap.fence()?;
        assert_eq!((floats(&own), floats(&heap.map(peer, &inbox)?)), (vec![-1.0], vec![-1.0]));

        let element = Signal::new(&counts, 1);
        let swap = Atomic::CompareSwap { expected: 0b0110, value: 9 };
        let changes =
            [Atomic::Set(0b1100), Atomic::Or(0b0110), Atomic::And(0b0111), swap, Atomic::Xor(1), Atomic::Fetch];
        let before = changes.map(|change| heap.atomic(peer, element, change).unwrap());
        assert_eq!(before, [0, 0b1100, 0b1110, 0b0110, 9, 8]);
        let (ones, previous) = (Tensor::from_vec(host, vec![1i64; 3], &[3])?, Tensor::zeros(host, DType::I64, &[3])?);
        heap.atomic_each(peer, &counts, Atomic::Add(&ones), Some(&previous), Now)?;
        assert_eq!(previous.to_vec::<i64>()?, [5, 8, 0]);
        heap.free(&counts)?;
        assert_eq!(counts.to_vec::<i64>()?, [6, 9, 1]);
        Ok(())
    });
}

#[test]
fn without_a_launcher_the_world_is_this_process_and_there_is_no_mpi() {
    assert_eq!(Group::world(&host(), &[], LONG).unwrap().size(), 1);
    assert_fails(
        unsafe { Group::adopt_mpi(&host(), std::ptr::null(), &[], LONG) },
        Status::InvalidArgument,
        "communicator",
    );
    assert_fails(unsafe { Group::adopt_mpi_fortran(&host(), 0, &[], LONG) }, Status::Unavailable, "MPI");
}
