"""The one place where a failure becomes words and an exit code."""

import errno
import sys
from collections.abc import Callable
from contextlib import suppress

from claude_safe import __version__
from claude_safe.cli import output
from claude_safe.errors import Error

REMEDIES = {
    errno.ENOSPC: "Free some disk space, then try again.",
    errno.EDQUOT: "Free some disk space, then try again.",
    errno.EROFS: "Make it writable, or set CLAUDE_SAFE_DATA_DIR to a place that is.",
    errno.EACCES: "Correct its permissions, or set CLAUDE_SAFE_DATA_DIR to a place that you may write.",
}


def exit_code_of(command: Callable[[], object]) -> int:
    try:
        command()
        return 0
    except SystemExit as ending:
        return int(ending.code or 0)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return 141
    except Error as error:
        output.error(error)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
        output.error(Error(cause, REMEDIES.get(error.errno or 0, "Correct that, then try again.")))
    except Exception as error:
        output.error(Error(f"This is a bug in claude-safe: {error!r}.", f"Please report it, with {_write_report()}."))
    finally:
        with suppress(OSError):
            sys.stdout.flush()
    return 1


def _write_report() -> str:
    import tempfile
    import traceback

    with tempfile.NamedTemporaryFile("w", prefix="claude-safe-", suffix=".log", delete=False) as file:
        file.write(f"claude-safe {__version__} on {sys.platform}, Python {sys.version}\n\n{traceback.format_exc()}")
    return file.name
