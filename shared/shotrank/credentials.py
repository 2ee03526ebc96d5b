"""Keep the secrets in URLs out of logs, views and pages."""

import re

_USER_INFO = re.compile(r"(?<=://)[^/?#\s]*@")
_SECRET_PARAMETER = re.compile(
    # Some cameras take their password in the path, as in /user=a_password=b.
    r"((?<=[/_])password=|(?<=[?&;])[\w.-]*"
    r"(?:token|sig|key|secret|pass|pwd|credential|auth|policy|session|jwt|hmac|hdnt)"
    r"[\w.-]*=)[^&\s'\"]*",
    re.IGNORECASE,
)
_RTMP_STREAM_KEY = re.compile(r"(rtmps?://[^/\s]+/[^/\s]+/)[^\s'\"]+", re.IGNORECASE)


def redact(text: str) -> str:
    """Drop the user, the password, a stream key and secret parameters from each URL in text."""
    return _RTMP_STREAM_KEY.sub(r"\1", _SECRET_PARAMETER.sub(r"\1", _USER_INFO.sub("", text)))
