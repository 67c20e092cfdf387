"""What a card says of its own state, through its maker's library or amdgpu's files. Nothing here changes a setting."""

from scops.runtime.sensors.card import AVERAGING_SECONDS, Sensors
from scops.runtime.sensors.nvml import nvidia_driver
from scops.runtime.sensors.reading import Process, Reading

__all__ = ["AVERAGING_SECONDS", "Process", "Reading", "Sensors", "nvidia_driver"]
