"""A ChatGPT subscription. Its refresh token is single-use, so the host's own file stays its one owner."""

import base64
import json
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from claude_safe.errors import Error
from claude_safe.system import write_atomically

CLIENT = "app_EMoamEEZ73f0CkXaXp7hrann"  # Codex's public OAuth client
MARGIN = 120  # seconds before its end at which a token counts as expired
EXPIRED = Error("The ChatGPT login has expired.", "Run `codex login` on the host.")


def headers(file: Path, rejected: Mapping[str, str] | None) -> dict[str, str]:
    """The file is read each time, since Codex on the host may have refreshed it. The caller runs one at a time."""
    try:
        saved = json.loads(file.read_bytes())
        if _headers(saved) == rejected or _expiry(saved["tokens"]["access_token"]) < time.time() + MARGIN:
            saved["tokens"] |= _refresh(saved["tokens"]["refresh_token"])
            saved["last_refresh"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
            write_atomically(file.resolve(), json.dumps(saved, indent=2).encode())
        return _headers(saved)
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise EXPIRED from None


def _headers(saved: dict[str, Any]) -> dict[str, str]:
    tokens = saved["tokens"]
    return {"authorization": f"Bearer {tokens['access_token']}", "chatgpt-account-id": tokens.get("account_id") or ""}


def _expiry(token: str) -> float:
    return (
        float(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "==")).get("exp", "inf"))
        if "." in token
        else 1e18
    )


def _refresh(token: str) -> dict[str, str]:
    import urllib.error
    import urllib.request

    url = os.environ.get("CODEX_REFRESH_TOKEN_URL_OVERRIDE", "https://auth.openai.com/oauth/token")
    body = json.dumps({"client_id": CLIENT, "grant_type": "refresh_token", "refresh_token": token}).encode()
    try:
        with urllib.request.urlopen(
            urllib.request.Request(url, body, {"Content-Type": "application/json"}), timeout=60
        ) as answer:
            fresh = json.load(answer)
    except urllib.error.HTTPError as error:
        raise (EXPIRED if error.code < 500 else error) from None
    return {name: fresh[name] for name in ("id_token", "access_token", "refresh_token") if fresh.get(name)}
