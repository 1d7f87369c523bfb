"""`lifecycle` moves seasons by the clock, `transitions` by hand, and `finalize` pays out."""
