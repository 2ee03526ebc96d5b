import csv
import io
import json

from tests.footage import write_rows
from tests.services import shotrank as run


def test_from_no_labels_to_imported_suggestions(networks, clips, tmp_path, open_collection):
    settings = {"home": tmp_path / "home", "concurrency": "0", **networks}

    def shotrank(*arguments):
        return run(*arguments, **settings).stdout

    some = [clips / f"{name}-{number}.mp4" for name in ("snow", "sailboat") for number in range(2)]

    shown = shotrank("run", *some, "--text", "snow", "--text", "a boat")
    assert shown.count("a boat") >= 3

    answer = run("search", "a boat", "-n", 3, "--format", "json", **settings)
    found = json.loads(answer.stdout)
    assert ("Nothing matches 'a boat'" in answer.stderr) != found[0]["present"]
    assert [match["rank"] for match in found] == [1, 2, 3]
    times = ["start_s", "end_s", "peak_start_s", "peak_end_s"]
    words = ["text", "text_kind", "text_track"]
    assert list(found[0])[:12] == ["rank", "score", "shot_id", "source", *times, "present", *words]

    alike = json.loads(shotrank("similar", found[0]["shot_id"], "--format", "json"))
    assert len(alike) == 3

    form = shotrank("labels", "suggest", "snow", "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(form)))
    rows[0]["label"] = "yes"
    collection = open_collection()
    assert collection.labels.import_file(write_rows(tmp_path / "filled.csv", rows)).labels == 1
    assert rows[0]["shot_id"] not in {match.shot_id for match in collection.labels.suggest("snow")}

    assert found[1]["shot_id"] in shotrank("concepts", "add", "ship", "--text", "boat")
