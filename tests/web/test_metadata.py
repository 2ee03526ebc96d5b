import pytest


@pytest.fixture
def archive(open_collection, tmp_path):
    return open_collection(concurrency=0, ingest_folders=[str(tmp_path / "in")])


def test_metadata_is_given_changed_and_listed(connect, archive, tiny):
    client, source = connect(archive), str(tiny("in/a.mp4"))
    order = {"source": source, "id": "K/1", "meta": {"Site": "quay", "date": "1987-06-14T12:00Z"}}
    assert client.post("/api/ingest", json=order | {"meta": {"a=": "b"}}).status_code == 400

    archive.jobs.wait(client.post("/api/ingest", json=order).json()["job_ids"])
    changed = client.patch("/api/metadata/video", json={"video": "K/1", "meta": {"reel": "007"}})
    assert changed.json()["recorded_at"] == "1987-06-14T12:00:00Z"
    client.delete("/api/metadata/video", params={"video": source, "key": ["DATE", "site"]})

    entry = client.get("/api/metadata/video", params={"video": "K/1"}).json()
    assert (entry["metadata"], entry["keys"], entry["recorded_at"]) == (
        {"reel": "007"},
        ["K/1"],
        None,
    )
    assert client.get("/api/metadata").json() == [
        {"key": "reel", "videos": 1, "distinct": 1, "values": [{"value": "007", "videos": 1}]}
    ]


def test_an_uploaded_sheet_replaces_its_namesake_and_reads_no_disk(connect, archive, tiny):
    client, outside = connect(archive), tiny("private.mp4", seed=1)
    archive.ingest(source := tiny("in/a.mp4"))

    def upload(text):
        return client.post("/api/metadata/file?name=catalogue.csv", content=text)

    assert upload("file,title,shelf\na.mp4,Fog,1").json()["added"] == 2
    assert upload("file,title\na.mp4,Ice").json()["changed"] == 1
    assert upload(f"file,title\n{outside},Mine").json()["detail"].endswith("it is not ingested")
    assert upload("title\nFog").json()["detail"].startswith("The file has no header")
    assert archive.metadata.show(source).metadata == {"title": "Ice"}

    [file] = client.get("/api/metadata/files").json()
    answers = [client.delete(f"/api/metadata/files/{file['id']}").status_code for _ in range(2)]
    assert (answers, archive.metadata.show(source).metadata) == ([204, 404], {})
