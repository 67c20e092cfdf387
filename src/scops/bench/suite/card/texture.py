"""Reads of an image."""

import numpy as np

from scops.bench.suite.builtin import Builtin, unavailable_if_refused
from scops.bench.suite.card.patterns import Patterns, noise, source
from scops.bench.suite.card.sizes import Sizes
from scops.runtime.device import Device

_SIDE, _ACROSS, _DOWN = 256, 37, 13
_GROUP_WIDTH = 16
SOURCE = source("texture.cl", SIDE=_SIDE, ACROSS=_ACROSS, DOWN=_DOWN)


class Texture(Builtin):
    """Cached reads of an image's float4 texels: by the texture units on OpenCL and CUDA, from plain memory on HIP."""

    name, group, unit = "texture", "card", "GB/s"

    def setup(self, device: Device) -> None:
        sizes = Sizes.of(device, self.quick)
        if sizes.limits.is_cpu:
            self.tests = "Cached reads of an image's float4 texels, in software: a CPU has no texture units."
        texels = (noise((_SIDE, _SIDE, 4), np.uint32) % 256).astype(np.float32)  # so that their sums are exact
        with unavailable_if_refused():
            self._image = device.image(texels)
        self._reads = 16 if sizes.limits.is_cpu else 64
        layers = max(1, sizes.limits.compute_units // 2)
        self._expected = np.zeros_like(texels)
        for i in range(self._reads):
            self._expected += np.roll(texels, (-i * _DOWN, -i * _ACROSS), (0, 1))
        self._patterns, self._kernel = Patterns(device), device.build(SOURCE)["add_texels"]
        self._sums = device.zeros((layers, *texels.shape), np.float32)
        self._items, self._group = (_SIDE, layers * _SIDE), (_GROUP_WIDTH, sizes.group // _GROUP_WIDTH)
        self.work = self._sums.nbytes * self._reads / 1e9
        self.arguments = f"{_SIDE} x {_SIDE} texels, each read {self._reads} times for every two compute units"

    def step(self) -> None:
        self._kernel(self._image, self._sums, self._reads, global_size=self._items, local_size=self._group)

    def check(self) -> bool:
        return self._patterns.repeats(self._sums, self._expected)
