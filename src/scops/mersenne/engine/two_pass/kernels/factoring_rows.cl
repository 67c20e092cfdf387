// The row kernels of P-1's stage 2. Each arithmetic's file of rows gives their layout and ownership.
//
// Layout  `spectrum` and the first parameter are whole transforms, as transform_rows writes them, and must not overlap.
// Cost    Beside the row pass's own traffic, each reads or writes two transforms.
#include "chosen_rows.h"

// Multiplies `data` by the difference of two numbers. The transform is linear, so they are subtracted as they stand.
SCALAR_KERNEL void multiply_rows_by_difference(global cx *subtracted, ROW_PARAMETERS) {
  walk_pairs(ROW_ARGUMENTS, subtracted, MULTIPLY_DIFFERENCE);
}

// transform_rows into `stored`, and multiply_rows, in one pass.
SCALAR_KERNEL void store_and_multiply_rows(global cx *stored, ROW_PARAMETERS) {
  walk_pairs(ROW_ARGUMENTS, stored, STORE_AND_MULTIPLY);
}
