"""From a file as someone saved it to events as the API takes them. Nothing here stores anything."""
