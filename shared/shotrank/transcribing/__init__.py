"""From a video's speech, on-screen text and subtitles to its cues."""
