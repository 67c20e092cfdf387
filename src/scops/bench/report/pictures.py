"""What the workloads drew."""

import base64
import struct
import zlib

from scops.bench.png import SIGNATURE
from scops.bench.report.markup import Content, Html, tag
from scops.bench.report.run_view import RunView
from scops.bench.wording import listed

_LONGEST_SIDE = 8192  # pixels
_FRAME_BYTES = 12  # around a chunk: its length, kind and checksum


def pictures(view: RunView) -> Content:
    if not view.run.pictures:
        return tag("p.empty", "No workload of this run drew a picture.")
    names: dict[str, list[str]] = {}  # two workloads may draw the same
    for name, text in view.run.pictures.items():
        names.setdefault(text, []).append(name)
    return tag("div.gallery", (_figure(listed(each), text) for text, each in names.items()))


def _figure(name: str, text: str) -> Html:
    try:
        content = base64.b64decode(text, validate=True)
        width, height = _size(content)
    except (ValueError, struct.error):
        return tag("figure", tag("p.empty", "Left out: this is not a PNG picture."), tag("figcaption", name))
    source = f"data:image/png;base64,{base64.b64encode(content).decode()}"
    image = tag("img", src=source, width=width, height=height, alt=f"The picture that {name} computed")
    return tag("figure", image, tag("figcaption", name))


def _size(content: bytes) -> tuple[int, int]:
    """Raises unless it is a PNG file whose chunks are all whole."""
    kinds, start = [], len(SIGNATURE)
    while start < len(content):
        length, kind = struct.unpack_from(">I4s", content, start)
        end = start + length + _FRAME_BYTES
        if struct.unpack_from(">I", content, end - 4)[0] != zlib.crc32(content[start + 4 : end - 4]):
            raise ValueError("a damaged chunk")
        kinds.append(kind)
        start = end
    width, height = struct.unpack_from(">II", content, len(SIGNATURE) + 8)
    is_png = content.startswith(SIGNATURE) and b"IDAT" in kinds and (kinds[0], kinds[-1]) == (b"IHDR", b"IEND")
    if not (is_png and 0 < width <= _LONGEST_SIDE and 0 < height <= _LONGEST_SIDE):
        raise ValueError("not a PNG file")
    return width, height
