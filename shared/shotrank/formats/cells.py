"""A workbook's numbers and dates as a person reads them, for where they are to be text."""

import datetime
import re
from decimal import ROUND_HALF_UP, Context, Decimal

_LITERAL = r'"[^"]*"|\\.|\[[^]]*\]|[_*].'
_TOKENS = re.compile(rf"{_LITERAL}|.", re.DOTALL)
_DIGITS = ("0", "#", "?")
_LAST_SECOND = datetime.datetime.max.replace(microsecond=0)
_EXACT = Context(prec=1000, rounding=ROUND_HALF_UP)


def shown(value: object, number_format: str) -> str:
    """Dates are in ISO form, since their order depends on who opens the workbook."""
    codes = re.sub(_LITERAL, "", number_format).lower()
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float() if abs(value) < 1e300:
            return _number(value, number_format)
        case datetime.datetime():
            at = min(value, _LAST_SECOND) + datetime.timedelta(seconds=0.5)
            length = 19 if "s" in codes else 16 if "h" in codes else 10 if "d" in codes else 7
            return at.isoformat(" ")[: 4 if set(codes) == {"y"} else length]
        case datetime.time():
            return _clock(since_midnight(value), number_format)
        case datetime.timedelta():
            return _clock(value, number_format)
    return str(value)


def since_midnight(time: datetime.time) -> datetime.timedelta:
    return datetime.datetime.combine(datetime.date.min, time) - datetime.datetime.min


def _clock(length: datetime.timedelta, number_format: str) -> str:
    codes = re.sub(r"\[\$[^]]*\]", "", number_format).lower()
    minutes, seconds = divmod(round(length.total_seconds()), 60)
    if "h" not in codes:
        return f"{minutes:0{2 if 'mm' in codes else 1}}:{seconds:02}"
    clock = f"{minutes // 60:0{2 if 'hh' in codes else 1}}:{minutes % 60:02}"
    return f"{clock}:{seconds:02}" if "s" in codes else clock


def _number(value: float, number_format: str) -> str:
    """With its format's zeros, decimals and words, but no mark between thousands."""
    number = Decimal(f"{value:.15g}")  # A spreadsheet shows no more digits.
    tokens = _TOKENS.findall(number_format.partition(";")[0])
    if not any(it in _DIGITS for it in tokens) or any(it in ("E", "e", "/") for it in tokens):
        return f"{number:f}"
    point = tokens.index(".") if "." in tokens else len(tokens)
    decimals = [it for it in tokens[point:] if it in _DIGITS]
    size = abs(number) * 100 ** tokens.count("%")
    whole, _, part = f"{_EXACT.quantize(size, Decimal(1).scaleb(-len(decimals))):f}".partition(".")
    part = part.rstrip("0").ljust(decimals.count("0"), "0")
    digits = list(whole.lstrip("0").zfill(tokens[:point].count("0")))
    first = next(at for at, it in enumerate(tokens) if it in _DIGITS or at == point)
    before: list[str] = []
    for at in reversed(range(point)):  # Digits fill their places from the right.
        if at == first:
            before += reversed(digits)
        elif tokens[at] in _DIGITS:
            before += digits[-1:]
            del digits[-1:]
        else:
            before.append(_literal(tokens[at]))
    after = "".join(_literal(it) for it in tokens[point + 1 :] if it not in _DIGITS)
    head = "".join(reversed(before)) + ("".join(digits) if first == point else "")
    return f"{'-' * (number < 0)}{head}{'.' * bool(part)}{part}{after}".strip()


def _literal(token: str) -> str:
    if token[0] == "[":  # A colour or a condition, or a currency with its locale.
        return token[2:-1].partition("-")[0] if token[1:2] == "$" else ""
    return "" if token[0] in "_*," else token.strip('"').removeprefix("\\")
