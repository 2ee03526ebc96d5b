"""Keep the secrets in URLs out of logs, views and pages.

No list can name every parameter that holds a secret, so this one names what may be shown: the
scheme, the host, the path, the names of parameters, and the values of a few harmless ones.
URL parsers will not do: they split a password with an unescaped / or # wrongly, and so show it.
"""

import re

from shotrank.suffixes import MEDIA_SUFFIXES

_FILE = rf"[\w%+. -]*(?:{'|'.join(map(re.escape, sorted({*MEDIA_SUFFIXES, '.m3u8'})))})"
_HARMLESS = {
    r"\d[\d.,x-]{0,9}": "bitrate cam camera ch channel date day duration end episode fps h height "
    "id index latency month page part quality res resolution size start stream subtype timeout "
    "track trackid v ver version w width year",
    r"[a-z][a-z\d_]{0,11}|[01]|\d{3,4}p": "action codec dl download fmt format lang mode profile "
    "proto quality raw stream transport transportmode type unicast videocodec",
    rf"(?:[\w%+. -]*/)*{_FILE}": "clip f file filename id image name path src v video",
}
"""The parameters whose values are shown, if they are a small number, a word or a file's name."""

_HOST = re.compile(r"(?:[\w.-]*|\[[\da-f:.]+(?:%\w+)?\])(?::\d{1,5})?(?=[/?#]|$)", re.IGNORECASE)
_ADDRESS = re.compile(r"(?:localhost|\d+\.\d+\.\d+\.\d+|\[.*\])(?::\d+)?")
_PARAMETER = re.compile(r"([a-z_][a-z_.\[\]-]{0,39}\d{0,3})=(?!=)(.*)", re.IGNORECASE | re.DOTALL)
_URL_IN_TEXT = re.compile(
    r"(?<![a-z\d+])[a-z][a-z\d+]{1,20}://"
    # Spaces end a URL, except in a password.
    r"(?:[^\s/:]*:(?!\d+(?:[/:,.]|$))(?:(?!://).){0,200}@)?"
    r"\S*?(?=['\")>,.:;]{0,4}(?:\s|$))",
    re.IGNORECASE,
)
# What parsers take for the port of a URL that they split wrongly is the start of its password.
_QUOTED_PORT = re.compile(r"(Invalid port|Port could not be cast)[^'\"\n]*(['\"]).*\2")


def public_url(url: str) -> str:
    """What may be shown of a URL."""
    scheme, _, rest = without_user(url).partition("://")
    if scheme.lower() == "s3":  # In an object's key, ?, # and = are ordinary characters.
        path, query = _split(rest, r"\?[\w-]+=")
        return f"{scheme}://{path}{_public_parameters(query)}"
    path, query = _split(rest, r"[?#]")
    if scheme.lower() in ("rtmp", "rtmps") and path.count("/") > 1:
        host, application, _stream_key = path.split("/", 2)
        return f"{scheme}://{host}/{application}/"
    # Cameras and CDNs put parameters in the path too, as in /user=a&password=b.
    path, inline = _split(path, r"[/;&][^/;&=]*=")
    name = file[0] if (file := re.search(rf"/{_FILE}$", inline, re.IGNORECASE)) else ""
    inline = _public_parameters(inline.removesuffix(name))
    return f"{scheme}://{path}{inline}{name}{_public_parameters(query)}"


def without_user(url: str) -> str:
    """A URL less its user and password, even if those hold an unescaped /, ?, # or @."""
    scheme, _, rest = url.partition("://")
    start = _split(rest, r"[/?#]")[0].rfind("@") + 1
    for at in re.finditer("@", rest):
        if at.end() > start and _may_end_password(rest, start, at.start()):
            start = at.end()
    return f"{scheme}://{rest[start:]}"


def redact(text: str) -> str:
    """Text with only what may be shown of each URL in it."""
    if "://" in text:
        text = _URL_IN_TEXT.sub(lambda url: public_url(url[0]), text)
    return _QUOTED_PORT.sub("Invalid port", text)


def _may_end_password(rest: str, start: int, at: int) -> bool:
    """Whether the host may come after a later @, rather than at `start`."""
    if not (host := _HOST.match(rest, start)):
        return True
    if ":" not in rest[: host.end()] or _ADDRESS.fullmatch(host[0]):
        return False
    in_value = re.search(r"[?&;/][\w.-]+=", rest[start:at])
    in_file_name = re.fullmatch(_FILE, _split(rest[at + 1 :], r"[?#]")[0], re.IGNORECASE)
    return not (in_value or in_file_name)


def _public_parameters(text: str) -> str:
    """Parameters, each led by its separator. One without a name may be a secret, or part of one."""
    shown = []
    for piece in re.findall(r".[^&;#]*", text, re.DOTALL):
        if parameter := _PARAMETER.fullmatch(piece, 1):
            name, value = parameter.groups()
            shown.append(f"{piece[0]}{name}={value if _is_harmless(name, value) else ''}")
    return "".join(shown)


def _is_harmless(name: str, value: str) -> bool:
    return any(
        name.lower() in names.split() and re.fullmatch(shape, value, re.IGNORECASE)
        for shape, names in _HARMLESS.items()
    )


def _split(text: str, pattern: str) -> tuple[str, str]:
    """The text before the first match, and the rest."""
    at = found.start() if (found := re.search(pattern, text)) else len(text)
    return text[:at], text[at:]
