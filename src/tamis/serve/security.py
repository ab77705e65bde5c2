"""Security headers, and the checks against cross-site requests and DNS rebinding."""

from functools import lru_cache
from urllib.parse import urlsplit

LOOPBACK = ("localhost", "127.0.0.1", "::1")
SECURITY_HEADERS = {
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
def cross_site_error(host: str, origin: str | None, local: bool) -> str | None:
    """Return why a request with these Host and Origin headers is refused, or None if it is not."""
    host = host.lower()
    # DNS rebinding: another site can point its own name at this machine. Where no token is
    # required, only the Host header reveals that.
    if local and _parse_hostname(host) not in LOOPBACK:
        return "This app answers only as localhost. For other names, give --host."
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
        return "Other sites may not use this app."
    return None


def _parse_hostname(host: str) -> str | None:
    if "@" in host or "/" in host:
        return None
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
