"""The host service: one per data directory. It starts on demand and ends with the last sandbox."""
