"""Photos: upright, in sRGB, and at the size of a keyframe."""

import io
import struct
import warnings
from contextlib import suppress
from typing import BinaryIO

import numpy as np
import PIL.Image
import pillow_heif
from PIL import ExifTags, ImageCms, ImageOps

from shotrank.arrays import Image
from shotrank.errors import UnreadableMediaError
from shotrank.media.files import WatchedFile
from shotrank.media.shots import VIEW_PX, VideoInfo

MAX_PHOTO_PIXELS = 120_000_000

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF")
_SIDEWAYS = (5, 6, 7, 8)
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, struct.error)
_TOO_LARGE = f"the photo is too large; the limit is {MAX_PHOTO_PIXELS:,} pixels, so scale it down"

pillow_heif.register_heif_opener()


def read_photo(file: BinaryIO) -> tuple[VideoInfo, Image] | None:
    """A photo's size and keyframe, or None if the file is something else."""
    source = WatchedFile(file)
    try:
        with warnings.catch_warnings(action="ignore"):
            photo = PIL.Image.open(io.BufferedReader(source), formats=_FORMATS)
            if photo.format == "GIF" and getattr(photo, "is_animated", False):
                return None
            return _shrink(photo)
    except PIL.UnidentifiedImageError:
        return None
    except PIL.Image.DecompressionBombError as error:
        raise UnreadableMediaError(_TOO_LARGE) from error
    except _DAMAGE as error:
        raise UnreadableMediaError(f"the photo is damaged: {error}") from error
    finally:
        if source.fault:
            raise source.fault from None


def _shrink(photo: PIL.Image.Image) -> tuple[VideoInfo, Image]:
    width, height = photo.size
    if width * height > MAX_PHOTO_PIXELS:
        raise UnreadableMediaError(_TOO_LARGE)
    # Pillow turns a TIFF upright by itself, and reports the upright size from the start.
    if photo.format != "TIFF" and photo.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS:
        width, height = height, width
    profile = photo.info.get("icc_profile")
    photo.draft(None, (2 * VIEW_PX, 2 * VIEW_PX))
    photo.load()
    ImageOps.exif_transpose(photo, in_place=True)

    scale = VIEW_PX / max(width, height)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    small = _opaque(photo).resize(size, PIL.Image.Resampling.BICUBIC, reducing_gap=3)
    if profile:
        with suppress(ImageCms.PyCMSError):  # Viewers too ignore a profile that does not fit.
            srgb = ImageCms.createProfile("sRGB")
            small = (
                ImageCms.profileToProfile(small, io.BytesIO(profile), srgb, outputMode="RGB")
                or small
            )
    return VideoInfo(width, height, None, None, 0.0), np.array(small.convert("RGB"))


def _opaque(photo: PIL.Image.Image) -> PIL.Image.Image:
    """Eight bits a channel, on a white ground."""
    if photo.mode.startswith("I"):  # Pillow's own conversion clips at 255.
        grey = np.asarray(photo)
        is_clear = grey == photo.info.get("transparency", -1)
        return PIL.Image.fromarray(np.where(is_clear, 255, grey >> 8).astype(np.uint8))
    if photo.has_transparency_data:
        ground, photo = PIL.Image.new("RGB", photo.size, "white"), photo.convert("RGBA")
        ground.paste(photo, mask=photo)
        return ground
    return photo if photo.mode in ("RGB", "L", "CMYK") else photo.convert("RGB")
