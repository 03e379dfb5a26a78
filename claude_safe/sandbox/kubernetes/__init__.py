"""Sandboxes as pods. Its library is an extra, and loads only when it is used."""
