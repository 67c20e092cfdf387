// The row kernels that every engine has. Each arithmetic's file of rows gives their layout and ownership.
#include "chosen_rows.h"

SCALAR_KERNEL void square_rows(ROW_PARAMETERS) { walk_pairs(ROW_ARGUMENTS, spectrum, SQUARE); }

// Leaves `data` as it is, and writes its whole transform to `spectrum`, as [pair][register][work-item].
SCALAR_KERNEL void transform_rows(ROW_PARAMETERS) { walk_pairs(ROW_ARGUMENTS, spectrum, TRANSFORM); }

SCALAR_KERNEL void multiply_rows(ROW_PARAMETERS) { walk_pairs(ROW_ARGUMENTS, spectrum, MULTIPLY); }
