"""Where a request may come from, and what a declared proxy may say about it."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from flask import abort, request

from sidelight.settings import WebSettings, is_loopback
from sidelight.web.context import current

if TYPE_CHECKING:
    from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

_FROM_PROXY = "sidelight.from_proxy"


def trust_proxies(app: "WSGIApplication", web: WebSettings) -> "WSGIApplication":
    """Take the client's address from declared proxies, and from nobody else."""

    def is_proxy(text: str) -> bool:
        address = _address(text)
        return address is not None and any(address in network for network in web.trusted_proxies)

    def forwarded(environ: "WSGIEnvironment", respond: "StartResponse") -> Iterable[bytes]:
        if is_proxy(environ.get("REMOTE_ADDR", "")):
            environ[_FROM_PROXY] = True
            environ["wsgi.url_scheme"] = "https"
            # Each proxy appends the peer that it saw. Whatever comes before that is hearsay.
            for hop in reversed(environ.get("HTTP_X_FORWARDED_FOR", "").split(",")):
                if address := _address(hop):
                    environ["REMOTE_ADDR"] = str(address)
                if not is_proxy(hop):
                    break
        return app(environ, respond)

    return forwarded


def address_of(web: WebSettings, port: int) -> str:
    """What to type into a browser."""
    if web.trusted_proxies and web.host_names:
        return f"https://{web.host_names[0]}"
    host = web.host_names[0] if web.host_names else web.host
    scheme = "https" if web.tls_certificate else "http"
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


def is_from_proxy() -> bool:
    return _FROM_PROXY in request.environ


def require_known_route_in() -> None:
    web = current().settings.web
    peer = str(_address(request.remote_addr or ""))
    if web.trusted_proxies and not (is_from_proxy() or web.tls_certificate or is_loopback(peer)):
        abort(403, "Sidelight is served through a proxy. Use the proxy's address.")
    # A web page elsewhere can point its own name at 127.0.0.1, but it cannot change Host.
    if is_loopback(web.host) or web.host_names:
        host = _host_name()
        if not is_loopback(host) and host not in {name.lower() for name in web.host_names}:
            abort(400, "This host name is not served. Add it to web.host_names in the settings.")


def _host_name() -> str:
    try:
        return urlsplit(f"//{request.host}").hostname or ""
    except ValueError:
        return ""


def _address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text.strip())
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
