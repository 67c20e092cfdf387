"""Arrays that are lent to other libraries and borrowed from them: on a fake driver, and with the real libraries."""

import gc
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import scops

SCRIPT = Path(__file__).with_name("fakes") / "sharing_checks.py"
CHECKS = [
    "lent_by_dlpack",
    "lent_memory_outlives_its_array_and_is_never_pooled",
    "lent_by_the_interface",
    "borrowed",
    "borrowed_memory_lasts_until_its_work_has_ended",
    "neighbours_of_a_slice_are_left_alone",
    "shared_arrays_keep_in_step_with_the_current_streams",
    "refusals",
]
# It reads x, dawdles for milliseconds, and only then writes: work that is not ordered after it sees the old values.
SOURCE = """
kernel void slow_add(global int *x, int amount) {
    int old = x[get_global_id(0)];
    uint v = old;
    for (int i = 0; i < 3000000; i++) v = v * v + i;
    x[get_global_id(0)] = old + amount + (v == 0 && amount == 0);
}
"""


@pytest.fixture(scope="module")
def outcome(fake_machine):
    return fake_machine(SCRIPT, *CHECKS)


@pytest.mark.parametrize("check", CHECKS)
def test_sharing_follows_the_protocols(outcome, check):
    assert check in outcome.stdout.split(), outcome.stderr


def test_opencl_says_why_it_cannot_share(cpu):
    x = cpu.zeros(3)
    assert not hasattr(x, "__cuda_array_interface__")
    with pytest.raises(BufferError, match="api='cuda'"):
        x.__dlpack__()
    with pytest.raises(scops.Error, match="api='cuda'"):
        cpu.borrow(SimpleNamespace(__cuda_array_interface__={}))
    with pytest.raises(scops.Error, match=r"device\.array\(\)"):
        cpu.borrow(np.zeros(3))


def test_numpy_can_ask_any_api_for_a_copy(device):
    assert np.from_dlpack(device.array([1.5, 2.5]), device="cpu").tolist() == [1.5, 2.5]


@pytest.fixture(params=["cupy", "torch"])
def peer(request, gpu):
    if gpu.api != "cuda":
        pytest.skip("only CUDA shares memory with these")
    library, card = pytest.importorskip(request.param), gpu.empty(1).__dlpack_device__()[1]
    if request.param == "cupy":
        library.cuda.Device(card).use()
        return SimpleNamespace(
            library=library,
            ones=lambda: library.ones(64, np.int32),
            side_stream=lambda: library.cuda.Stream(non_blocking=True),
            dawdle=lambda: library.ones(1 << 26, np.float32).cumsum().sort(),
            by_interface=library.asarray,
        )
    if not library.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    library.cuda.set_device(card)
    return SimpleNamespace(
        library=library,
        ones=lambda: library.ones(64, dtype=library.int32, device="cuda"),
        side_stream=lambda: library.cuda.stream(library.cuda.Stream()),
        dawdle=lambda: library.cuda._sleep(20_000_000),
        by_interface=lambda x: library.as_tensor(x, device="cuda"),
    )


@pytest.mark.parametrize("way", ["directly", "borrowed"])
def test_a_kernel_takes_its_turn_among_another_librarys_work(gpu, peer, way):
    slow_add = gpu.compile(SOURCE)["slow_add"]

    def take_turns():
        theirs = peer.ones()
        x = theirs if way == "directly" else gpu.borrow(theirs)
        for _ in range(3):
            peer.dawdle()
            theirs *= 2
            slow_add(x, 1, global_size=64)
        return (theirs + 0).tolist()

    assert take_turns() == [15] * 64
    with peer.side_stream():
        assert take_turns() == [15] * 64


@pytest.mark.parametrize("way", ["dlpack", "interface"])
def test_another_library_shares_an_array_in_order_and_keeps_it_alive(gpu, peer, way):
    slow_add = gpu.compile(SOURCE)["slow_add"]
    with peer.side_stream():
        x = gpu.zeros(64, np.int32)
        slow_add(x, 3, global_size=64)
        theirs = peer.library.from_dlpack(x) if way == "dlpack" else peer.by_interface(x)
        theirs *= 2
        peer.dawdle()
        theirs *= 2
        slow_add(x, 1, global_size=64)
        assert_array_equal(x.get(), 13)
        del x
        gc.collect()
        gpu.empty(64, np.int32).fill(-1)
        gpu.trim()
        assert theirs.tolist() == [13] * 64


def test_another_librarys_array_is_checked_like_any_other(gpu, peer):
    slow_add = gpu.compile(SOURCE)["slow_add"]
    with pytest.raises(scops.Error, match=r"'x'.*not C-contiguous"):
        slow_add(peer.ones()[::2], 1, global_size=32)
    with pytest.raises(scops.Error, match=r"'x'.*not of float"):
        slow_add(peer.ones() / 2, 1, global_size=32)


def test_the_cuda_array_interface_alone_is_enough(gpu, peer):
    theirs = peer.ones()
    x = gpu.borrow(SimpleNamespace(keep=theirs, __cuda_array_interface__=theirs.__cuda_array_interface__))
    x.fill(4)
    assert theirs.tolist() == [4] * 64
