use keel::{Envelope, Link, Listener, Piece, Result, Status, Tags};

use crate::support::*;

#[test]
fn pieces_are_gathered_and_scattered_in_a_queues_order() -> Result<()> {
    let (host, (near, far)) = (host(), linked_pair());
    let (queue, x, y, z) =
        (queue(&host), vector(&host, &[0.0; 2]), vector(&host, &[1.0, 2.0]), vector(&host, &[0.0; 3]));
    let _region = far.register(&z)?;
    assert_eq!(far.facts()?.int("regions")?, 1);
    x.fill(7.0, &queue)?;
    near.send(0x12, [Piece::from(&x), Piece::new(&y, 4, 4)?], Some(&queue))?;
    let received = far.receive(Tags { tag: 0x10, mask: 0xf0 }, [&z], None)?;
    assert_eq!((received.wait(LONG)?, floats(&z)), (Envelope { tag: 0x12, bytes: 12 }, vec![7.0, 7.0, 2.0]));
    near.close(LONG)?;
    assert_fails(far.receive_slice(0, &mut [0u8], LONG), Status::PeerClosed, "");
    Ok(())
}

#[test]
fn a_large_message_waits_for_room_and_a_probe_gives_its_size() -> Result<()> {
    let ((near, far), sent) = (linked_pair(), (0..1 << 18).collect::<Vec<i64>>());
    std::thread::scope(|scope| {
        scope.spawn(|| near.send_slice(3, &sent, LONG).unwrap());
        assert_fails(far.receive_slice(3, &mut [0i64; 4], LONG), Status::TooSmall, "");
        let message = far.probe(Tags::ANY)?.wait(LONG)?;
        let mut received = vec![0i64; message.envelope().bytes / 8];
        message.receive_slice(&mut received, LONG)?;
        assert!(received == sent);
        Ok(())
    })
}

#[test]
fn a_closed_listener_fails_its_accepts_and_frees_its_address() -> Result<()> {
    let listener = Listener::bind("shm:", &[])?;
    let accepting = listener.accept()?;
    listener.close()?;
    assert_fails(accepting.wait(LONG), Status::Closed, "");
    assert_fails(Link::connect(listener.address(), &[], BRIEF)?.wait(LONG), Status::NotFound, "");
    assert_eq!(keel::transports()?.facts("transports")?.facts("shm")?.int("available")?, 1);
    Ok(())
}
