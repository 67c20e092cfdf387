import ctypes
import os
import signal
import sys
import threading
import time

import pytest

from scops.base.stop import stop_on_signals


@pytest.fixture
def handle_before():
    """Sets what a signal does before scops takes it over."""
    previous = {}

    def set_handler(name, handler):
        number = getattr(signal, name, None) or pytest.skip(f"there is no {name} here")
        previous[number] = signal.signal(number, handler)
        return number

    yield set_handler
    for number, handler in previous.items():
        signal.signal(number, handler)


@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGHUP", 143)])
def test_a_signal_is_only_a_request_even_when_repeated_and_its_old_handler_returns(name, status, handle_before):
    heard = []
    number = handle_before(name, lambda number, frame: heard.append(number))
    with stop_on_signals() as stop:
        assert stop.status is None
        signal.raise_signal(number)
        signal.raise_signal(number)
        assert (stop.status, heard) == (status, [])
    signal.raise_signal(number)
    assert heard == [number]


def test_under_nohup_a_closed_terminal_does_not_stop_the_work(handle_before):
    number = handle_before("SIGHUP", signal.SIG_IGN)
    with stop_on_signals() as stop:
        signal.raise_signal(number)
    assert stop.status is None


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows ends a session through a window")
def test_a_shutdown_of_windows_is_a_request_and_waits_for_the_save():
    user32 = ctypes.WinDLL("user32")
    user32.FindWindowExW.restype = ctypes.c_void_p
    if not user32.CreateWindowExW(0, "STATIC", "trial", 0, 0, 0, 0, 0, None, None, None, None):
        pytest.skip("there are no windows here, as under Wine without a graphics driver")
    with stop_on_signals() as stop:
        window, owner = ctypes.c_void_p(), ctypes.c_ulong()
        while owner.value != os.getpid():  # other processes of scops have such a window too
            window = ctypes.c_void_p(user32.FindWindowExW(None, window, "STATIC", "scops"))
            assert user32.GetWindowThreadProcessId(window, ctypes.byref(owner))
        assert (user32.SendMessageW(window, 0x11, None, None), stop.status) == (1, None)  # it may yet be called off
        (shutdown := threading.Thread(target=user32.SendMessageW, args=(window, 0x16, 1, None))).start()
        while stop.status is None and shutdown.is_alive():
            time.sleep(0.01)
        assert (stop.status, shutdown.is_alive()) == (143, True)
    shutdown.join()
