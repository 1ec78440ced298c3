//! An audio effect: a spectral gate that takes the hiss out of interleaved stereo.
//!
//! The effect is a graph in a `.keel` file, as a trained network would be. The audio thread runs it on the host's own
//! buffers, with no allocation, lock or system call.

use std::f32::consts::PI;
use std::path::Path;

use keel::ops::{Activation, ActivationKind, Elementwise, ElementwiseOp, Linear};
use keel::{DType, Device, Graph, Input, Op, Output, Result, Tensor};

const CHANNELS: usize = 2;
const FRAMES: usize = 256;
const HISS: f32 = 0.1;

/// Transforms each channel, lets through the frequencies that stand out from the hiss, and transforms back.
fn save_effect(path: &Path) -> Result<()> {
    let host = Device::open("host", &[])?;
    let cosine = |at: usize| {
        let (frequency, frame) = ((at / FRAMES) as f32 + 0.5, (at % FRAMES) as f32 + 0.5);
        (2.0 / FRAMES as f32).sqrt() * (PI * frequency * frame / FRAMES as f32).cos()
    };
    // This kind of cosine transform is its own inverse.
    let basis = Tensor::from_vec(&host, (0..FRAMES * FRAMES).map(cosine).collect(), &[FRAMES, FRAMES])?;

    let graph = Graph::new()?;
    let basis = graph.constant("basis", &basis)?;
    let noisy = graph.input("noisy", DType::F32, &format!("channels {FRAMES}"))?;
    let [spectrum, ..] = Linear::new().node(noisy, basis).add_to(&graph)?;
    let [level, ..] = Elementwise::new(ElementwiseOp::Abs).node(spectrum).add_to(&graph)?;
    let [excess, ..] = Elementwise::new(ElementwiseOp::Sub).scalar(2.5 * HISS as f64).node(level).add_to(&graph)?;
    let [steep, ..] = Elementwise::new(ElementwiseOp::Mul).scalar(30.0).node(excess).add_to(&graph)?;
    let [gated, ..] = Activation::new(ActivationKind::Sigmoid).node(steep).up(spectrum).add_to(&graph)?;
    let [clean, ..] = Linear::new().node(gated, basis).add_to(&graph)?;
    graph.output("clean", clean)?;
    graph.save(path)
}

struct Effect {
    model: Op,
    result: [f32; FRAMES * CHANNELS],
}

impl Effect {
    // Strides say that the channels are interleaved, so nothing is rearranged.
    const SHAPE: &'static [usize] = &[CHANNELS, FRAMES];
    const STRIDES: &'static [usize] = &[1, CHANNELS];

    /// All that allocates happens here, before the audio starts.
    fn load(path: &Path) -> Result<Self> {
        let device = Device::open("host", &[("threads", 1.into()), ("realtime", true.into())])?;
        let model = Graph::load(&device, path)?.compile(&device, &[])?;
        let (silence, mut result) = ([0.0f32; FRAMES * CHANNELS], [0.0f32; FRAMES * CHANNELS]);
        model.reserve_call(
            [Input::strided(&silence, Self::SHAPE, Self::STRIDES)],
            [Output::strided(&mut result, Self::SHAPE, Self::STRIDES)],
        )?;
        Ok(Self { model, result })
    }

    fn process(&mut self, block: &mut [f32]) -> Result<()> {
        self.model.call(
            [Input::strided(block, Self::SHAPE, Self::STRIDES)],
            [Output::strided(&mut self.result, Self::SHAPE, Self::STRIDES)],
        )?;
        block.copy_from_slice(&self.result);
        Ok(())
    }
}

fn signal_to_noise(signal: &[f32], heard: &[f32]) -> f32 {
    let noise: f32 = signal.iter().zip(heard).map(|(signal, heard)| (signal - heard).powi(2)).sum();
    10.0 * (signal.iter().map(|sample| sample * sample).sum::<f32>() / noise).log10()
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let path = std::env::temp_dir().join(format!("denoise-{}.keel", std::process::id()));
    save_effect(&path)?;
    let loaded = Effect::load(&path);
    std::fs::remove_file(&path)?;
    let mut effect = loaded?;

    // A second of two notes at 48 kHz, one on each side, under seeded hiss.
    let note = |at: usize| 0.5 * (2.0 * PI * [440.0, 660.0][at % CHANNELS] * (at / CHANNELS) as f32 / 48e3).sin();
    let music: Vec<f32> = (0..188 * FRAMES * CHANNELS).map(note).collect();
    let mut seed = 1u32;
    let mut hiss = || {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        HISS * 3f32.sqrt() * (seed as f32 / 2f32.powi(31) - 1.0)
    };
    let mut audio: Vec<f32> = music.iter().map(|sample| sample + hiss()).collect();

    let before = signal_to_noise(&music, &audio);
    let play = || audio.chunks_mut(FRAMES * CHANNELS).try_for_each(|block| effect.process(block));
    std::thread::scope(|scope| scope.spawn(play).join().expect("the audio thread panicked"))?;
    let after = signal_to_noise(&music, &audio);
    println!("signal to noise: {before:.1} dB before, {after:.1} dB after");
    assert!(after > before + 3.0, "the gate should at least halve the noise");
    Ok(())
}
