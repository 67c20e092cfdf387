"""Ctrl-C for a child process. Windows has no signal for one process: it sends an event to all on a console."""

import contextlib
import signal
import subprocess
import sys

OWN_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # the `creationflags` that such a child needs
_PRESS = """
import ctypes
kernel = ctypes.windll.kernel32
print("ready", flush=True)
process = int(input())
kernel.FreeConsole()
assert kernel.AttachConsole(process)
assert kernel.SetConsoleCtrlHandler(None, True) and kernel.GenerateConsoleCtrlEvent(0, 0)
"""


@contextlib.contextmanager
def keyboard():
    """Yields a function that presses Ctrl-C once for a process. It is ready beforehand, so that it acts at once."""
    if sys.platform != "win32":
        yield lambda process: process.send_signal(signal.SIGINT)
        return
    with subprocess.Popen([sys.executable, "-c", _PRESS], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as sender:
        sender.stdout.readline()
        yield lambda process: sender.communicate(b"%d\n" % process.pid)
    assert sender.returncode == 0
