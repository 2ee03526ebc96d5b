"""A sender of resumable uploads, written from the tus specification."""

import json
from base64 import b64encode

ENDPOINT = "/api/uploads/resumable"
TUS = {"Tus-Resumable": "1.0.0"}
CUE = "1\n00:00:00,000 --> 00:00:01,000\n{}\n"


def begin(client, path, length, meta=None, **more):
    given = {"filename": path, **more} | ({"meta": json.dumps(meta)} if meta else {})
    pairs = ",".join(f"{key} {b64encode(value.encode()).decode()}" for key, value in given.items())
    headers = TUS | {"Upload-Length": str(length), "Upload-Metadata": pairs}
    return client.post(ENDPOINT, headers=headers)


def address(begun):
    return begun.raise_for_status().url.join(begun.headers["Location"])


def patch(client, url, offset, content):
    kind = {"Content-Type": "application/offset+octet-stream", "Upload-Offset": str(offset)}
    return client.patch(url, content=content, headers=TUS | kind)


def offset_of(client, url):
    return int(client.head(url, headers=TUS).raise_for_status().headers["Upload-Offset"])


def subtitle(client, url, name, text):
    query = {"upload": url.params["upload"], "name": name}
    return client.post("/api/uploads/subtitles", params=query, content=CUE.format(text))


def send(client, path, content, subtitles=(), **options):
    """Upload a file in one part, and give what came of it."""
    url = address(begin(client, path, len(content), **options))
    for name, text in dict(subtitles).items():
        subtitle(client, url, name, text).raise_for_status()
    patch(client, url, 0, content).raise_for_status()
    return client.get(url).json()["outcome"]


def files_in(folder):
    """Without the folders that the server chose, and without receipts."""
    paths = (it.relative_to(folder) for it in folder.rglob("*") if it.is_file())
    return sorted("/".join(it.parts[1:]) for it in paths if it.parts[0] != ".finished")


def pad(path, n_bytes):
    """Lengthen an MP4 by a `free` box, which takes no room on disk until it is copied."""
    with path.open("ab") as file:
        file.write((1).to_bytes(4) + b"free" + n_bytes.to_bytes(8))
        file.truncate(file.tell() + n_bytes - 16)
    return path
