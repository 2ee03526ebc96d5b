import numpy as np
import pytest

from shotrank import ShotrankError
from shotrank.media.hearing import RATE
from shotrank.transcribing import speech, whisper
from tests.transcribing.talks import AS_SAID, LENGTH_S, SAID, TINY, plain


@pytest.fixture(scope="module")
def sound(talk):
    with talk.open("rb") as file:
        return speech.sound_of(file, 0, LENGTH_S, lambda: None)


def test_words_keep_their_times_across_the_silence_that_is_skipped(sound):
    cues = speech.hear(sound, 100, str(whisper.converted(TINY)))  # A converted folder will do.

    assert plain([cue.text] for cue in cues) == AS_SAID
    assert [cue.start_s - 100 for cue in cues] == pytest.approx(list(SAID), abs=0.5)
    for cue in cues:
        assert "".join(word.text for word in cue.words).strip() == cue.text
        assert [word.start_s for word in cue.words] == sorted(word.start_s for word in cue.words)


def test_a_sound_is_divided_where_nobody_speaks(sound):
    assert 3.3 < 2 + speech.pause_in(sound[2 * RATE : 8 * RATE]) < 7


@pytest.mark.parametrize("loudness", [0, 0.1])
def test_without_a_voice_no_model_is_needed(extra, loudness):
    noise = np.random.default_rng(0).normal(0, loudness, 3 * RATE).astype(np.float32)

    assert speech.hear(noise, 0, "/no/such/model") == []


def test_a_wrong_model_or_language_is_named(sound, tmp_path):
    with pytest.raises(ShotrankError, match=r"no Whisper model.*speech_model"):
        speech.hear(sound, 0, str(tmp_path))
    with pytest.raises(ShotrankError, match=r"'english'.*speech_language"):
        speech.hear(sound, 0, TINY, "english")
