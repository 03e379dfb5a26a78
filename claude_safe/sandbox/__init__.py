"""Sandboxes: the spec, the runtimes that honour it, and the door into a running one."""
