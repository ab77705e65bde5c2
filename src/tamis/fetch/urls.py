"""Validating and normalising URLs, and telling public IP addresses from private ones."""

import ipaddress
import re
from urllib.parse import urljoin, urlsplit

_MAX_URL_LENGTH = 4_000
_TRACKING_PARAMETER = re.compile(
    r"(?:utm_\w*|(?:mc|pk|mtm|ns|at)_(?:cid|eid|campaign|source|medium|content|kwd|m?channel)"
    r"|(?:fb|g|d|ms|tw|y|tt)clid|igshid|_hs(?:enc|mi)|mkt_tok|ref|ref_src|ref_url|cmp|cmpid|ito"
    r"|ncid|ocid|smid|sr_share|wt[._]\w+|xtor|guccounter|tk[.=]rss\w*|(?:source|src|from)=(?:rss|feed).*"
    r")(?:=.*)?",
    re.IGNORECASE,
)
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f]")
_STARTS_WITH_HOST = re.compile(r"(?:localhost|[\w-]+(?:\.[\w-]+)+)(?::\d+)?(?:[/?#]|$)")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def to_web_url(url: str, base: str = "") -> str:
    """Return an absolute http or https URL, or "" if there is none.

    A relative URL is resolved against `base`, and does not inherit its credentials.
    """
    url = _CONTROL_CHARACTERS.sub("", url.strip()).replace(" ", "%20")
    if not url:
        return ""
    try:
        if not url.startswith(("http://", "https://")):
            url = urljoin(strip_credentials(base), url)
        parts = urlsplit(url)
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return ""
    return url if is_usable and len(url) <= _MAX_URL_LENGTH else ""


def parse_typed_url(text: str) -> str:
    """Like `to_web_url`, but also accept a feed:// URL, or one without a scheme."""
    text = re.sub(r"(?i)^feed:(?://)?", "", text.strip())
    return to_web_url(f"https://{text}" if _STARTS_WITH_HOST.match(text) else text)


def strip_credentials(url: str) -> str:
    """Remove the user name and password from a URL."""
    return re.sub(r"^(\w+://)[^/?#]*@", r"\1", url)


def host_of(url: str) -> str:
    """Return a URL's host without "www.", or "" if it has none."""
    return (urlsplit(url).hostname or "").removeprefix("www.") if url else ""


def canonical_url(url: str) -> str:
    """Return a key that ignores the scheme, "www.", a trailing slash and tracking parameters.

    The fragment is kept, since some sites have a day's posts on one page.
    """
    parts = urlsplit(url)
    port = "" if parts.port in (None, 80, 443) else f":{parts.port}"
    query = _strip_tracking(parts.query)
    fragment = _strip_tracking(parts.fragment)
    return f"{host_of(url)}{port}{parts.path.rstrip('/')}?{query}#{fragment}"


def is_public(address: str) -> bool:
    """Return whether an IP address is on the public internet.

    An IPv6 address that embeds an IPv4 address is judged by the IPv4 one.
    """
    ip = ipaddress.ip_address(address.partition("%")[0])
    if ip.version == 6:
        translated = ipaddress.IPv4Address(int(ip) % 2**32) if ip in _NAT64 else None
        ip = ip.ipv4_mapped or ip.sixtofour or translated or ip
    is_site_local = ip.version == 6 and ip.is_site_local
    return ip.is_global and not (ip.is_multicast or ip.is_reserved or is_site_local)


def _strip_tracking(query: str) -> str:
    if not query:
        return ""
    kept = (pair for pair in query.split("&") if pair and not _TRACKING_PARAMETER.fullmatch(pair))
    return "&".join(sorted(kept))
