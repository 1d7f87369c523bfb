"""The managers' screens. `console.admin` imports each, which registers it."""
