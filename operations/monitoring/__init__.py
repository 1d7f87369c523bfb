"""What an operator reads: `/metrics`, the health probes and the console's charts."""
