"""Security headers, and the checks against cross-site requests and DNS rebinding."""

from functools import lru_cache
from urllib.parse import urlsplit

LOOPBACK = ("localhost", "127.0.0.1", "::1")
STRICT_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


@lru_cache(64)
def foreign(host: str, origin: str | None, local: bool) -> str | None:
    """Why a request with these headers is refused, if another site may have sent it."""
    host = host.lower()
    # Another site can point its own name at this machine. Without a token, only the name tells.
    if local and _name_in(host) not in LOOPBACK:
        return "This app answers only as localhost. For other names, give --host."
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
        return "Other sites may not use this app."
    return None


def _name_in(host: str) -> str | None:
    try:
        return None if "@" in host or "/" in host else urlsplit(f"//{host}").hostname
    except ValueError:
        return None
