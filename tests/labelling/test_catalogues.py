import datetime
import shutil
from unittest.mock import Mock

import openpyxl
import pytest

from shotrank import Collection
from shotrank.errors import NotFoundError, ShotrankError
from shotrank.formats.cells import shown
from shotrank.formats.labels import read_labels
from shotrank.labelling import sheets
from shotrank.store import metadata
from tests.footage import make_clip
from tests.office import save_again
from tests.services import shotrank
from tests.sql import query

NAMES = ("T-0412", "T-0413", "Ünder way")


@pytest.fixture(scope="module")
def tapes(tmp_path_factory):
    """Three ingested files in `tapes`, with the keys K0 to K2, beside their collection."""
    folder = tmp_path_factory.mktemp("archive")
    with Collection(folder / "home", concurrency=0) as collection:
        for n, name in enumerate(NAMES):
            clip = make_clip(folder / "tapes" / f"{name}.mp4", "snow", seed=n, seconds=0.3)
            collection.ingest(clip, id=f"K{n}")
    return folder / "tapes"


@pytest.fixture
def archive(tapes, open_collection, tmp_path):
    shutil.copytree(tapes.parent / "home", tmp_path / "archive")
    return open_collection("archive", concurrency=0)


@pytest.fixture
def sheet(tmp_path):
    def write(*lines, name="catalogue.csv"):
        (tmp_path / name).write_text("\n".join(lines))
        return tmp_path / name

    return write


def everything(collection):
    return [collection.metadata.show(f"K{n}").metadata for n in range(3)]


def days(collection):
    dates = (collection.metadata.show(f"K{n}").recorded_at for n in range(3))
    return [it and str(it.astimezone().date()) for it in dates]


def counts(imported):
    return imported.added, imported.changed, imported.removed


def test_an_interrupted_import_is_finished_by_the_next(archive, sheet, monkeypatch):
    archive.metadata.import_file(sheet("id,place", "K0,Ayr", "K1,Bath", "K2,Cork"))
    path, change_file = sheet("id,place", "K0,Deal", "K1,Ely"), metadata.change_file

    def only_once(*arguments):
        monkeypatch.setattr(metadata, "change_file", Mock(side_effect=KeyboardInterrupt))
        change_file(*arguments)

    monkeypatch.setattr(sheets, "_VIDEOS_AT_ONCE", 1)
    monkeypatch.setattr(metadata, "change_file", only_once)
    with pytest.raises(KeyboardInterrupt):
        archive.metadata.import_file(path)
    assert everything(archive) == [{"place": it} for it in ("Deal", "Bath", "Cork")]

    monkeypatch.setattr(metadata, "change_file", change_file)
    assert counts(archive.metadata.import_file(path)) == (0, 1, 1)
    assert everything(archive) == [{"place": "Deal"}, {"place": "Ely"}, {}]
    assert archive.metadata.remove_file(path) == 2
    assert (everything(archive), archive.metadata.files()) == ([{}] * 3, [])


def test_a_sheet_is_imported_renewed_and_taken_back(open_collection, database_url, tapes, sheet):
    archive = open_collection(database_url=database_url, concurrency=0)
    for n, name in enumerate(NAMES):
        archive.ingest(tapes / f"{name}.mp4", id=f"K{n}")
    importing = archive.metadata.import_file
    importing(sheet("key,title,owner", "K0,Untitled,Museum", name="older.csv"))
    path = sheet("Key,Title,Shelf,Recorded", "K0,Regatta,007,14/06/1987", "K1,Fog,,03/05/1988")

    assert counts(importing(path)) == (5, 0, 0)
    stored = query(archive, "SELECT id, video_id FROM metadata_records ORDER BY id")
    assert counts(importing(path)) == (0, 0, 0)
    assert query(archive, "SELECT id, video_id FROM metadata_records ORDER BY id") == stored
    assert everything(archive)[:2] == [
        {"Title": "Regatta", "owner": "Museum", "Shelf": "007", "Recorded": "14/06/1987"},
        {"Title": "Fog", "Recorded": "03/05/1988"},
    ]
    assert days(archive) == ["1987-06-14", "1988-05-03", None]

    sheet("Key,Title,Recorded", "K0,The regatta,14/06/1987", "K2,Ice,")
    assert counts(importing(path)) == (1, 1, 3)
    assert (everything(archive)[1], days(archive)[1]) == ({}, None)

    assert archive.metadata.remove_file(path) == 2
    assert everything(archive) == [{"title": "Untitled", "owner": "Museum"}, {}, {}]
    assert days(archive) == [None] * 3
    with pytest.raises(NotFoundError):
        archive.metadata.remove_file(path)


def test_a_persons_word_stands_until_the_sheet_replaces_it(archive, sheet):
    path = sheet("key,title,date", "K0,Regatta,1987", "K1,Fog,1988")
    archive.metadata.import_file(path)
    archive.metadata.set("K0", {"title": "Boats", "note": "mine"})
    archive.metadata.unset("K1", "date")

    assert archive.metadata.import_file(path).overruled == 2
    assert everything(archive)[:2] == [
        {"title": "Boats", "date": "1987", "note": "mine"},
        {"title": "Fog"},
    ]
    assert days(archive)[:2] == ["1987-01-01", None]

    archive.metadata.import_file(path, replace=True)
    assert [it["title"] + it["date"] for it in everything(archive)[:2]] == [
        "Regatta1987",
        "Fog1988",
    ]


@pytest.mark.parametrize(
    ("heading", "cell", "kept"),
    [
        ("path", "{tapes}/T-0413.mp4", False),
        ("File name", "t-0413.MP4", False),
        ("file", r"D:\video\T-0413.mp4", False),
        ("ID", "K1", False),
        ("video_id", "{video_id}", False),
        ("Tape No.", "T-0413", True),
    ],
)
def test_a_row_names_its_video_in_any_way(archive, tapes, sheet, heading, cell, kept):
    cell = cell.format(tapes=tapes, video_id=archive.videos.get("K1").video_id)

    archive.metadata.import_file(sheet("Holdings", f"Source,{heading}", f"A gift,{cell}"))

    assert everything(archive) == [{}, {"Source": "A gift"} | ({heading: cell} if kept else {}), {}]


def test_any_column_can_be_said_to_name_the_video(archive, sheet):
    path = sheet("Signatur;Titel", "K2;Eis")
    with pytest.raises(ShotrankError, match="--match"):
        archive.metadata.import_file(path)

    archive.metadata.import_file(path, match="signatur")

    assert everything(archive)[2] == {"Signatur": "K2", "Titel": "Eis"}


def test_rows_that_name_no_video_are_named_and_skipped_only_on_request(archive, sheet):
    path = sheet("tape,title", "T-0412,Regatta", "T-9,Lost", ",Loose")
    with pytest.raises(ShotrankError, match=r"(?s)line 3: T-9.*line 4.*--skip-unmatched"):
        archive.metadata.import_file(path)
    assert (everything(archive), archive.metadata.files()) == ([{}] * 3, [])

    imported = archive.metadata.import_file(path, skip_unmatched=True)

    assert (imported.videos, imported.unmatched) == (1, {3: "T-9", 4: ""})
    with pytest.raises(ShotrankError, match="line 2: T-9"):  # Or it would take all away.
        archive.metadata.import_file(sheet("tape,title", "T-9,Lost"), skip_unmatched=True)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["key,date", "K0,1987-06-14", "K1,03/05/1988"], "line 3: .* --date-order"),
        (["key,date", "K0,14/06/1987", "K1,03/05/1988", "K2,06/14/1987"], "line 3: .* its month"),
        (["key,recorded_at", "K0,1987", "K1,soon"], "line 3: .* no date"),
        (["key,title", "K0,Regatta", "K1,Fog, at sea"], "line 3: more cells"),
        (["key,title", "K0,Regatta", "K0,Fog"], "line 3: .* line 2, with another `title`"),
        (["key,title,Title", "K0,a,b"], "Two columns are `title`"),
        (["key,title", "K0,a", "K1,\x1b[0m"], "line 3: .* not printable"),
        (["key,title", "K0,"], "there is none beside"),
        (["key,title"], "no row below"),
        (["key," + ",".join(f"k{n}" for n in range(101)), "K0,a"], "limit is 100"),
    ],
)
def test_a_bad_sheet_leaves_its_earlier_version_whole(archive, sheet, lines, cause):
    archive.metadata.import_file(sheet("key,title", "K0,Before"))

    with pytest.raises(ShotrankError, match=cause.replace(" --", " .*--")):
        archive.metadata.import_file(sheet(*lines))

    assert everything(archive) == [{"title": "Before"}, {}, {}]


def test_dates_take_a_given_order_and_may_be_unknown(archive, sheet):
    path = sheet("key,Date", "K0,03/05/1988", "K1,c. 1970")

    imported = archive.metadata.import_file(path, date_order="month-first")

    assert days(archive) == ["1988-03-05", None, None]
    assert everything(archive)[1] == {"Date": "c. 1970"}
    assert "no date: 1, the first on line 3" in imported.notes[0]


def test_a_sheet_may_come_before_its_footage(archive, tiny, sheet):
    path = tiny("new.mp4")

    assert archive.metadata.import_file(sheet("path,date", "new.mp4,1987")).not_ingested == 1
    archive.ingest(path)

    assert archive.videos.get(path).recorded_at.astimezone().year == 1987


def test_labels_too_may_name_a_video_by_its_key(archive, sheet):
    archive.labels.import_file(sheet("video,concept", "K1,fog"))

    [(shot_id,)] = query(archive, "SELECT shot_id FROM shot_labels WHERE positive")
    assert shot_id == archive.videos.shots("K1")[0].shot_id


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (412, "General", "412"),
        (412.0, "General", "412"),
        (0.1 + 0.2, "General", "0.3"),
        (123456789012345, "General", "123456789012345"),
        (412, "00000", "00412"),
        (412, '"T-"0000', "T-0412"),
        (12345, r"000\-000", "012-345"),
        (1234.5, "#,##0.00", "1234.50"),
        (-2.345, "0.00;[Red]-0.00", "-2.35"),
        (0.5, "0%", "50%"),
        (0, "0", "0"),
        (12.5, '0.0" fps"', "12.5 fps"),
        (5, "[$€-407] #,##0.00", "€ 5.00"),
        (True, "General", "TRUE"),
        (datetime.datetime(1987, 6, 14), "mm-dd-yy", "1987-06-14"),
        (datetime.datetime(1987, 6, 1), "mmm-yy", "1987-06"),
        (datetime.datetime(1987, 6, 14, 18, 29, 59, 999_999), "d/m/yy h:mm", "1987-06-14 18:30"),
        (datetime.time(1, 30), "h:mm", "1:30"),
        (datetime.time(0, 2, 5), "mm:ss", "02:05"),
        (datetime.timedelta(hours=25, seconds=5), "[h]:mm:ss", "25:00:05"),
    ],
)
def test_a_cell_is_text_as_it_looks(value, number_format, text):
    assert shown(value, number_format) == text


def test_the_commands_set_import_and_show(archive, tapes, sheet):
    def run(*words):
        return shotrank(*words, home=archive.settings.home)

    run("ingest", tapes, "--meta", "rights=a=b")
    imported = run(
        "metadata", "import", sheet("key,title", "K0,=1+1", "K9,Lost"), "--skip-unmatched"
    )

    assert "line 3: K9" in imported.stderr
    shown_as_csv = run("metadata", "show", "K0", "--format", "csv").stdout
    assert shown_as_csv == "key,value\ntitle,'=1+1\nrights,a=b\n"


@pytest.fixture(scope="module")
def saved(tapes, tmp_path_factory):
    """The folder of what LibreOffice made of a catalogue and of a label sheet, in each format."""
    folder, day = tmp_path_factory.mktemp("libreoffice"), datetime.date
    tables = {
        "catalogue": [
            ["Harbour archive"],
            [],
            ["Tape", "Title", "Shelf", "Recorded", "Minutes"],
            ["T-0412", 'The "Swan", at dawn', 7, day(1987, 6, 14), "=30*2"],
            ["Ünder way", "Two\nlines", "0012", day(1988, 5, 3), 12.5],
        ],
        "labels": [
            ["path", "concept", "start", "end", "label"],
            [f"{tapes}/T-0412.mp4", "Größe", 0.1, datetime.timedelta(seconds=90), True],
        ],
    }
    formats = {"C4": "000", "D4": "dd/mm/yyyy", "D5": "dd/mm/yyyy"}
    for name, rows in tables.items():
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        for cell in formats if name == "catalogue" else ():
            workbook.active[cell].number_format = formats[cell]
        workbook.save(folder / f"{name}.xlsx")
    return save_again([folder / f"{name}.xlsx" for name in tables], folder / "saved")


@pytest.mark.parametrize("suffix", ["csv", "semicolons.csv", "xlsx"])
def test_sheets_saved_by_libreoffice_are_read(archive, saved, suffix):
    archive.metadata.import_file(saved / f"catalogue.{suffix}")
    [label] = read_labels(saved / f"labels.{suffix}").labels

    first, _, last = everything(archive)
    assert [[it[key] for key in ("Tape", "Title", "Shelf", "Minutes")] for it in (first, last)] == [
        ["T-0412", 'The "Swan", at dawn', "007", "60"],
        ["Ünder way", "Two\nlines", "0012", "12.5"],
    ]
    assert days(archive) == ["1987-06-14", None, "1988-05-03"]
    assert (label.concept, label.start_s, label.end_s, label.positive) == ("Größe", 0.1, 90, True)


@pytest.mark.parametrize(
    ("suffix", "remedy"),
    [("ods", "OpenDocument file. Save it as .xlsx"), ("latin.csv", "Save it as CSV UTF-8")],
)
def test_what_else_libreoffice_saves_is_refused_with_the_remedy(archive, saved, suffix, remedy):
    for importer, name in (archive.metadata, "catalogue"), (archive.labels, "labels"):
        with pytest.raises(ShotrankError, match=remedy):
            importer.import_file(saved / f"{name}.{suffix}")
