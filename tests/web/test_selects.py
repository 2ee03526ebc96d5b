"""An archivist's whole errand, through the pages of a real server."""

import io
import re
from pathlib import Path

import numpy as np
import PIL.Image
from playwright.sync_api import expect

from tests.footage import write_rows
from tests.formats.editors import otio
from tests.services import eventually
from tests.serving import served
from tests.web.tapes import RATE, heard, make_tape, pitch_hz, read_stamp, seen

TIMECODES = ["01:00:00:00", "02:00:00:00", "10:00:30:12"]


def on_screen(page):
    """The tape and the frame that the trimmer shows."""
    picture = PIL.Image.open(io.BytesIO(page.locator(".trimmer video").screenshot()))
    width, height = picture.size
    bar = (width - height * 16 // 9) // 2
    return read_stamp(np.array(picture.crop((bar, 0, width - bar, height))))


def test_from_a_folder_of_tapes_and_a_sheet_to_a_timeline_of_five_moments(page, tmp_path):
    reader = otio()
    for number, timecode in enumerate(TIMECODES):
        make_tape(tmp_path / "tapes" / f"Tape #{number}.mov", number, timecode)
    rights = ["cleared", "unknown", "Cleared"]
    rows = [{"File": f"Tape #{at}.mov", "Rights": it} for at, it in enumerate(rights)]
    sheet = write_rows(tmp_path / "catalogue.csv", rows)
    picks = page.locator(".picks > li")

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    with served(tmp_path / "home") as url:
        page.goto(url)
        page.get_by_role("link", name="Add footage").click()
        page.get_by_label("Choose a folder").set_input_files(tmp_path / "tapes")
        expect(page.locator("header.page")).to_contain_text("3 videos · 9 shots")
        page.get_by_label("Import a catalogue").set_input_files(sheet)
        expect(page.locator("#notices")).to_contain_text("3 videos")

        page.get_by_role("link", name="Shots", exact=True).click()
        page.get_by_role("button", name="Filter").click()
        page.get_by_label("Metadata key").fill("rights")
        page.get_by_label("Metadata value").first.fill("cleared")
        press("Enter")
        expect(page.locator(".tile")).to_have_count(6)
        for tape, start_s in [(0, 0), (0, 4), (2, 0), (2, 4), (2, 8)]:
            shot = page.get_by_label(re.compile(rf"^Tape #{tape}.mov, 0:0{start_s}"))
            (tile := page.locator(".tile", has=shot)).hover()
            tile.get_by_label("Add to the bin").click()
        expect(page.locator(".binned")).to_have_count(5)

        page.get_by_role("link", name="Selects").click()
        page.get_by_label("Trim pick 2").click()
        expect(page.locator(".trimmer .time")).to_have_text("0:07.96")
        # It is to end beyond its shot, and each end is the frame that is then on the screen.
        press("l", "ArrowRight")
        eventually(lambda: on_screen(page) == (0, 225))
        press("o", "j", "j", "j", "ArrowLeft", "ArrowLeft")
        eventually(lambda: on_screen(page) == (0, 148))
        press("i", "Escape")
        expect(picks.nth(1)).to_contain_text("0:05.92\N{EN DASH}0:09.04")
        picks.nth(3).drag_to(picks.nth(0))
        expect(picks.nth(0)).to_contain_text("Tape #2")
        picks.nth(4).get_by_label("Move earlier").click()
        expect(picks.nth(3)).to_contain_text("0:08.00")

        page.get_by_role("button", name="Export").click()
        page.get_by_label("Format").select_option("otio")
        page.get_by_label("Handles").fill("1")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        timeline = reader.adapters.read_from_string(download.value.path().read_text())

    # A second more on either side, where the tape has it.
    wanted = [(2, 75, 225), (0, 0, 125), (0, 123, 251), (2, 175, 300), (2, 0, 125)]
    frames = [(tape, at) for tape, first, after in wanted for at in range(first, after)]

    def play(track, sense):
        played = []
        for clip in track:
            media, used = clip.media_reference, clip.trimmed_range()
            assert clip.range_in_parent().start_time.to_frames(RATE) == len(played)
            start_s = (used.start_time - media.available_range.start_time).to_seconds()
            path = Path.from_uri(media.target_url)
            played += sense(path, start_s, start_s + used.duration.to_seconds())
        return played

    [pictures], [sound] = timeline.video_tracks(), timeline.audio_tracks()
    assert play(pictures, seen) == frames
    assert play(sound, heard) == [pitch_hz(*frame) for frame in frames]
    starts = [clip.source_range.start_time.to_timecode() for clip in pictures]
    assert starts == ["10:00:33:12", "01:00:00:00", "01:00:04:23", "10:00:37:12", "10:00:30:12"]
