"""This package's endpoints. They translate between HTTP and the functions that do the work."""
