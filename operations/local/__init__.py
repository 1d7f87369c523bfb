"""A whole install on one machine: the code behind `flowrank up`."""
