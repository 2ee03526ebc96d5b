import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotrank.credentials import public_url, redact


@pytest.mark.parametrize(
    "url",
    [
        "https://h/a@b.mp4",
        "https://h:8443/logo@2x.png",
        "https://h/@alice/a.mp4",
        "http://127.0.0.1:8000/bob@corp.example/a.mp4",
        "http://[::1]:8000/get?file=cats/a.mp4&v=2",
        "rtsp://camera:554/cam/realmonitor?channel=1&subtype=0",
        "https://h/date=2024-01-31/a.mp4",
        "s3://bucket/cam=north/Take #3 what? 50%41.mp4",
        "udp://239.0.0.1:1234",
    ],
)
def test_harmless_urls_are_shown_whole(url):
    assert public_url(url) == url
    assert redact(f"Cannot read '{url}': refused.") == f"Cannot read '{url}': refused."


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://me:p@ss@camera/1", "rtsp://camera/1"),
        ("rtsp://me:p@ss/word@camera", "rtsp://camera"),
        ("http://me:12/34@h/a.mp4", "http://h/a.mp4"),
        ("http://me@corp.example:a b#c@h:81/a.mp4", "http://h:81/a.mp4"),
        ("http://me:secret@h/logo@2x.png", "http://h/logo@2x.png"),
        ("s3://AKIA:abc/def@bucket/a.mp4", "s3://bucket/a.mp4"),
        ("rtmp://host/live/stream-key", "rtmp://host/live/"),
        ("redis://:secret@host:1/0", "redis://host:1/0"),
        ("postgresql://me:secret@/db?password=secret", "postgresql:///db?password="),
        ("https://h/a.mp4?id=5&X-Amz-Signature=abc", "https://h/a.mp4?id=5&X-Amz-Signature="),
        ("https://h/a?pw=1&md5=2&code=3&t=4&id=1BxiMVs0", "https://h/a?pw=&md5=&code=&t=&id="),
        ("https://h:81/a?pw=se@cr&et#too", "https://h:81/a?pw="),
        ("https://h/a.mp4?c2VjcmV0==", "https://h/a.mp4"),
        ("https://h/a.mp4;jsessionid=secret", "https://h/a.mp4;jsessionid="),
        ("https://h/exp=1~hmac=secret/hd/a.m3u8", "https://h/exp=/a.m3u8"),
        ("rtsp://h/user=a&pw=se/cret&channel=1", "rtsp://h/user=&pw=&channel=1"),
    ],
)
def test_all_else_is_hidden(url, shown):
    assert public_url(url) == public_url(shown) == shown
    assert redact(f"at {url}: refused") == f"at {shown}: refused"


@given(st.text("Zz9/?#@: %&;'.", min_size=1, max_size=12))
def test_no_password_shows(password):
    url = f"http://me:{password}@host/a.mp4"

    assert public_url(url) == "http://host/a.mp4"


def test_a_parser_cannot_quote_a_password_as_a_port():
    assert redact("It failed: Invalid port: 'hunter'") == "It failed: Invalid port"
