"""Files, locks and signals, as every layer needs them."""

import fcntl
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from claude_safe.errors import Error

Say = Callable[[str], None]

INTERRUPTS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
PACKAGE = Path(__file__).parent


def unheard(text: str) -> None:
    """A `Say` for where nobody is reading."""


def asset(name: str) -> Path:
    """A file that the wheel carries in the package, and a checkout beside it."""
    return PACKAGE / name if (PACKAGE / name).exists() else PACKAGE.parent / name


def digest(*values: object) -> str:
    """A short name for these values."""
    import hashlib  # it loads OpenSSL, which `ls` can do without

    return hashlib.sha256(ascii(values).encode()).hexdigest()[:32]


def identity(data: Path) -> str:
    """Tells this data directory from one of the same path on another laptop, where both use one machine."""
    file = data / "identity"
    if not file.is_symlink():
        data.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):  # a link is made whole, and only once
            file.symlink_to(os.urandom(6).hex())
    return os.readlink(file)


def socket_directory() -> Path:
    """For other programs' sockets, whose paths must be short."""
    base = os.environ.get("XDG_RUNTIME_DIR") or ("/tmp" if os.getuid() else "/run")
    directory = Path(base, f"claude-safe-{os.getuid()}")
    directory.mkdir(mode=0o700, exist_ok=True)
    if directory.lstat().st_uid != os.getuid():
        raise Error(f"{directory} belongs to another user.", "Set XDG_RUNTIME_DIR to a directory of your own.")
    return directory


def raise_file_limit() -> None:
    """Each task takes a socket or more, and a Mac starts with 256 descriptors."""
    import resource

    least, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (10240, 65536):  # a Mac refuses more than the first
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(least, wanted if most < 0 else min(most, wanted)), most))


def company_certificates() -> list[str]:
    """Those in the files that the user's variables name, and no key that is beside them."""
    named = sorted({os.environ.get(name, "") for name in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")})
    text = "".join(Path(path).read_text(errors="replace") for path in named if os.path.isfile(path))
    return list(dict.fromkeys(re.findall(r"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----", text)))


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    """After a crash or a full disk, the file holds either its old content or the new."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if path.exists() else mode), "wb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode & mode | path.stat().st_mode & 0o111)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def stamp(path: Path | str) -> tuple[int, int] | None:
    """It changes when the file does, or when a directory's entries do."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


def write_files(directory: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(os.fsencode(text))


@contextmanager
def locked(path: Path, patience: float | None = None) -> Iterator[None]:
    """Hold a lock that ends with the process. After `patience` seconds, raises BlockingIOError."""
    deadline = time.monotonic() + (patience or 0)
    with path.open("a") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | (0 if patience is None else fcntl.LOCK_NB))
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.005)
        yield


def is_locked(path: Path) -> bool:
    """It makes no file, and two that ask at once do not see each other."""
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        return False
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C until the block ends. Child processes and new threads inherit the delay."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, INTERRUPTS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def meanwhile(job: Callable[[], object]) -> Iterator[None]:
    """Run a job beside the block. It always runs to its end, so that a rollback never races it."""
    failures: list[Exception] = []

    def run() -> None:
        try:
            job()
        except Exception as error:
            failures.append(error)

    thread = threading.Thread(target=run)
    try:
        with uninterrupted():
            thread.start()
        yield
    finally:
        with uninterrupted():
            thread.join()
    if failures:
        raise failures[0]


def detach(
    argv: list[str], stdout: IO[Any], env: dict[str, str], stdin: int = subprocess.DEVNULL, keep: Sequence[int] = ()
) -> subprocess.Popen[bytes]:
    """Start a process that outlives this command and its terminal, with none of our signals blocked."""
    before = signal.pthread_sigmask(signal.SIG_SETMASK, [])
    try:
        streams: dict[str, Any] = {"stdin": stdin, "stdout": stdout, "stderr": stdout, "pass_fds": keep}
        return subprocess.Popen(argv, env=env, cwd="/", start_new_session=True, **streams)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
