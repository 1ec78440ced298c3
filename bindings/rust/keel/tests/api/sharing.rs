use keel::{DType, Event, Now, Result, Status, Tensor};

use crate::support::*;

#[test]
fn another_process_waits_for_an_event_and_writes_the_tensor() -> Result<()> {
    let host = host();
    if let Some(tokens) = argument_from_parent() {
        let (tensor, event) = tokens.split_once(' ').unwrap();
        let x = unsafe { Tensor::import(&host, tensor, LONG) }?;
        Event::import(event, LONG)?.wait(LONG)?;
        assert_fails(x.borrow::<f32>(), Status::InvalidArgument, "another process");
        return x.write(&[floats(&x)[0] + 1.0]);
    }
    let (x, queue) = (Tensor::shareable(&host, DType::F32, &[1])?, suspended_queue(&host));
    let borrowed = x.borrow::<f32>()?;
    assert_fails(unsafe { x.export(&[]) }, Status::InvalidState, "borrowed");
    drop(borrowed);

    let (filled, share) = (x.fill(41.0, &queue)?.export(&[])?, unsafe { x.export(&[]) }?);
    queue.resume()?;
    let tokens = format!("{} {}", share.token(), filled.token());
    run_in_child("sharing::another_process_waits_for_an_event_and_writes_the_tensor", &tokens);
    assert_eq!((floats(&x), share.facts()?.int("imports")?), (vec![42.0], 1));
    assert_fails(x.borrow::<f32>(), Status::InvalidArgument, "another process");
    Ok(())
}

#[test]
fn neither_side_can_write_a_frozen_export() -> Result<()> {
    let host = host();
    let x = Tensor::shareable(&host, DType::F32, &[1])?;
    x.fill(3.0, &queue(&host))?;
    assert!(x.export_frozen(&[("read_only", false.into())]).is_err());
    let share = x.export_frozen(&[])?;
    let imported = unsafe { Tensor::import(&host, share.token(), LONG) }?;
    assert_eq!((floats(&imported), &*x.borrow::<f32>()?), (vec![3.0], &[3.0][..]));
    assert_fails(x.fill(1.0, Now), Status::InvalidState, "exported");
    assert_fails(imported.fill(1.0, Now), Status::InvalidArgument, "read-only");
    share.revoke()?;
    assert_fails(unsafe { Tensor::import(&host, share.token(), LONG) }, Status::PermissionDenied, "");
    assert_fails(vector(&host, &[1.0]).export_frozen(&[]), Status::InvalidArgument, "shareable");
    Ok(())
}
