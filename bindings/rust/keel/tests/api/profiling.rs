use keel::profile::{self, Range, Trace};
use keel::{ops, Result};

use crate::support::*;

#[test]
fn a_trace_and_the_statistics_show_the_work() -> Result<()> {
    if argument_from_parent().is_none() {
        run_in_child("profiling::a_trace_and_the_statistics_show_the_work", "");
        return Ok(());
    }
    let (host, folder) = (host(), Folder::new());
    let (queue, x, softmax) = (queue(&host), vector(&host, &[1.0]), ops::Softmax::new().prepare(&host)?);
    softmax.apply([&x])?;
    profile::reset_statistics()?;
    let trace = Trace::new(&[("folder", folder.0.to_str().unwrap().into()), ("capacity", (1 << 20).into())])?;
    trace.warm_up()?;
    trace.start()?;
    {
        let (_outer, _step) = (Range::begin("thread range")?, queue.range("queue range")?);
        softmax.tensors(&x, &x).run(&queue)?;
        profile::mark("thread mark")?;
        queue.mark("queue mark")?;
    }
    queue.synchronize(LONG)?;
    trace.stop()?;
    profile::mark("too late")?;

    assert_eq!(profile::statistics()?.facts("operators")?.facts("softmax")?.facts("execute")?.int("count")?, 1);
    assert_eq!(trace.facts()?.facts("operators")?.facts("host")?.facts("softmax")?.int("count")?, 1);
    let path = folder.0.join("trace.json");
    Trace::load(&folder.0)?.write(&path)?;
    let json = std::fs::read_to_string(path).unwrap();
    assert!(["thread range", "queue range", "thread mark", "queue mark"].iter().all(|text| json.contains(text)));
    assert!(!json.contains("too late") && !json.contains("\"finished\":false"), "{json}");
    Ok(())
}
