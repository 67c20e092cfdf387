"""Readings through the real binding of NVML, from a fake library."""

from scops.runtime.sensors import Sensors

READ = """
import scops, scops.runtime.sensors as sensors
for name in scops.devices()[0].id, "GPU-unknown":
    card = sensors.Sensors(name)
    print(card.load(), card.joules(), card.used_bytes(), card.is_exclusive())
print(sensors.nvidia_driver())
"""


def test_readings_are_in_plain_units_and_none_where_the_driver_has_none(fake_machine):
    process = fake_machine("-c", READ)
    assert process.stdout.splitlines() == [f"0.5 1500.0 {3 << 30} False", "None None None False", "580.1.2"], process


def test_a_device_of_another_maker_has_no_readings():
    assert Sensors("cpu").load() is None
