"""How files of footage are named."""

_VIDEO_SUFFIXES = (
    ".3g2 .3gp .asf .avi .divx .dv .f4v .flv .gif .m2t .m2ts .m2v .m4v .mkv .mov .mp4 .mpeg .mpg "
    ".mts .mxf .ogv .qt .rm .rmvb .ts .vob .webm .wmv .y4m"
)
_PHOTO_SUFFIXES = ".avif .bmp .heic .heif .jfif .jpeg .jpg .png .tif .tiff .webp"
PHOTO_SUFFIXES = frozenset(_PHOTO_SUFFIXES.split())
MEDIA_SUFFIXES = PHOTO_SUFFIXES.union(_VIDEO_SUFFIXES.split())
"""Which files of a folder to ingest. How a file is read depends on its content alone."""
