"""Drives FlowRank, and optionally Nakama, over HTTP. See README.md in this directory."""
