"""The plain words of a subtitle."""

import html
import re

_DRAWING = re.compile(r"\{[^{}]*\\p[1-9][^{}]*\}[^{]*")
_OVERRIDE = re.compile(r"\{(?:\\|[yYcCfFsS]:)[^{}]*\}")
_RUBY = re.compile(r"<rt>[^<]*(?:</rt>)?")
_BREAK = re.compile(r"\\[Nn]|<br\s*/?>", re.IGNORECASE)
_TAG = re.compile(
    r"<\s*/?\s*(?:[biusvc]|em|strong|font|span|lang|ruby|rt)(?:[\s.][^<>]*)?>", re.IGNORECASE
)


def plain(text: str) -> str:
    """Without the tags of SRT and WebVTT, or the overrides of ASS. Other brackets are text."""
    for markup in _DRAWING, _OVERRIDE, _RUBY, _TAG:
        text = markup.sub("", text)
    text = _BREAK.sub("\n", text).replace(r"\h", " ")
    return re.sub(r"&#?\w{1,8};", lambda it: html.unescape(it[0]), text)


def tidy(text: str) -> str:
    """With single spaces, and no empty line."""
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.splitlines())))
