"""From a sender's JSON to a committed event: `submission`, then `admission`, then `accept`."""
