"""Runs a scan so that a stop or a crash costs little: it saves the top list, and which templates that covers."""

import contextlib
from functools import partial

import numpy as np
from numpy.typing import NDArray

from scops.base.errors import DamagedFile
from scops.base.job import CheckpointDir, JobContext, SavePolicy
from scops.base.store import Format, Record
from scops.science.cw.scan import Covered, Scan
from scops.science.cw.top import Leaders

FORMAT, SUFFIX = Format("cw-checkpoint", 1), ".ckpt"


def run_resumably(scan: Scan, files: CheckpointDir, context: JobContext) -> Leaders:
    """Raises Stopped once it has saved. The caller removes the checkpoint when the result is safe."""
    path, grid = files.path(SUFFIX), scan.grid
    shape, saves = [grid.f0.count, grid.f1.count], SavePolicy(context, files.folder, limits_cost=True)

    def decode(record: Record) -> tuple[Covered, NDArray[np.uint32]]:
        with contextlib.suppress(KeyError, TypeError, ValueError):
            if (record.fields["search"], record.fields["templates"]) == (files.stem, shape):
                cells = np.frombuffer(record.blobs["cells"], "<u4").reshape(scan.top.shape)
                return Covered(*map(int, record.fields["covered"])), cells
        raise DamagedFile(f"{path} holds another search than its name says, or a part of it is missing")

    def save(covered: Covered) -> None:
        cells = scan.top.so_far(range(covered.whole, covered.begun)).astype("<u4").tobytes()
        FORMAT.write(path, Record({"search": files.stem, "templates": shape, "covered": covered}, {"cells": cells}))

    def between_batches(covered: Covered) -> None:
        if context.stop.status is not None:
            saves.stop(partial(save, covered), f"after {covered.share_of(grid):.1%} of the templates")
        if saves.is_due():
            saves.save_if_possible(partial(save, covered))

    with files.reserved():
        earlier = Covered()
        if found := files.load(path, FORMAT, decode, ", and the search starts again"):
            earlier, cells = found
            scan.top.restore(cells)
            context.reporter.notice(f"Resuming after {earlier.share_of(grid):.1%} of the templates")
        return scan.run(context.reporter, earlier, between_batches)
