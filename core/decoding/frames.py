"""Which frame of an animation, or page of a TIFF, stands for the file."""

from contextlib import suppress

from PIL import ExifTags, Image, ImageFile, ImageStat

from core.decoding import tiff
from core.decoding.colour import shrink, to_srgb
from core.decoding.jxl import JxlImageFile
from core.decoding.limits import MAX_FRAMES, MAX_PIXELS, check_frames
from core.decoding.samples import DEEP_GREY_MODES, deep_grey

LATER_FRAMES_DAMAGED = "the file is cut short or damaged after its first frame"

_FRAMES_EXAMINED = 100
# Standard deviations of the levels, of 255.
_BLANK = 2
_FADE_IN_GROWTH = 1.05


def count_frames(image: ImageFile.ImageFile, data: bytes) -> tuple[int, str | None]:
    """How many frames there are to choose from, and a warning if the list breaks off."""
    complete = True
    if image.format == "GIF":
        count, complete = _gif_frames(data)
    elif image.format == "TIFF":
        count, complete = _tiff_pages(image)
    elif isinstance(image, JxlImageFile):
        count, complete = image.n_frames, image.is_whole
    elif image.format == "PSD":
        count = 1  # Its frames are layers; the picture is what they make together.
    else:
        count = getattr(image, "n_frames", 1)
    check_frames(count)
    # These name their main view themselves, and open at it.
    if image.format in ("MPO", "HEIF"):
        count = 1
    return count, None if complete else LATER_FRAMES_DAMAGED


def choose_frame(image: ImageFile.ImageFile, count: int) -> tuple[int, str | None]:
    """The first frame that shows something, past any fade-in. Leaves `image` at any frame."""
    best, best_contrast = 0, 0.0
    pixels_left = MAX_PIXELS
    for frame in range(min(count, _FRAMES_EXAMINED)):
        try:
            image.seek(frame)
            pixels_left -= image.width * image.height
            if pixels_left < 0:
                break
            if _is_preview(image):
                continue
            contrast = _contrast(image)
        except (OSError, ValueError, SyntaxError, EOFError, RuntimeError):
            return best, LATER_FRAMES_DAMAGED
        if contrast > max(_BLANK, best_contrast * _FADE_IN_GROWTH):
            best, best_contrast = frame, contrast
            if image.format == "TIFF":
                break
        elif best_contrast:
            break
    return best, None


def largest_frame(image: ImageFile.ImageFile, count: int) -> tuple[int, int]:
    """Only a TIFF's pages differ in size."""
    sizes = [image.size]
    if image.format == "TIFF":
        for page in reversed(range(min(count, _FRAMES_EXAMINED))):
            image.seek(page)
            sizes.append(image.size)
    return max(sizes, key=lambda size: size[0] * size[1])


def _is_preview(image: Image.Image) -> bool:
    return bool(getattr(image, "tag_v2", {}).get(ExifTags.Base.NewSubfileType, 0) & 1)


def _contrast(frame: ImageFile.ImageFile) -> float:
    if frame.format == "TIFF":
        tiff.prepare(frame)
    frame.load()
    image = deep_grey(frame) if frame.mode in DEEP_GREY_MODES else frame
    small = shrink(image, (0, 0, *image.size), max(1, min(image.size) // 128))
    if small.getbbox() is None:
        return 0.0
    return max(ImageStat.Stat(to_srgb(small, None)[0]).stddev)


def _tiff_pages(image: ImageFile.ImageFile) -> tuple[int, bool]:
    count, complete = 1, True
    try:
        with suppress(EOFError):
            while count <= MAX_FRAMES:
                image.seek(count)
                count += 1
    except (OSError, ValueError, SyntaxError, TypeError, KeyError):
        complete = False
    image.seek(0)
    return count, complete


def _gif_frames(data: bytes) -> tuple[int, bool]:
    """Pillow's own count has no bound, and does not tell a cut file from a whole one."""

    def palette_bytes(flags: int) -> int:
        return 6 << (flags & 7) if flags & 0x80 else 0

    count, at = 0, 13 + palette_bytes(data[10])
    try:
        while count <= MAX_FRAMES and at != len(data) and data[at] != ord(";"):
            if data[at] == ord(","):
                count += 1
                at += 11 + palette_bytes(data[at + 9])
            elif data[at] == ord("!"):
                at += 2
            else:
                return count, False
            while data[at]:
                at += data[at] + 1
            at += 1
    except IndexError:
        return count, False
    return count, True
