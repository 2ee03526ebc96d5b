"""Photos: upright, in sRGB, and at the size of a keyframe."""

import io
import re
import struct
import warnings
import zlib
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import BinaryIO, NamedTuple

import cv2
import numpy as np
import PIL.Image
import pillow_heif
from PIL import ImageCms, TiffImagePlugin
from PIL.ExifTags import Base

from shotrank.arrays import Image
from shotrank.errors import UnreadableMediaError
from shotrank.media import dates, depth, strips
from shotrank.media.colour import HDR_TRANSFERS, tone_mapped
from shotrank.media.files import WatchedFile
from shotrank.media.shots import VIEW_PX, VideoInfo

MAX_PHOTO_PIXELS = 120_000_000

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF")
_ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, struct.error, zlib.error)
_TOO_LARGE = f"the photo is too large; the limit is {MAX_PHOTO_PIXELS:,} pixels, so scale it down"
_HEAD_BYTES = 4 << 20
_STREAMED_PIXELS = 16_000_000
_MAX_PAGES = 1000

pillow_heif.register_heif_opener()


class Photo(NamedTuple):
    """`left_out` says what else the file holds, if anything."""

    info: VideoInfo
    keyframe: Image
    left_out: str | None


def read_photo(file: BinaryIO, most_px: int = VIEW_PX) -> Photo | None:
    """None if the file is something else, such as an animation. `most_px` limits its sides."""
    source = WatchedFile(file)
    reader = io.BufferedReader(source)
    try:
        with warnings.catch_warnings(action="ignore"):
            photo = PIL.Image.open(reader, formats=_FORMATS)
            reader.seek(0)
            head = reader.read(_HEAD_BYTES)
            if _moves(photo, head):
                return None
            n_pages = _turn_to_main_page(photo)
            note = f"only one of the file's {n_pages} pictures is read; save each as a file"
            return Photo(*_shrink(photo, reader, head, most_px), note if n_pages > 1 else None)
    except PIL.UnidentifiedImageError:
        reader.seek(0)
        if reader.read(4) in TiffImagePlugin.PREFIXES:
            raise UnreadableMediaError(
                "the TIFF is damaged, or of a kind that is not read; save it with 8 or 16 bits"
            ) from None
        return None
    except PIL.Image.DecompressionBombError as error:
        raise UnreadableMediaError(_TOO_LARGE) from error
    except _DAMAGE as error:
        raise UnreadableMediaError(f"the photo is damaged: {error}") from error
    finally:
        if source.fault:
            raise source.fault from None


def _moves(photo: PIL.Image.Image, head: bytes) -> bool:
    if photo.format == "JPEG":  # Motion JPEG is one after another, each with the same header.
        return head.count(b"\xff\xc0\0\x11\x08" + struct.pack(">2H", *photo.size[::-1])) > 2
    if photo.format == "HEIF":
        return b"msf1" in head[: int.from_bytes(head[:4])]  # The brand of sequences.
    return photo.format in _ANIMATED_FORMATS and getattr(photo, "is_animated", False)


def _turn_to_main_page(photo: PIL.Image.Image) -> int:
    """Returns the number of pictures, apart from previews, masks and gain maps."""
    if photo.format not in ("TIFF", "MPO"):
        return getattr(photo, "n_frames", 1)
    pages, first = [], (photo.size, photo.mode)
    with suppress(*_DAMAGE, TypeError, KeyError):  # EOFError follows the last page.
        for page in range(_MAX_PAGES):
            photo.seek(page)
            is_extra = photo.getexif().get(Base.NewSubfileType, 0) & 0b101
            if not is_extra and (photo.format == "TIFF" or (photo.size, photo.mode) == first):
                pages.append(page)
    photo.seek(pages[0] if pages else 0)
    return len(pages)


def _shrink(
    photo: PIL.Image.Image, file: BinaryIO, head: bytes, most_px: int
) -> tuple[VideoInfo, Image]:
    width, height = photo.size
    if width * height > MAX_PHOTO_PIXELS:
        raise UnreadableMediaError(_TOO_LARGE)
    profile, transfer = photo.info.get("icc_profile"), _transfer(photo, head)
    source: strips.Strips
    if photo.format == "PNG" and (exif := b"".join(strips.png_chunks(file, b"eXIf"))):
        photo.info["exif"] = exif
    recorded_at = _recorded_at(photo)  # Loading a TIFF closes the way to its EXIF.
    if _is_streamed(photo, head):
        source = partial(strips.png_strips, file, photo)
    else:
        photo.draft(None, (2 * most_px, 2 * most_px))
        photo.load()  # This turns a TIFF upright, whose size was upright from the start.
        photo = _with_low_bits(photo, file)
        source = partial(strips.cropped, photo)
    # A PNG's own `getexif` would decode all of it.
    orientation = PIL.Image.Image.getexif(photo).get(Base.Orientation, 1)
    if orientation in strips.SIDEWAYS:
        width, height = height, width

    scale = min(max(width, height, VIEW_PX), most_px) / max(width, height)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    opaque = partial(_opaque, to_8_bits=_grey_scale(photo))
    small = strips.shrink(lambda rows: map(opaque, source(rows)), photo.size, orientation, size)
    info = VideoInfo(width, height, None, None, 0.0, recorded_at=recorded_at)
    if transfer in HDR_TRANSFERS:
        return info, tone_mapped(np.array(small.convert("RGB")), transfer)
    if profile:
        with suppress(ImageCms.PyCMSError):  # Viewers too ignore a profile that does not fit.
            srgb = ImageCms.createProfile("sRGB")
            small = (
                ImageCms.profileToProfile(small, io.BytesIO(profile), srgb, outputMode="RGB")
                or small
            )
    return info, np.array(small.convert("RGB"))


def _recorded_at(photo: PIL.Image.Image) -> datetime | None:
    with suppress(*_DAMAGE):
        if photo.format == "TIFF":
            return dates.of_photo(photo.getexif())
        exif = PIL.Image.Exif()  # A PNG's own `getexif` would decode all of it.
        exif.load(photo.info.get("exif") or b"")
        return dates.of_photo(exif)
    return None


def _is_streamed(photo: PIL.Image.Image, head: bytes) -> bool:
    """Whether this is a large PNG, not interlaced, that Pillow would hold at 4 bytes a pixel."""
    return (
        photo.format == "PNG"
        and photo.width * photo.height > _STREAMED_PIXELS
        and photo.mode in ("LA", "RGB", "RGBA")
        and head[24] == 8
        and not photo.info.get("interlace")
    )


def _transfer(photo: PIL.Image.Image, head: bytes) -> int:
    """The H.273 number of the transfer curve, or 0. Pillow does not report it."""
    marks = {"AVIF": rb"colrnclx...(.)", "PNG": rb"\0\0\0\x04cICP.(.)"}
    if mark := marks.get(photo.format or ""):
        found = re.search(mark, head[: 1 << 16], re.DOTALL)
        return found[1][0] if found else 0
    return int((photo.info.get("nclx_profile") or {}).get("transfer_characteristics", 0))


def _with_low_bits(photo: PIL.Image.Image, file: BinaryIO) -> PIL.Image.Image:
    """Pillow keeps the top 8 of a colour TIFF's 16 bits, which a 12-bit sensor leaves dark."""
    is_deep = getattr(photo, "tag_v2", {}).get(Base.BitsPerSample) == (16, 16, 16)
    if not is_deep or photo.tell() or any(photo.histogram()[256 + 64 : 512]):
        return photo
    file.seek(0)
    bgr = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
    if bgr is None:
        return photo
    convert = depth.to_8_bits(bgr)
    return PIL.Image.fromarray(np.array([convert(row[:, ::-1]) for row in bgr]))


def _grey_scale(photo: PIL.Image.Image) -> depth.Conversion | None:
    """Pillow's own conversion of deep greys clips them at 255."""
    if photo.mode[0] not in "IF":
        return None
    return depth.to_8_bits(np.asarray(photo)) if photo.format == "TIFF" else depth.top_8_of_16_bits


def _opaque(photo: PIL.Image.Image, to_8_bits: depth.Conversion | None) -> PIL.Image.Image:
    """Eight bits a channel, on a white ground."""
    if to_8_bits:
        grey = np.asarray(photo)
        is_clear = grey == photo.info.get("transparency", np.nan)
        return PIL.Image.fromarray(np.where(is_clear, np.uint8(255), to_8_bits(grey)))
    if photo.has_transparency_data:
        ground, photo = PIL.Image.new("RGB", photo.size, "white"), photo.convert("RGBA")
        ground.paste(photo, mask=photo)
        return ground
    return photo if photo.mode in ("RGB", "L", "CMYK") else photo.convert("RGB")
