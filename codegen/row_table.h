/* Where the rows are that run-time ids choose from a state, for a kernel that works on them in place. */
#pragma once

#include "codegen/lowering.h"

/* Adds the launch that makes the table, and returns its address: for each id of a get_rows or set_rows of a
 * read, an int64_t row of the state's pool. See RowTableArguments. */
Address launch_row_table(Lowering *lowering, const Node *indexed, Address ids);
