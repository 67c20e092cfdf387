"""A pytest plug-in for what Wine 8 does differently from Windows."""

import _winapi
import ctypes

del _winapi.CopyFile2  # Wine aborts on it, and shutil can do without
# The first window starts Wine's desktop, which would inherit a test's pipes and never close them.
ctypes.windll.user32.GetDesktopWindow()
