"""Running an install: commands, `up`, `serve`, backups, checks, monitoring and regions."""
