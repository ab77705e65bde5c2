"""Links: which are usable, which are the same, and which lead out of this network."""

import ipaddress
import re
from urllib.parse import urljoin, urlsplit

_LONGEST_LINK = 4_000
_TRACKING = re.compile(
    r"(?:utm_\w*|(?:mc|pk|mtm|ns|at)_(?:cid|eid|campaign|source|medium|content|kwd|m?channel)"
    r"|(?:fb|g|d|ms|tw|y|tt)clid|igshid|_hs(?:enc|mi)|mkt_tok|ref|ref_src|ref_url|cmp|cmpid|ito"
    r"|ncid|ocid|smid|sr_share|wt[._]\w+|xtor|guccounter|tk[.=]rss\w*|(?:source|src|from)=(?:rss|feed).*"
    r")(?:=.*)?",
    re.IGNORECASE,
)
_CONTROLS = re.compile(r"[\x00-\x1f\x7f]")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def to_web_url(link: str, base: str = "") -> str:
    """As an absolute http or https address, or else empty. The password of `base` is left out."""
    if not (link := _CONTROLS.sub("", link.strip()).replace(" ", "%20")):
        return ""
    try:
        if not link.startswith(("http://", "https://")):
            link = urljoin(strip_credentials(base), link)
        parts = urlsplit(link)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return ""
    return link if usable and len(link) <= _LONGEST_LINK else ""


def parse_typed_url(typed: str) -> str:
    """People leave out the scheme, as in example.org/news, and browsers offer feed://."""
    typed = re.sub(r"(?i)^feed:(?://)?", "", typed.strip())
    bare = re.match(r"(?:localhost|[\w-]+(?:\.[\w-]+)+)(?::\d+)?(?:[/?#]|$)", typed)
    return to_web_url(f"https://{typed}" if bare else typed)


def strip_credentials(link: str) -> str:
    return re.sub(r"^(\w+://)[^/?#]*@", r"\1", link)


def host_of(link: str) -> str:
    return (urlsplit(link).hostname or "").removeprefix("www.") if link else ""


def canonical_url(link: str) -> str:
    """Equal for links that differ only in scheme, "www.", a last slash, or tracking.

    A fragment counts, since some sites have a day's posts on one page.
    """
    parts = urlsplit(link)
    port = "" if parts.port in (None, 80, 443) else f":{parts.port}"
    query, fragment = (part and _untracked(part) for part in (parts.query, parts.fragment))
    return f"{host_of(link)}{port}{parts.path.rstrip('/')}?{query}#{fragment}"


def _untracked(pairs: str) -> str:
    return "&".join(sorted(one for one in pairs.split("&") if one and not _TRACKING.fullmatch(one)))


def is_public(address: str) -> bool:
    """An IPv6 address that wraps an IPv4 one is judged by that."""
    found = ipaddress.ip_address(address.partition("%")[0])
    if found.version == 6:
        translated = ipaddress.IPv4Address(int(found) % 2**32) if found in _NAT64 else None
        found = found.ipv4_mapped or found.sixtofour or translated or found
    site_local = found.version == 6 and found.is_site_local
    return found.is_global and not (found.is_multicast or found.is_reserved or site_local)
