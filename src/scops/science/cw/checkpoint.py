"""Runs a scan so that a stop or a crash costs little: it saves the top list, and which templates that covers."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from scops.base.job import JobContext, SavePolicy
from scops.base.store import Format, Record
from scops.science.cw.scan import Covered, Scan
from scops.science.cw.top import Leaders
from scops.science.search_files import SearchFiles

FORMAT = Format("cw-checkpoint", 1)


def run_resumably(scan: Scan, files: SearchFiles, context: JobContext) -> Leaders:
    """Runs a scan from its checkpoint, which the caller removes later. Raises Stopped once it has saved."""
    path, grid = files.checkpoint, scan.grid
    shape, saves = [grid.f0.count, grid.f1.count], SavePolicy(context, files.folder, limits_cost=True)

    def decode(record: Record) -> tuple[Covered, NDArray[np.uint32]] | None:
        if (record.fields["search"], record.fields["templates"]) != (files.stem, shape):
            return None
        cells = np.frombuffer(record.blobs["cells"], "<u4").reshape(scan.top.shape)
        return Covered(*map(int, record.fields["covered"])), cells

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
        if found := files.saved_state(FORMAT, decode):
            earlier, cells = found
            scan.top.restore(cells)
            context.reporter.notice(f"Resuming after {earlier.share_of(grid):.1%} of the templates")
        return scan.run(context.reporter, earlier, between_batches)
