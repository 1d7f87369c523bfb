"""What a mode is defined by: its rules as types, with their defaults and limits."""
