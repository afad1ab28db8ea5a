"""The same two kernels in each language, behind one interface.

`meet` passes data between blocks. In each round one block is late, each thread writes the round's number, and after the
wait it reads what the next block wrote. In `reduce` each thread stores the sum, minimum and maximum of all.
"""

#: How `meet` waits: not at all; for the grid; in two halves; for `p` blocks with backoff; for a block that has left.
NEVER, WHOLE, HALVES, SOME, FORSAKEN = range(5)

THREADS = 128
