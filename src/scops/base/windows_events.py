"""Hears when Windows closes the console, logs the user off or shuts down. Only Windows imports it."""

import contextlib
import ctypes
import sys
import threading
from collections.abc import Callable, Iterator
from ctypes import c_int, c_size_t, c_ssize_t, c_uint, c_void_p, wintypes

assert sys.platform == "win32"

_CONSOLE_CLOSE, _SHUTDOWN = 2, 6  # control events
_WM_QUERYENDSESSION, _WM_QUIT, _WM_ENDSESSION = 0x11, 0x12, 0x16
_WINDOW_PROCEDURE = -4
_TOLD_FIRST = 0x3FF  # the highest level for a program, so that its workers are still there to save
_Procedure = ctypes.WINFUNCTYPE(c_ssize_t, c_void_p, c_uint, c_size_t, c_ssize_t)


@contextlib.contextmanager
def before_the_end(save: Callable[[], object]) -> Iterator[None]:
    """Another thread calls `save`, and Windows ends the process as soon as that returns."""

    def on_event(event: int) -> bool:
        if is_end := event in (_CONSOLE_CLOSE, _SHUTDOWN):
            save()
        return is_end

    kernel32, handler = ctypes.windll.kernel32, ctypes.WINFUNCTYPE(c_int, wintypes.DWORD)(on_event)
    listening = threading.Event()
    thread = threading.Thread(target=_listen, args=(save, listening), daemon=True)
    thread.start()
    listening.wait()
    kernel32.SetProcessShutdownParameters(_TOLD_FIRST, 0)
    kernel32.SetConsoleCtrlHandler(handler, True)
    try:
        yield
    finally:
        kernel32.SetConsoleCtrlHandler(handler, False)
        ctypes.windll.user32.PostThreadMessageW(thread.native_id, _WM_QUIT, None, None)


def _listen(save: Callable[[], object], listening: threading.Event) -> None:
    """Only a service gets the shutdown as a control event. Any other program needs a window, which stays hidden."""
    user32 = ctypes.WinDLL("user32")  # a copy of its own, as the types of results are set on it
    user32.CreateWindowExW.restype = c_void_p
    default = _Procedure(("DefWindowProcW", user32))

    def on_message(window: int, message: int, is_ending: int, details: int) -> int:
        if message == _WM_QUERYENDSESSION:  # without a reason to show, Windows waits only five seconds
            user32.ShutdownBlockReasonCreate(c_void_p(window), "scops is saving its work")
        elif message == _WM_ENDSESSION:
            if is_ending:
                save()
            user32.ShutdownBlockReasonDestroy(c_void_p(window))
        return int(default(window, message, is_ending, details))

    procedure, message = _Procedure(on_message), wintypes.MSG()
    try:
        window = c_void_p(user32.CreateWindowExW(0, "STATIC", "scops", 0, 0, 0, 0, 0, None, None, None, None))
        user32.SetWindowLongPtrW(window, _WINDOW_PROCEDURE, procedure)
    finally:
        listening.set()
    while user32.GetMessageW(ctypes.byref(message), None, 0, 0) > 0:
        user32.DispatchMessageW(ctypes.byref(message))
    user32.DestroyWindow(window)
