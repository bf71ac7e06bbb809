"""Ask a web service, and keep its address's secrets out of every message."""

import base64
import html
import json
import re
from collections.abc import Mapping
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth
from urllib3 import Retry

from rail_det.errors import RailDetError

_LARGEST_REPLY_BYTES = 256 << 20
_TIMEOUT_S = 60
_RETRIES = Retry(
    3,
    backoff_factor=0.3,
    status_forcelist=(429, 500, 502, 503, 504),
    raise_on_status=False,
    respect_retry_after_header=False,
)
_QUOTED_LETTERS = 200
# The protocols' own parameters. Any other may be a key.
_PUBLIC = {
    "service",
    "request",
    "version",
    "typename",
    "typenames",
    "outputformat",
    "srsname",
    "count",
    "f",
    "where",
    "outfields",
    "outsr",
}


def is_url(source: object) -> bool:
    return bool(re.match(r"https?://", str(source), re.IGNORECASE))


def shown(url: str) -> str:
    """A service's address without its query or login, which may hold a token."""
    scheme, _, rest = re.split(r"[?#]", url)[0].partition("://")
    return f"{scheme}://{rest.rpartition('@')[2]}"


class Service:
    def __init__(self, url: str) -> None:
        self.address = shown(url)
        try:
            parts = urlsplit(url)
        except ValueError:
            raise RailDetError(f"{self.address} is not a web address.") from None
        self.query = dict(parse_qsl(parts.query))
        self.session = requests.Session()
        for scheme in ("http://", "https://"):
            self.session.mount(scheme, HTTPAdapter(max_retries=_RETRIES))
        self._secrets = [value for key, value in self.query.items() if key.lower() not in _PUBLIC]
        if parts.username is not None:
            user, password = unquote(parts.username), unquote(parts.password or "")
            login = base64.b64encode(f"{user}:{password}".encode()).decode()
            self.session.auth = HTTPBasicAuth(user.encode(), password.encode())
            self._secrets += [password or user, login]

    def error(self, what: str, said: str = "") -> RailDetError:
        """``said`` comes from the server or a library, and may repeat the request."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            escaped = json.dumps(secret)[1:-1]
            forms = (
                quote_plus(quote_plus(secret)),
                quote_plus(secret),
                quote(secret),
                quote(secret, safe=""),
            )
            for form in (
                *forms,
                html.escape(secret),
                escaped.replace("/", "\\/"),
                escaped,
                secret.replace(" ", "+"),
                secret,
            ):
                said = re.sub(re.escape(form), "…", said, flags=re.IGNORECASE)
        said = re.sub(
            r"(?i)(token|key|password|secret)(=|%3D)[^&\s]+", r"\1=…", said
        )  # a server may cut it short
        said = " ".join(re.sub(r"<[^>]*>", " ", said).split())[:_QUOTED_LETTERS]
        return RailDetError(f"{self.address} {what}{f': {said}' if said else '.'}")

    def get(self, query: Mapping[str, object], address: str | None = None) -> bytes:
        """A busy server is asked again a few times."""
        parameters = {key: str(value) for key, value in query.items()}
        try:
            with self.session.get(
                address or self.address, params=parameters, timeout=_TIMEOUT_S, stream=True
            ) as reply:
                body = bytearray()
                for block in reply.iter_content(1 << 20):
                    body += block
                    if len(body) > _LARGEST_REPLY_BYTES:
                        raise self.error(f"sent a page beyond the limit of {_LARGEST_REPLY_BYTES >> 20} MiB")
        except requests.RequestException as error:
            raise self.error(
                "cannot be reached", str(getattr(error.args[0], "reason", error) if error.args else error)
            ) from None
        if not reply.ok:
            raise self.error(
                f"answered {reply.status_code}", f"{reply.reason} {body[: 1 << 16].decode(errors='replace')}"
            )
        return bytes(body)
