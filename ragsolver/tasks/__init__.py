"""What each command does with one row. A task writes no file; `Solver` runs it."""
