"""Messages to a game's own servers, in the Standard Webhooks format."""
