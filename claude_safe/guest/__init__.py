"""What runs inside a sandbox: Python 3.9's standard library, and little of it, since every launch waits."""
