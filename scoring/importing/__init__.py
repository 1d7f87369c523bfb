"""A file of scores, from its bytes to the boards. `run` joins the steps; `reading` has the file."""
