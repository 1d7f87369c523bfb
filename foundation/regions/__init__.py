"""Which region owns writes, and whether this one may write. Unused without the REGION setting."""
