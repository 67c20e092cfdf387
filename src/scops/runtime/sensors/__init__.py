"""What a card says of its own state, through its maker's library or amdgpu's files. Nothing here changes a setting."""

from scops.runtime.sensors.card import Sensors
from scops.runtime.sensors.nvml import nvidia_driver
from scops.runtime.sensors.reading import Process, Reading

__all__ = ["Process", "Reading", "Sensors", "nvidia_driver"]
