"""Saved searches and photos, over HTTP."""

import io

import numpy as np
import PIL.Image

from tests.footage import make_clip


def test_searches_are_saved_replaced_renamed_and_deleted(connect, any_collection):
    client = connect(any_collection)

    def save(name, text, **more):
        search = {"name": name, "page": "shots", "query": {"text": [text]}}
        return client.post("/api/searches", json=search | more).status_code

    def rename(name, new_name):
        return client.patch("/api/searches", json={"name": name, "new_name": new_name}).status_code

    assert [save(" Boats ", "a"), save("boats", "b"), save("../Ants", "c")] == [201, 400, 201]
    assert [save("BOATS", "d", replace=True), save("\a", "e"), save("f", "\0")] == [201, 400, 422]
    assert save("g", "g", page="//elsewhere") == 422
    assert [rename("boats", "../ants"), rename("none", "x"), rename("boats", "Boats")] == [
        400,
        404,
        204,
    ]
    assert client.get("/api/searches").json() == [
        {"name": "../Ants", "page": "shots", "query": {"text": ["c"]}},
        {"name": "Boats", "page": "shots", "query": {"text": ["d"]}},
    ]
    removals = [client.delete("/api/searches", params={"name": "boats"}) for _ in range(2)]
    assert [answer.status_code for answer in removals] == [204, 404]


def test_erasing_a_video_takes_it_out_of_saved_searches(any_collection, tiny):
    collection, clip = any_collection, tiny("secret.mp4")
    collection.ingest(clip, id="K-7")
    [shot] = collection.videos.shots(clip)
    saved = collection.saved_searches
    saved.save("among others", "shots", {"video": [shot.video_id, str(clip), "K-7", "other"]})
    saved.save("steered", "shots", {"text": "K-7", "more": shot.shot_id})
    saved.save("by example", "shots", {"like": shot.shot_id})
    saved.save("only it", "concept", {"concept": "snow", "video": "K-7"})

    collection.videos.remove(clip, erase=True)

    left = {each.name: each.query for each in saved.list()}
    assert left == {"among others": {"video": ["other"]}, "steered": {"text": ["K-7"]}}


def test_a_photo_is_served_upright_at_its_own_size_as_jpeg(connect, collection, tmp_path):
    pixels = np.zeros((600, 1000, 3), np.uint8)
    pixels[:, :500, 0] = 255
    exif = PIL.Image.Exif()
    exif[PIL.Image.ExifTags.Base.Orientation] = 6
    PIL.Image.fromarray(pixels).save(photo := tmp_path / "scan.tif", exif=exif)
    collection.ingest([photo, clip := make_clip(tmp_path / "clip.mp4", "snow")])
    client = connect(collection)

    def get(source, **params):
        [shot] = collection.videos.shots(source)
        return client.get(f"/api/shots/{shot.shot_id}/photo", params=params)

    served = PIL.Image.open(io.BytesIO(get(photo).content))
    assert (served.format, served.size) == ("JPEG", (600, 1000))
    assert served.getpixel((300, 100))[0] > 200 > 50 > served.getpixel((300, 900))[0]
    assert PIL.Image.open(io.BytesIO(get(photo, most_px=500).content)).size == (300, 500)
    assert get(clip).status_code == 404
    PIL.Image.new("RGB", (600, 600)).save(photo)
    assert get(photo).is_client_error
