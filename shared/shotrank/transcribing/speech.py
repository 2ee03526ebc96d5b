"""What is said in a time range of a video, and where its sound may be divided."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np

from shotrank.arrays import Floats
from shotrank.errors import ShotrankError
from shotrank.media.hearing import RATE, listen
from shotrank.transcribing import whisper
from shotrank.words.cues import Cue, Word

_MARGIN_S = 0.4
_VOICES = {
    "min_speech_duration_ms": 150,
    "min_silence_duration_ms": 1000,
    "speech_pad_ms": 1000 * _MARGIN_S,
}
_VOICE_SAMPLES = 512
"""How many the voice detector judges at a time."""

_PAUSE_SAMPLES = 16 * _VOICE_SAMPLES
_BRIEF_S = 4
_LAST_WORD_S = 0.7
_ENOUGH_FOR_A_LANGUAGE_S = 8

_ENDS_SENTENCE = re.compile(r"[.!?。！？؟।][\"'”」)]*$")  # noqa: RUF001
_CUE_PAUSE_S, _CUE_S, _CUE_CHARACTERS = 1, 7, 84


def sound_of(file: BinaryIO, start_s: float, end_s: float, pulse: Callable[[], None]) -> Floats:
    """The samples from `start_s` on, for as far as there are any. Gaps are silent."""
    chunks = []
    for time_s, samples in listen(file, start_s, end_s) or ():
        chunks.append((max(round((time_s - start_s) * RATE), 0), samples))
        pulse()
    sound = np.zeros(max((first + len(it) for first, it in chunks), default=0), np.float32)
    for first, samples in chunks:
        sound[first : first + len(samples)] = samples
    return sound


def pause_in(sound: Floats) -> float:
    """The time at which a sound can be cut with least harm to a word."""
    from faster_whisper.vad import get_vad_model

    whole = sound[: len(sound) // _VOICE_SAMPLES * _VOICE_SAMPLES].copy()  # The model writes to it.
    if len(whole) < _PAUSE_SAMPLES:
        return len(sound) / RATE
    # Between two words the detector hardly wavers, so there the loudness decides.
    loudness = whole.reshape(-1, _VOICE_SAMPLES).std(axis=1)
    harm = get_vad_model()(whole).ravel() + loudness / (loudness.max() + 1e-9)
    harm[[0, -1]] += 1  # Nothing is known of what lies beyond.
    weights = np.hanning(_PAUSE_SAMPLES // _VOICE_SAMPLES + 1)
    around = np.convolve(np.pad(harm, len(weights) // 2, "edge"), weights, "valid")
    return float((around.argmin() + 0.5) * _VOICE_SAMPLES / RATE)


def hear(sound: Floats, start_s: float, model: str, language: str | None = None) -> list[Cue]:
    """The sentences in a sound that begins at `start_s`. Without a voice, no model is loaded."""
    from faster_whisper.vad import VadOptions, get_speech_timestamps

    voices = get_speech_timestamps(sound, VadOptions(**_VOICES)) if sound.any() else []
    if not voices:
        return []
    spoken = np.concatenate([sound[voice["start"] : voice["end"]] for voice in voices])
    found = (word for segment in _segments(spoken, model, language) for word in segment.words)
    words = _put_back(found, voices, start_s)
    return [
        Cue(own[0].start_s, own[-1].end_s, text.strip(), tuple(own))
        for own in _sentences(words)
        if any(map(str.isalnum, text := "".join(word.text for word in own)))
    ]


def _segments(spoken: Floats, model: str, language: str | None) -> Iterator[Any]:
    engine = whisper.load(model)
    if language not in (None, *engine.supported_languages):
        raise ShotrankError(
            f"{model} does not know the language {language!r}. "
            f"Set `speech_language` to one of: {', '.join(engine.supported_languages)}."
        )
    # With `multilingual`, each half minute's language is found from what is computed anyway.
    # Naming one spares the further pass that would find the first.
    segments, info = engine.transcribe(
        spoken,
        language=language or "en",
        multilingual=language is None and engine.model.is_multilingual,
        beam_size=1,
        best_of=2,
        temperature=(0.0, 0.4, 0.8),
        condition_on_previous_text=False,  # It would carry a slip on, or repeat it for minutes.
        # A lone cry or sneeze passes for a voice, and is then doubted less than a long silence is.
        no_speech_threshold=0.6 if len(spoken) > _BRIEF_S * RATE else 0.4,
        word_timestamps=True,
    )
    for segment in segments:
        left_s = len(spoken) / RATE - segment.end
        yield segment
        if left_s < _LAST_WORD_S:  # Whisper would make up words for the silence that follows.
            return
        if left_s < _ENOUGH_FOR_A_LANGUAGE_S:
            info.transcription_options.multilingual = False


def _put_back(
    found: Iterable[Any], voices: Sequence[Mapping[str, int]], start_s: float
) -> Iterator[Word]:
    """From times in the voices joined end to end, to times in the video.

    Whisper starts a word where the one before it ends, so only its end says which voice has it.
    """
    lengths_s = np.array([voice["end"] - voice["start"] for voice in voices]) / RATE
    joins_s = np.cumsum(lengths_s) - lengths_s
    for word in found:
        at = max(int(np.searchsorted(joins_s, word.end - _MARGIN_S / 2)) - 1, 0)
        times_s = np.clip(np.subtract([word.start, word.end], joins_s[at]), 0, lengths_s[at])
        from_s, to_s = (times_s + start_s + voices[at]["start"] / RATE).tolist()
        yield Word(from_s, to_s, word.word)


def _sentences(words: Iterable[Word]) -> Iterator[list[Word]]:
    """Runs of words that would each do as a subtitle."""
    own: list[Word] = []
    for word in words:
        if own and (
            (_ENDS_SENTENCE.search(own[-1].text) and len(own) > 2)
            or word.start_s - own[-1].end_s > _CUE_PAUSE_S
            or word.end_s - own[0].start_s > _CUE_S
            or sum(len(it.text) for it in (*own, word)) > _CUE_CHARACTERS
        ):
            yield own
            own = []
        own.append(word)
    if own:
        yield own
