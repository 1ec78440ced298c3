//! Safe code cannot free or touch memory that a command, a link or another process is using.

use std::mem::forget;
use std::sync::{mpsc, Arc};
use std::thread;
use std::time::Duration;

use keel::ops::{self, ElementwiseOp};
use keel::{DType, Graph, Now, Piece, Queue, Status, Tensor};

use crate::support::*;

#[test]
fn memory_outlives_its_tensor_while_a_command_needs_it() {
    let (host, owners) = (host(), Arc::new(()));
    let (queue, memory, y) = (suspended_queue(&host), vector(&host, &[7.0]), vector(&host, &[0.0]));
    let x = unsafe { Tensor::wrap(&host, memory.desc(), owners.clone()) }.unwrap();
    forget(y.copy_from(&x, &queue).unwrap());
    drop(x);
    assert_eq!(Arc::strong_count(&owners), 2);
    queue.resume().unwrap();
    assert_eq!((floats(&y), Arc::strong_count(&owners)), (vec![7.0], 1));
}

#[test]
fn forgetting_an_event_and_its_queue_does_not_free_the_tensors() {
    let host = host();
    let (queue, x, y) = (suspended_queue(&host), vector(&host, &[7.0]), vector(&host, &[0.0]));
    forget(y.copy_from(&x, &queue).unwrap());
    forget(queue);
    assert_fails(y.try_borrow::<f32>(), Status::WouldBlock, "in use");
    assert_fails(y.clone().reshape(&[1, 1]).unwrap().try_borrow::<f32>(), Status::WouldBlock, "in use");
    assert_fails(x.try_borrow_mut::<f32>(), Status::WouldBlock, "in use");
    assert_eq!(*x.try_borrow::<f32>().unwrap(), [7.0]);
    host.close(LONG).unwrap();
    y.try_borrow_mut::<f32>().unwrap();
}

#[test]
fn a_borrow_keeps_commands_away_even_once_it_is_forgotten() {
    let host = host();
    let (queue, x, y, (link, _peer)) = (queue(&host), vector(&host, &[1.0]), vector(&host, &[0.0]), linked_pair());
    let reading = x.borrow::<f32>().unwrap();
    y.copy_from(&x, Now).unwrap();
    assert_fails(x.fill(2.0, &queue), Status::InvalidState, "borrowed");
    assert_fails(x.clone().write(&[2.0f32]), Status::InvalidState, "borrowed");
    assert_fails(x.borrow_mut::<f32>(), Status::InvalidState, "borrowed");
    assert_fails(link.receive(0, [&x], None), Status::InvalidState, "borrowed");
    assert_fails(ops::Softmax::new().prepare(&host).unwrap().run([&y], [&x], Now), Status::InvalidState, "borrowed");
    drop(reading);

    forget(x.borrow_mut::<f32>().unwrap());
    assert_fails(y.copy_from(&x, &queue), Status::InvalidState, "borrowed");
    assert_fails(link.send(0, [&x], None), Status::InvalidState, "borrowed");
    assert_fails(Graph::new().unwrap().constant("x", &x), Status::InvalidState, "borrowed");
    assert_fails(x.to_vec::<f32>(), Status::InvalidState, "borrowed");
    assert_eq!(*y.try_borrow_mut::<f32>().unwrap(), [1.0]);
}

#[test]
fn views_conflict_only_where_they_may_overlap() {
    let x = vector(&host(), &[0.0; 6]);
    let (front, back) = (x.slice(0, ..3).unwrap(), x.slice(0, 3..).unwrap());
    let _held = front.borrow_mut::<f32>().unwrap();
    back.fill(1.0, Now).unwrap();
    back.slice_by(0, -1, i64::MIN, -1).unwrap().fill(1.0, Now).unwrap();
    assert_fails(back.view(&[2], Some(&[-1]), 0).unwrap().fill(1.0, Now), Status::InvalidState, "");
    assert_fails(back.view(&[1], None, -1).unwrap().fill(1.0, Now), Status::InvalidState, "");
}

#[test]
fn a_command_keeps_exactly_its_own_bytes() {
    let host = host();
    let (queue, x) = (suspended_queue(&host), Tensor::zeros(&host, DType::U8, &[600]).unwrap());
    let parts: Vec<_> = (0..30).map(|length| length * (length + 3) / 2..length * (length + 5) / 2).collect();
    parts.iter().for_each(|part| drop(x.slice(0, part.clone()).unwrap().fill(1.0, &queue).unwrap()));
    for at in 0..600 {
        let is_in_use = x.slice(0, at..=at).unwrap().try_borrow::<u8>().is_err();
        assert_eq!(is_in_use, parts.iter().any(|part| part.contains(&at)), "byte {at}");
    }
}

#[test]
fn a_call_with_no_queue_waits_for_the_commands_before_it() {
    let host = host();
    let (queue, x, y) = (suspended_queue(&host), vector(&host, &[1.0]), vector(&host, &[0.0]));
    y.copy_from(&x, &queue).unwrap();
    thread::scope(|scope| {
        let overwriting = scope.spawn(|| x.write(&[2.0f32]));
        thread::sleep(BRIEF);
        assert!(!overwriting.is_finished());
        queue.resume().unwrap();
    });
    assert_eq!((floats(&x), floats(&y)), (vec![2.0], vec![1.0]));
}

#[test]
fn a_queue_waits_for_another_even_after_its_first_wait_was_cancelled() {
    let host = host();
    let (first, second, x, y) = (suspended_queue(&host), queue(&host), vector(&host, &[0.0]), vector(&host, &[0.0]));
    x.fill(1.0, &first).unwrap();
    let cancelled = x.fill(2.0, &second).unwrap();
    second.cancel().unwrap();
    assert_fails(cancelled.wait(LONG), Status::Cancelled, "");
    let copied = y.copy_from(&x, &second).unwrap();
    assert_fails(copied.wait(BRIEF), Status::Timeout, "");
    first.resume().unwrap();
    assert_eq!(floats(&y), [1.0]);
}

#[test]
fn cancelling_cannot_part_a_command_from_its_wait() {
    let host = host();
    let (first, x) = (suspended_queue(&host), vector(&host, &[0.0]));
    x.fill(1.0, &first).unwrap();
    // The wait fills this queue, so that its command is left waiting for room.
    let second = Queue::new(&host, &[("depth", 1.into())]).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| x.fill(2.0, &second).unwrap());
        eventually(|| second.facts().unwrap().int("submitted") == Ok(1));
        let cancelled = second.cancel();
        first.resume().unwrap();
        assert_fails(cancelled, Status::WouldBlock, "room");
    });
    assert_eq!(floats(&x), [2.0]);
}

#[test]
fn a_callback_uses_its_queues_tensors_in_order_and_cannot_keep_them() {
    let host = host();
    let (queue, other, (sender, seen)) = (suspended_queue(&host), suspended_queue(&host), mpsc::channel());
    let (x, y) = (vector(&host, &[0.0]), vector(&host, &[0.0]));
    y.fill(1.0, &other).unwrap();
    for value in [1.0, 2.0] {
        x.fill(value, &queue).unwrap();
        let (x, y, sender) = (x.clone(), y.clone(), sender.clone());
        let look = move || (floats(&x)[0], x.borrow::<f32>().is_ok(), y.to_vec::<f32>().is_ok());
        queue.callback(move || sender.send(look()).or(Ok(()))).unwrap();
    }
    queue.resume().unwrap();
    queue.synchronize(LONG).unwrap();
    assert_eq!(seen.try_iter().collect::<Vec<_>>(), [(1.0, false, false), (2.0, true, false)]);
}

#[test]
fn a_constant_can_never_be_written_again() {
    let host = host();
    let storage = Tensor::zeros(&host, DType::F32, &[2, 2]).unwrap();
    let weight = storage.slice(0, ..1).unwrap();
    assert!(ops::Linear::new().bits(3).constant_weight(&weight).prepare(&host).is_err());
    weight.fill(1.0, Now).unwrap();

    let graph = Graph::new().unwrap();
    graph.constant("weight", &weight).unwrap();
    assert_fails(storage.slice(0, 1..).unwrap().fill(1.0, Now), Status::InvalidState, "constant");
    assert_fails(graph.find_constant("weight").unwrap().write(&[0.0f32; 2]), Status::InvalidState, "constant");
    assert_fails(weight.borrow_mut::<f32>(), Status::InvalidArgument, "read-only");

    let bias = vector(&host, &[1.0]);
    ops::Linear::new().constant_bias(&bias).prepare(&host).unwrap();
    assert_fails(bias.fill(0.0, &queue(&host)), Status::InvalidState, "constant");
}

#[test]
fn a_forgotten_receive_keeps_its_piece_until_the_message_comes() {
    let ((near, far), x) = (linked_pair(), vector(&host(), &[0.0; 2]));
    forget(near.receive(0, [Piece::new(&x, 4, 4).unwrap()], None).unwrap());
    assert_fails(x.try_borrow::<f32>(), Status::WouldBlock, "in use");
    x.slice(0, ..1).unwrap().try_borrow_mut::<f32>().unwrap()[0] = 4.0;
    far.send_slice(0, &[5.0f32], LONG).unwrap();
    assert_eq!(*x.borrow::<f32>().unwrap(), [4.0, 5.0]);
}

#[test]
fn a_slice_is_left_alone_once_its_receive_has_timed_out() {
    let ((near, far), mut first, mut second) = (linked_pair(), [0u8], [0u8]);
    assert_fails(near.receive_slice(0, &mut first, Duration::ZERO), Status::Timeout, "withdrawn");
    far.send_slice(0, &[9u8], LONG).unwrap();
    near.receive_slice(0, &mut second, LONG).unwrap();
    assert_eq!((first, second), ([0], [9]));
}

#[test]
fn a_receive_that_a_full_queue_refuses_leaves_its_pieces_and_its_message_alone() {
    const BYTES: usize = 16 << 20;
    let (host, mock, (near, far)) = (host(), mock(0), linked_pair());
    // A piece off the host takes a second command, which waits for room while the message is moving.
    let full = Queue::new(&mock, &[("depth", 1.into()), ("submit_timeout_ns", 500_000.into())]).unwrap();
    let (front, back) = (Tensor::zeros(&host, DType::U8, &[BYTES]).unwrap(), vector(&mock, &[0.0]));
    let sent = Tensor::from_vec(&host, vec![1u8; BYTES], &[BYTES]).unwrap();
    far.send(0, [&sent, &vector(&host, &[5.0])], None).unwrap();
    near.probe(0).unwrap().wait(LONG).unwrap();
    let received = near.receive(0, [&front, &back], Some(&full)).or_else(|error| {
        assert_eq!((error.status(), front.try_borrow::<u8>()?[0]), (Status::WouldBlock, 0));
        near.receive(0, [&front, &back], Some(&queue(&mock)))
    });
    received.unwrap().wait(LONG).unwrap();
    assert_eq!((front.borrow::<u8>().unwrap()[BYTES - 1], floats(&back)), (1, vec![5.0]));
}

/// Random steps on random parts of one tensor, over three queues and none, give what doing them in order gives.
#[test]
fn uses_take_effect_in_the_order_of_their_calls() {
    const SIZE: usize = 16;
    let host = host();
    let (queues, x) = ([queue(&host), queue(&host), queue(&host)], vector(&host, &[1.0; SIZE]));
    let subtract = ops::Elementwise::new(ElementwiseOp::Sub).prepare(&host).unwrap();
    let (mut model, mut seed) = ([1.0f32; SIZE], 2027u64);
    let mut below = |limit: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) as usize % limit
    };
    for round in 0..40 {
        queues.iter().for_each(|queue| queue.suspend(LONG).unwrap());
        for step in 0..50 {
            let (count, queue) = (1 + below(4), &queues[below(3)]);
            let (to, from) = (below(SIZE - count + 1), below(SIZE - count + 1));
            let part = |start: usize| x.view(&[count], None, start as isize).unwrap();
            if to.abs_diff(from) < count {
                part(to).fill(f64::from(step), queue).unwrap();
                model[to..to + count].fill(step as f32);
            } else {
                subtract.tensors(&part(to), &part(to)).b(&part(from)).run(queue).unwrap();
                (0..count).for_each(|at| model[to + at] -= model[from + at]);
            }
        }
        (0..3).for_each(|turn| queues[(round + turn) % 3].resume().unwrap());
        assert_eq!(*x.borrow::<f32>().unwrap(), model, "round {round}");
    }
}

#[test]
fn threads_that_race_are_refused_and_never_see_half_a_write() {
    let host = host();
    let x = Tensor::zeros(&host, DType::F32, &[1 << 12]).unwrap();
    thread::scope(|scope| {
        for value in [1.0, 2.0, 3.0] {
            let (queue, x) = (queue(&host), &x);
            scope.spawn(move || {
                for _ in 0..200 {
                    let uniform = |all: &[f32]| assert!(all.iter().all(|&element| element == all[0]));
                    let written = if value == 1.0 { x.fill(value, Now) } else { x.fill(value, &queue).map(drop) };
                    for result in [written, x.borrow().map(|all| uniform(&all))] {
                        assert!(result.map_or_else(|error| error.status() == Status::InvalidState, |()| true));
                    }
                }
            });
        }
    });
}

#[test]
fn handles_are_send_and_sync() {
    fn check<T: Send + Sync>() {}
    check::<(keel::Device, Tensor, Queue, keel::Event, keel::Op, Graph, keel::Facts, keel::Watch, keel::Error)>();
    check::<(keel::Link, keel::Listener, keel::Message, keel::Region, keel::Request<keel::Link>, keel::Share)>();
    check::<(keel::Group, keel::Logger, keel::profile::Trace, keel::custom::Registration, keel::RefMut<f32>)>();
    check::<(keel::Input, keel::Output, ops::Prepared<ops::Linear>, keel::profile::DeviceSubscription)>();
}
