"""Games and modes from a TOML file: `reading` it, `planning` the changes, `applying` them."""
