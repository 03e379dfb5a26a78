"""Settings: their schema, their layers, and trust in a repo's own."""
