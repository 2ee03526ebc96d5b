import datetime
import io
import zipfile
from dataclasses import replace

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotrank.errors import ShotrankError
from shotrank.formats import tables
from shotrank.formats.labels import Label, read_labels, write_labels

CLEAN = "path,concept,start,end,label\na.mp4,red car,1.5,90,positive\nb.mp4,red car,,,negative\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "labels.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_labels(path)

    return read


def without_lines(file):
    return [replace(label, line=None) for label in file.labels]


def workbook(*rows, formats=()):
    book, data = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes come first"])
    sheet = book.create_sheet()
    for row in rows:
        sheet.append(row)
    for cell, number_format in formats:
        sheet[cell].number_format = number_format
    book.save(data)
    return data.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "sep=;\n" + CLEAN.replace(",", ";").replace("1.5", "1,5"),
        "Our labels, March\n,,,,\n" + CLEAN.replace("\n", "\n\n") + "# checked\n",
        CLEAN + "path,concept,start,end,label\nc.mp4,red car,x,,\n",
        "Label,Notes,Concept,File name,Start (s),End time\n"
        "YES,odd,red  car,./a.mp4,0:01.5,0:01:30\n0,,Red Car,sub\\..\\b.mp4\n",
        workbook(
            ["Title"],
            [],
            ["path", "concept", "start", "end", "label"],
            ["a.mp4", "red car", 1.5, datetime.time(0, 1, 30), True],
            ["b.mp4", "red car", None, None, 0],
        ),
    ],
    ids=range(10),
)
def test_files_as_people_save_them_read_like_the_clean_one(read, tmp_path, content):
    file = read(content)

    assert not file.exhaustive
    assert without_lines(file) == [
        Label(f"{tmp_path}/a.mp4", "red car", True, 1.5, 90.0),
        Label(f"{tmp_path}/b.mp4", "red car", False),
    ]


def test_without_a_label_column_rows_are_positive_and_no_concept_is_negative(read):
    file = read("path,concept,group,split\n/a.mp4,dog,g,Test\nhttps://example.org/a/../b?x=1,,,\n")

    assert file.exhaustive
    assert file.labels == [
        Label("/a.mp4", "dog", group="g", split="test", line=2),
        Label("https://example.org/a/../b?x=1", None, positive=False, line=3),
    ]


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        ("12", 12),
        ("12.5 s", 12.5),
        ("0,125", 0.125),
        ("1.250", 1.25),
        ("1,250.5", 1250.5),
        ("1.250,5", 1250.5),
        ("1\xa0250", 1250),
        ("1.25E+03", 1250),
        ("\uff11\uff12", 12),
        ("90:00", 5400),
        ("01:02:03,250", 3723.25),
    ],
)
def test_time_spellings(read, written, seconds):
    assert read(f"path;concept;start\na;b;{written}").labels[0].start_s == seconds


def test_excel_time_is_read_as_it_is_shown(read):
    typed = datetime.time(1, 30)
    rows = ["path", "concept", "start", "end"], ["a", "b", typed, typed]

    [label] = read(workbook(*rows, formats=[("C2", "h:mm"), ("D2", "[h]:mm:ss")])).labels

    assert (label.start_s, label.end_s) == (90, 5400)


def test_workbook_with_two_tables_is_refused(read):
    book, data = openpyxl.load_workbook(io.BytesIO(workbook(["path", "concept"]))), io.BytesIO()
    book.copy_worksheet(book.worksheets[1])
    book.save(data)

    with pytest.raises(ShotrankError, match="both 'Sheet1' and 'Sheet1 Copy'"):
        read(data.getvalue())


def test_every_bad_row_is_reported_with_its_line_and_cause(read):
    rows = {
        ",dog,,,yes,": "`path` is empty",
        "a,dog,,,maybe,": "`label` is 'maybe'",
        "a,,,,yes,": "a positive label needs a `concept`",
        "a,dog,5,5,yes,": "`end` (5 s) is not after",
        "a,dog,nan,,yes,": "`start` is 'nan'",
        "a,dog,-1,,yes,": "`start` is '-1'",
        "a,dog,1:75:00,,yes,": "`start` is '1:75:00'",
        'a,dog,"1,250",,yes,': "`start` is '1,250', which may mean 1.250 or 1250",
        "a,dog,,,yes,dev": "`split` is 'dev'",
        "a,dog,,,yes,test,more": "more cells than the header",
    }

    with pytest.raises(ShotrankError) as error:
        read("\n".join(["path,concept,start,end,label,split", *rows]))

    for line, cause in enumerate(rows.values(), start=2):
        assert f"line {line}: {cause}" in str(error.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header"),
        ("path,concept\n", "no row below its header"),
        ("path,concept,label\na,b,\n", "`label` is empty in every row"),
        ("path,concept\na,b" + "," * 2**20, "line 2: the row is longer"),
        ("path,concept\na,b" + ',"\n"' * 2**19, "line 2: the row is longer"),
        ("path,label\na.mp4,dog", "`path` and `concept`"),
        ("path,concept,Concept\na,b,c", "two columns are `concept`"),
        ("path,concept\né,b".encode("cp1252"), "not UTF-8"),
        ('path,concept,notes\na,dog,"open\nb,cat,\n', "line 2: .*quote"),
        ('path,concept,notes\na,dog,"open\nb,cat,"shut"\n', "line 2: .*quote"),
        ("path,concept\n" + ",dog\n" * 500, "line 21: .*\n  and more from line 22 on$"),
        (workbook(["path", "concept"]).replace(b"workbook.xml", b"workbook.old"), "not a readable"),
    ],
    ids=range(12),
)
def test_unreadable_file_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(ShotrankError, match=cause):
        read(content)


def test_limits_cover_rows_and_unpacked_size(read, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 2)
    monkeypatch.setattr(tables, "MAX_BYTES", 2**20)
    bomb = io.BytesIO(workbook(["path", "concept"]))
    with zipfile.ZipFile(bomb, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", bytes(2**21))

    monkeypatch.setattr(tables, "MAX_WORKBOOK_TAGS", 2000)

    assert len(read(CLEAN).labels) == 2
    for content, cause in [
        (CLEAN + "c,d\n", "more than 2 rows"),
        (workbook(["path", "concept"], *[["a", "b"]] * 3), "more than 2 rows"),
        (workbook(["path", "concept"], [1] * 1000), "too many cells"),
        (CLEAN + " " * 2**20, "more than 1 MiB"),
        (bomb.getvalue(), "more than 1 MiB"),
    ]:
        with pytest.raises(ShotrankError, match=cause):
            read(content)


def test_one_folder_per_concept_is_a_labels_file(tmp_path):
    for name in [
        "dog/a.mp4",
        "dog/deep/b.jpg",
        "dog/notes.txt",
        "cat/c.mov",
        ".x/d.mp4",
        "e.mp4",
        "#recycle/dog/f.mp4",
    ]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()

    file = read_labels(tmp_path)

    assert file.exhaustive
    assert file.labels == [
        Label(str(tmp_path / name), name[:3])
        for name in ["cat/c.mov", "dog/a.mp4", "dog/deep/b.jpg"]
    ]
    assert [note.partition(":")[0] for note in sorted(file.notes)] == [
        f"Left out 1 ({reason})"
        for reason in ("a hidden folder", "a trash folder", "empty", "in no concept's folder")
    ]
    with pytest.raises(ShotrankError, match="no sub-folder"):
        read_labels(tmp_path / "cat")


AWKWARD = st.text("'=+-@ \t\r\n,;\"\\#é犬a", min_size=1, max_size=6)


@given(
    st.builds(
        Label,
        source=AWKWARD.map(lambda name: f"/videos/{name}"),
        concept=AWKWARD.map(lambda name: " ".join(name.split()) or "a"),
        positive=st.booleans(),
        start_s=st.none() | st.floats(0, 1e5),
        end_s=st.none() | st.floats(1e5 + 1, 1e8),
        group=st.none() | AWKWARD,
        split=st.sampled_from([None, "train", "test"]),
    )
)
def test_written_labels_read_back_the_same(tmp_path_factory, label):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    labels = [label, Label("/b.mp4", None, positive=False)]
    with path.open("w", encoding="utf-8", newline="") as out:
        write_labels(labels, out)

    assert without_lines(read_labels(path)) == labels


def test_formulas_are_written_as_text_and_numbers_as_numbers():
    out = io.StringIO()
    cells = ["=1+1", "+a", "-a", "@a", "\t=a", "a;=b", -1.5, "it's"]

    tables.write_csv([{"x": cell} for cell in cells], ["x"], out)

    assert out.getvalue() == "x\n'=1+1\n'+a\n'-a\n'@a\n\"'\t=a\"\n\"a;=b\"\n-1.5\nit's\n"


def test_a_huge_cell_is_refused_before_it_is_parsed(read):
    book = io.BytesIO(workbook(["path", "concept"]))
    with zipfile.ZipFile(book, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/strings.xml", b"<t>" + b"a" * 2**22 + b"</t>")

    with pytest.raises(ShotrankError, match="a cell of over"):
        read(book.getvalue())


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("timestamp", "12.5"),
        ("frame", "50"),
        ("segment", "2-4"),
        ("start,t_finished", "2,4"),
        ("notes", "0:02 - 0:04"),
        ("Wann", "00:00:02"),
        ("start_sample,end_sample", "96000,192000"),
        ("offset", "2"),
        ("Time in seconds", "2"),
    ],
)
def test_a_column_that_may_say_when_is_refused_by_name(read, headings, cells):
    with pytest.raises(ShotrankError, match=r"line 2: `.*` may say when") as error:
        read(f"path,concept,{headings}\na,b,{cells}")

    assert any(f"`{heading}`" in str(error.value) for heading in headings.split(","))


def test_columns_about_other_things_are_not_taken_for_times(read):
    file = read(
        "path,concept,From,frame rate,num_frames,start date,timestamp,tape\n"
        "a,b,the archive,25,150,2020-01-02,2020-01-02T10:00:00,7"
    )

    assert [(it.start_s, it.end_s, it.span) for it in file.labels] == [(None, None, None)]
    assert "`tape`" in file.notes[0]
