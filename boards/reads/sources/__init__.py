"""The places that a read can come from. `boards.reads.dispatch` chooses among them."""
