"""What a file is, judged from its headers. No picture of a well-formed file is decoded."""

import io
import re
import struct
import warnings
from typing import BinaryIO

from shotrank.errors import UnreadableMediaError
from shotrank.media.files import WatchedFile
from shotrank.media.shots import VIEW_PX

NOT_FOOTAGE = "not a video or photo"
EMPTY = "empty"
SOUND = "sound only"
PLAYLIST = "a playlist"
_NOT_READ = ", which is not read"
RAW = "a RAW photo" + _NOT_READ
BLOB = "one of shotrank's own blobs"

_HEAD_BYTES = 4096
_PROBE_BYTES = 1 << 17
_PHOTO, _TIFF, _VIDEO = "photo", "TIFF", "video"
_UNREAD = {
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "JPEG 2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  .{12}jp[2x]",
    "Photoshop": rb"8BPS\0",
    "OpenEXR": rb"v/1\x01",
    "DPX": rb"SDPX\0|XPDS.{4}V",
    "Netpbm": rb"P[4-6]\s+(#[^\n]*\n\s*)*\d+\s+\d+\s",
    "REDCODE": rb"\0\0..RED[12]",
}
_MARKS = {
    # The first that fits decides.
    RAW: rb"II\*\0.{4}(CR\x02|IIII)|IIR[OS]|MMOR|IIU\0|II\x1a\0\0\0HEAPCCDR|FUJIFILMCCD-RAW"
    rb"|FOVb|\0MRM|.{4}ftypcrx ",
    **{name + _NOT_READ: marks for name, marks in _UNREAD.items()},
    _TIFF: rb"II[*+]\0|MM\0[*+]",
    _PHOTO: rb"\xff\xd8\xff|\x89PNG|GIF8[79]a.{0,800}\0|RIFF.{4}WEBP|BM.{12}[\x0c(48@l|]\0\0\0"
    rb"|.{4}ftyp(avi[fs]|hei[cxms]|hev[cxms]|m[is]f1)",
    _VIDEO: rb"\0...(ftyp|styp|moov|moof|free|skip|wide|pnot)|(?=.{0,64}\0).{4}mdat"
    rb"|\x1aE\xdf\xa3|RIFF.{4}AVI|0&\xb2u\x8ef\xcf\x11|FLV\x01|OggS\0|\.RMF\0|DKIF\0"
    rb"|\x06\x0e\+4\x02\x05\x01\x01|YUV4MPEG2 W\d|nut/multimedia container\0|DHAV[\xf0-\xfd]"
    rb"|\0\0\x01[\xb3\xba]|(.{4})?G@[\0\x11][\x10-\x3f].{184}(.{4})?G",
    SOUND: rb"ID3[\x02-\x04]|fLaC[\0\x80]|(RIFF|RF64|BW64).{4}WAVE|FORM.{4}AIF|caff\0|#!AMR"
    rb"|\xff[\xe2\xe3\xf0-\xf3\xf8-\xfd]|\x0bw",
    PLAYLIST: rb"(\xef\xbb\xbf)?(#EXTM3U|ffconcat|\[playlist\]|(<\?xml.{0,400})?<MPD)",
    # FFmpeg would find the footage inside these, if it is not compressed. The last is any text.
    NOT_FOOTAGE: rb"PK[\x03\x05\x07]|.{257}ustar|Rar!|7z\xbc\xaf|\x1f\x8b|\(\xb5/\xfd|\xfd7zXZ|%PDF"
    rb"|!<arch>|07070[127]|\xc7q|MSCF|\xd0\xcf\x11\xe0|SQLite format|7\x7f\x06[\x82\x83]|PGDMP"
    rb"|PAR1|\x89HDF|\x93NUMPY|\x80[\x02-\x05]|\x7fELF|MZ|\xff\xfe|\xfe\xff|[^\0]*\Z",
}


def why_not_footage(file: BinaryIO) -> str | None:
    """A few words on why a file is left out, or None for a video or a photo that is read.

    A damaged video counts as one if it is recognisable, so that its job can report the damage.
    An OSError from the file itself passes through.
    """
    kind = _kind(file)
    if kind in (_VIDEO, None):
        return _why_not_video(file, is_marked=kind == _VIDEO)
    return None if kind == _PHOTO else kind


def refuse_unread_formats(file: BinaryIO) -> None:
    """Decoders would take a RAW photo's preview for the photo, and name no other format."""
    if (kind := _kind(file)) and kind.endswith(_NOT_READ):
        raise UnreadableMediaError(f"the file is {kind}; export it as JPEG, PNG or MP4")


def _kind(file: BinaryIO) -> str | None:
    file.seek(0)
    if not (head := file.read(_HEAD_BYTES)):
        return EMPTY
    kind = next((kind for kind, marks in _MARKS.items() if re.match(marks, head, re.DOTALL)), None)
    if kind == _TIFF:
        return RAW if _is_raw(file, head) else _PHOTO
    if re.match(_jpeg(VIEW_PX), head, re.DOTALL):
        # A pack of views is JPEGs end to end: a keyframe, and then a smaller one.
        pack = _jpeg(VIEW_PX) + rb"(?>.*?\xff\xd9)" + _jpeg(VIEW_PX * 3 // 4)
        return BLOB if re.match(pack, head + file.read(_PROBE_BYTES), re.DOTALL) else kind
    return kind


def _jpeg(side_px: int) -> bytes:
    """The pattern of a header that holds no metadata, for a picture with a side of this length."""
    side = re.escape(side_px.to_bytes(2))
    return rb"\xff\xd8\xff\xe0\0\x10JFIF.{148}\xff\xc0\0\x11\x08(..)?" + side


def _is_raw(tiff: BinaryIO, head: bytes) -> bool:
    """Most RAW files are TIFFs that start with a preview, and keep the sensor's data below it."""
    from PIL.ExifTags import Base
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    source = WatchedFile(tiff)
    try:
        with warnings.catch_warnings(action="ignore"):
            tags = ImageFileDirectory_v2(head[: 16 if head[2:3] == b"+" else 8])
            source.seek(tags.next)
            tags.load(io.BufferedReader(source))
            is_preview = tags.get(Base.NewSubfileType) == 1 or Base.ImageWidth not in tags
            return (
                Base.DNGVersion in tags
                or tags.get(Base.PhotometricInterpretation) in (32803, 34892)  # Mosaic, linear.
                or (is_preview and Base.SubIFDs in tags)
            )
    except OSError, ValueError, OverflowError, SyntaxError, struct.error:
        return False
    finally:
        if source.fault:
            raise source.fault from None


def _why_not_video(file: BinaryIO, is_marked: bool) -> str | None:
    """Ask FFmpeg, which also knows the formats that have no mark or may start anywhere."""
    from shotrank.media import decode, recording

    try:
        if is_marked:
            with decode.open_container(file, decode.HEADERS_ONLY) as container:
                if container.format.name != "nut" and decode.picture_streams(container):
                    return None
        with decode.open_container(file, {"formatprobesize": str(_PROBE_BYTES)}) as container:
            if recording.is_segment(container):
                return BLOB
            streams = decode.picture_streams(container)
            if any(
                is_marked or (each.codec_context and each.codec_context.width) for each in streams
            ):
                return None
            sounds = (each.codec_context for each in container.streams.audio)
            if is_marked and any(sound and sound.sample_rate for sound in sounds):
                return SOUND
    except UnreadableMediaError:
        pass
    return None if is_marked else NOT_FOOTAGE
