"""`worktodo.add` and its kin, whose lines are moved to the end of their work file once they are all there.

A box is renamed first, so that whoever adds to it afterwards makes a new one.
"""

import time
from pathlib import Path

from scops.base import store
from scops.gimps import lck, text_files
from scops.gimps.files.in_place import Activity, BeingWritten
from scops.gimps.files.worktodo import WorkFile, drop_box_paths

_OPEN_SECONDS = 0.05  # for a program that had found the box under its old name to have it open


class DropBoxes:
    """The drop boxes of one work file. Every method raises StorageError."""

    def __init__(self, file: WorkFile) -> None:
        self._file = file
        paths = drop_box_paths(file.path)
        self._taken = paths[0]
        self._activities = {path: Activity(path) for path in paths}

    def exist(self) -> bool:
        return any(map(store.status, self._activities))

    def is_half_moved(self) -> bool:
        """Whether a move is incomplete. Meanwhile a line that ran and left the work file would come in again."""
        return store.status(self._taken) is not None

    def take_in(self) -> None:
        """Moves their lines to the work file. Hold its lock, and load it first. Raises Locked."""
        for box in filter(store.status, self._activities):
            if box != self._taken:
                with lck.held(box):
                    self._lines_of(box)
                    file = self._file
                    if busy := file.unfinished or file.activity.unfinished(ends_line=True, is_open_ended=True):
                        raise busy
                    with store.trying_to(f"take in {box}"):
                        store.replace(box, self._taken)
                    self._activities[self._taken] = Activity(self._taken)
                time.sleep(_OPEN_SECONDS)
            self._move_lines()

    def _move_lines(self) -> None:
        self._file.add(self._lines_of(self._taken))
        if self._activities[self._taken].look():
            raise BeingWritten(self._taken)
        text_files.delete(self._taken)

    def _lines_of(self, box: Path) -> list[str]:
        """The lines of a box. Raises BeingWritten unless they are all there."""
        activity = self._activities[box]
        activity.look()
        spans = [span for span in text_files.spans(text_files.read(box)) if span.text]
        ends_line = not spans or spans[-1].end < spans[-1].after
        if unfinished := activity.unfinished(ends_line, is_open_ended=False):
            raise unfinished
        if activity.look():
            raise BeingWritten(box)
        return [span.text for span in spans]
