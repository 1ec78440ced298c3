//! What the compiler must refuse, each for the reason that its code gives.
//!
//! A borrow cannot outlive its tensor:
//! ```compile_fail,E0505
//! fn free(tensor: keel::Tensor) -> f32 {
//!     let elements = tensor.borrow::<f32>().unwrap();
//!     drop(tensor);
//!     elements[0]
//! }
//! ```
//!
//! Nor can a slice outlive its borrow:
//! ```compile_fail,E0515
//! fn escape(tensor: &keel::Tensor) -> &[f32] {
//!     let elements = tensor.borrow::<f32>().unwrap();
//!     &elements
//! }
//! ```
//!
//! Borrowed memory cannot go into a queue, where forgetting the event would end the borrow:
//! ```compile_fail,E0277
//! fn queue(op: &keel::Op, queue: &keel::Queue, x: keel::Input, y: keel::Output) {
//!     op.run([x], [y], queue);
//! }
//! ```
//!
//! Nor into a request that outlasts its call:
//! ```compile_fail,E0277
//! fn receive(link: &keel::Link, buffer: &mut [u8]) {
//!     std::mem::forget(link.receive(0, [buffer], None));
//! }
//! ```
//!
//! Nor into a callback:
//! ```compile_fail,E0373
//! fn call_back(queue: &keel::Queue) {
//!     let local = [0u8];
//!     queue.callback(|| Ok(println!("{local:?}")));
//! }
//! ```
//!
//! An output cannot be touched while it is bound:
//! ```compile_fail,E0502
//! fn alias(op: &keel::Op, mut x: [f32; 2]) {
//!     op.call([keel::Input::new(&x, &[2])], [keel::Output::new(&mut x, &[2])]);
//! }
//! ```
//!
//! A callback runs on another thread:
//! ```compile_fail,E0277
//! fn call_back(queue: &keel::Queue, count: std::rc::Rc<()>) {
//!     queue.callback(move || Ok(drop(count)));
//! }
//! ```
//!
//! A range ends on the thread that began it:
//! ```compile_fail,E0277
//! fn send(range: keel::profile::Range) {
//!     std::thread::spawn(move || drop(range));
//! }
//! ```
//!
//! A tile's elements stay within the tile:
//! ```compile_fail,E0521
//! fn keep(tile: &keel::custom::Tile, kept: &std::sync::Mutex<&'static [f32]>) {
//!     *kept.lock().unwrap() = tile.input(0, ..).unwrap();
//! }
//! ```
//!
//! Not every byte is a `bool`:
//! ```compile_fail,E0277
//! fn truths(tensor: &keel::Tensor) {
//!     tensor.borrow::<bool>();
//! }
//! ```
//!
//! Only `unsafe` code lets another process write:
//! ```compile_fail,E0133
//! fn export(tensor: &keel::Tensor) {
//!     tensor.export(&[]);
//! }
//! ```
