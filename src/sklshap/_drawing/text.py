"""Put users' names on a plot: literally, legibly and within a bounded width."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager

# matplotlib's own font has no Japanese, Chinese or Korean. These ship with common systems.
_EAST_ASIAN_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans JP",
    "Source Han Sans",
    "IPAexGothic",
    "IPAGothic",
    "Hiragino Sans",
    "PingFang SC",
    "Apple SD Gothic Neo",
    "Yu Gothic",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Arial Unicode MS",
)


def literal(texts: Iterable[str]) -> dict[str, Any]:
    """Return the text properties under which ``texts`` appear as they are written."""
    properties: dict[str, Any] = {"parse_math": False, "usetex": False}
    if any(_width(character) == 2 for text in texts for character in text):
        installed = set(font_manager.get_font_names())
        fallbacks = [name for name in _EAST_ASIAN_FONTS if name in installed]
        properties["fontfamily"] = [*mpl.rcParams["font.family"], *fallbacks]
    return properties


def shorten(names: Iterable[object], width: int = 30) -> list[str]:
    """Fit each name on one line of ``width`` letters, keeping different names different."""
    full = [_one_line(str(name)) for name in names]
    short = [_elide(name, width) for name in full]
    for positions in _clashes(short):
        # Long names often differ only in the middle, which is what was cut.
        group = [full[i] for i in positions]
        shared = next(
            (k for k, letters in enumerate(zip(*group, strict=False)) if len(set(letters)) > 1), 0
        )
        if shared > width // 3:
            for i in positions:
                head = _head(full[i], width // 4)
                short[i] = f"{head}…{_elide(full[i][shared - 3 :], width - width // 4 - 1)}"
    for positions in _clashes(short):
        for count, i in enumerate(positions, start=1):
            short[i] += f" ({count})"
    return short


def _clashes(labels: list[str]) -> list[list[int]]:
    positions = defaultdict(list)
    for i, label in enumerate(labels):
        positions[label].append(i)
    return [group for group in positions.values() if len(group) > 1]


def _one_line(text: str) -> str:
    # Control characters have no glyph, and SVG forbids most of them.
    return "".join(" " if unicodedata.category(c) in ("Cc", "Cs") else c for c in text)


def _elide(text: str, width: int) -> str:
    if sum(map(_width, text)) <= width:
        return text
    tail = (width - 1) * 2 // 5
    return f"{_head(text, width - 1 - tail)}…{_head(text[::-1], tail)[::-1]}"


def _head(text: str, width: int) -> str:
    return text[: sum(used <= width for used in accumulate(map(_width, text)))]


def _width(character: str) -> int:
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
