"""One case beside the peers."""

from collections.abc import Sequence

import keel
import numpy as np

from measure import Limits, MeasurementError, interleaved_samples
from ops.arrays import Array
from ops.engines import Peer, Unsupported
from ops.timing import Trial
from ops.work import Case
from report import Row

LEAST_RATIO = 0.95
# A peer's variant that is so many times slower than another, and slow enough to matter, gets only its first turn.
_HOPELESS, _SLOW_SECONDS = 4, 0.05
# One that is so many times slower than another in each of the first rounds is left out of the rest.
_OUTCLASSED, _HEATS = 1.4, 3
# A race that is closer than this, whoever leads, gets three times the rounds.
_CLOSE = 1.15


def compare(case: Case, device: keel.Device, limits: Limits | None, rounds: int, with_peers: bool) -> Row:
    work = case.build()
    ours = work.keel.prepare(device)
    expected = [np.array(result) for result in ours.results]  # Later calls may update them in place.
    trials = {}
    for peer in work.peers if with_peers else ():
        try:
            theirs = peer.prepare()
        except Unsupported:
            continue
        check_agreement(expected, peer, theirs.results, work.tolerance)
        trials[peer.name] = Trial(theirs.calls)

    cutoff = max(_HOPELESS * min((trial.estimate for trial in trials.values()), default=0), _SLOW_SECONDS)
    times = {name: trial.estimate * 1e6 for name, trial in trials.items()}
    contenders = {name: trial for name, trial in trials.items() if trial.estimate <= cutoff}
    times |= _race(Trial(ours.calls), contenders, rounds)
    return Row.time(case.name, times.pop("Keel"), times, work.least_microseconds(expected, limits), LEAST_RATIO)


def _race(ours: Trial, peers: dict[str, Trial], rounds: int) -> dict[str, float]:
    """Keel's median time, and each peer's as that times the median of its ratios to Keel's in the same round.

    The machine's speed drifts from round to round, and such pairs cancel that.
    """
    samples = interleaved_samples({"Keel": ours, **peers}, min(rounds, _HEATS))
    best = [min(heat) for heat in zip(*(samples[name] for name in peers), strict=True)]
    finalists = {name: peer for name, peer in peers.items() if np.divide(samples[name], best).min() < _OUTCLASSED}

    def times_after(more_rounds: int) -> dict[str, float]:
        for name, more in interleaved_samples({"Keel": ours, **finalists}, more_rounds).items():
            samples[name] += more
        own = samples["Keel"]
        return {
            name: float(np.median(own) * np.median(np.divide(each, own[: len(each)]))) for name, each in samples.items()
        }

    times = times_after(rounds - _HEATS)
    is_close = peers and 1 / _CLOSE < min(times[name] for name in peers) / times["Keel"] < _CLOSE
    return times_after(2 * rounds) if is_close else times


def check_agreement(expected: Sequence[Array], peer: Peer, results: Sequence[Array], tolerance: float) -> None:
    for index, (ours, theirs) in enumerate(zip(expected, results, strict=True)):
        a, b = np.ravel(ours), np.ravel(peer.arrange(theirs))
        if a.size != b.size:
            raise MeasurementError(f"result {index} has {a.size} elements, and that of {peer.name} has {b.size}")
        if np.array_equal(a, b):
            continue
        is_index = a.dtype in (np.int32, np.int64)
        a, b = a.astype(np.float32), b.astype(np.float32)
        difference = np.sqrt(np.square(a - b).sum() / np.square(b).sum())
        if is_index or not difference <= tolerance:
            raise MeasurementError(f"result {index} differs from that of {peer.name} by {difference:.1e} of its norm")
