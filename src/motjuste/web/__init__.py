"""The web UI and the HTTP API. They require the `web` extra."""
