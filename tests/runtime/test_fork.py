"""A forked process, which is `multiprocessing`'s default on Linux before Python 3.14."""

import subprocess
import sys

import pytest

SCRIPT = """if True:
    import multiprocessing, numpy, scops

    def attempt(number):
        try:
            return actions[number]()
        except scops.Error as error:
            return type(error).__name__, "spawn" in str(error)

    def in_a_child(numbers):
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(*pool.map_async(attempt, numbers).get(100), sep="\\n")

    actions = [lambda: int(scops.device("cpu").array([7]).get()[0])]
    in_a_child([0])
    device = scops.device("cpu")
    arrays = [device.array([5]), device.array([6])]
    actions += [scops.devices, lambda: device.zeros(1), lambda: arrays.pop().get(), lambda: scops.prp(9941)]
    in_a_child(range(5))
    print(arrays[1].get()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_a_child_works_if_it_was_forked_before_the_drivers_were_loaded_and_is_told_of_spawn_if_after(tmp_path):
    shown = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path, text=True)
    assert shown.splitlines() == ["7", *5 * ["('DeviceError', True)"], "6"]
