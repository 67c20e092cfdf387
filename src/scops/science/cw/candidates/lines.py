"""Tells instrumental lines from waves."""

import math
from dataclasses import replace

import numpy as np

from scops.science.cw.demodulation import demodulated, two_f
from scops.science.cw.observation import CwObservation, Whitened
from scops.science.cw.setting import Setting

_MARGIN = 8.0  # of 2F, times the root of the segments. Noise hardly ever takes so much from a wave.
_MOST_EXCESS = 1.1  # of resampling over demodulation. More has leaked in from a very loud line further off.
_TONES_A_BIN, _SAMPLES_AN_SFT, _PADDING = 4, 2, 4  # of the scan for a steady tone, which so loses under a tenth


class LineVeto:
    """A wave is louder in all detectors together than in any one. A line is louder in its own."""

    def __init__(self, setting: Setting, data: Whitened) -> None:
        self._setting, self._data, self._used = setting, data, setting.sfts_used()
        self._names, detectors = np.unique(setting.times.detectors, return_inverse=True)
        numbers = setting.segment_numbers
        self._parts = np.where(numbers < 0, -1, numbers * len(self._names) + detectors)
        self._tones: dict[tuple[str, int], float] = {}

    def judged(
        self, observation: CwObservation, f0: float, f1: float, value: float, left_out: str | None
    ) -> tuple[dict[str, float | None], bool]:
        """Each detector's 2F, and whether the template is a line. `value` is the 2F that the search has found.

        A detector that is left out may have a line there, which could vouch for one in another detector. So the
        template must then also fit better than any steady tone, which has no Doppler shift (Zhu et al. 2017).
        """
        setting, whole = self._setting, replace(observation, data=self._data)
        parts = two_f(whole, f0, f1, self._parts)
        sums = np.bincount(np.arange(parts.size) % len(self._names), parts, len(self._names))
        alone = {
            name: each
            for name, each in zip(self._names.tolist(), sums.tolist(), strict=True)
            if name in self._used and name != left_out
        }
        margin = _MARGIN * math.sqrt(len(setting.segments))
        joint = two_f(whole, f0, f1, setting.segment_numbers).sum()
        own = two_f(observation, f0, f1, setting.segment_numbers).sum() if left_out else joint
        is_line = max(alone.values()) > min(joint, own) + margin or value > _MOST_EXCESS * own + margin
        if left_out and not is_line:
            track = observation.geometry.frequencies(f0, f1, observation.f2) * observation.duration * _TONES_A_BIN
            steps = range(math.floor(track.min()), math.ceil(track.max()) + 1)
            tones = (self._tone(name, step) for name in alone for step in steps)
            is_line = any(tone > own for tone in tones)
        return {name: alone.get(name) for name in self._used}, bool(is_line)

    def _tone(self, name: str, step: int) -> float:
        """The power of the loudest steady tone within half a step, on the scale of 2F."""
        if (name, step) not in self._tones:
            setting, data, place = self._setting, self._data, step / _TONES_A_BIN
            used = np.flatnonzero((setting.times.detectors == name) & (setting.segment_numbers >= 0))
            times = (setting.times.middles[used] - setting.times.middles[0]) / setting.times.duration
            _, firsts, segments = np.unique(setting.segment_numbers[used], return_index=True, return_inverse=True)
            amplitudes = np.sqrt(data.weights[used] / np.bincount(segments, data.weights[used])[segments])
            samples = np.rint(_SAMPLES_AN_SFT * (times - times[firsts][segments])).astype(int)
            series = np.zeros((firsts.size, _PADDING * (samples.max() + 1)), complex)
            terms = amplitudes * demodulated(data, used, np.full(used.size, place), place * times)
            np.add.at(series, (segments, samples), terms)
            # On noise, a tone has two degrees of freedom in a segment, and 2F has four.
            self._tones[name, step] = float((2 * np.abs(np.fft.fft(series)) ** 2 + 2).sum(axis=0).max())
        return self._tones[name, step]
