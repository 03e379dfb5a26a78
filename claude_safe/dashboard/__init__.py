"""The Textual app: a second front end on the same operations."""
