"""Run the guides, and write what they print and draw back into the manual.

    python docs/render.py [GUIDE ...]

A ``python`` block's output replaces the ``text`` block right after it. Each ``plt.show()`` writes
the page's next picture.
"""

import io
import re
import sys
import textwrap
import warnings
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import matplotlib.pyplot as plt
from PIL import Image

DOCS = Path(__file__).parent
GUIDES = ["rank-and-select", "judge-a-model", "explain-predictions", "find-interactions"]
BLOCK = re.compile(r"^(```python\n(.*?)^```\n)(?:\n```text\n.*?^```\n)?", re.DOTALL | re.MULTILINE)
PICTURE = re.compile(r"^!\[.*\]\((images/.*)\)$", re.MULTILINE)


def run(page, save):
    """Return the page with fresh output, and its variables. ``save(path)`` stands in for show."""
    namespace, pictures = {"__name__": "__main__"}, iter(PICTURE.findall(page))

    def show():
        save(DOCS / next(pictures))
        plt.close("all")

    def with_output(block):
        with redirect_stdout(io.StringIO()) as printed:
            exec(block[2], namespace)
        output = "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())
        return f"{block[1]}\n```text\n{output}```\n" if output else block[1]

    with patch.object(plt, "show", show), warnings.catch_warnings():
        warnings.showwarning = print_warning
        page = BLOCK.sub(with_output, page)
    if missing := list(pictures):
        raise ValueError(f"No code draws {missing}.")
    return page, namespace


def print_warning(message, category, *_):
    print(textwrap.fill(f"{category.__name__}: {message}", 80))


def save_small(path):
    image = io.BytesIO()
    plt.savefig(image, dpi=100, bbox_inches="tight")
    Image.open(image).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(path)


if __name__ == "__main__":
    for guide in sys.argv[1:] or GUIDES:
        path = DOCS / f"{guide}.md"
        with TemporaryDirectory() as scratch, chdir(scratch):
            page, _ = run(path.read_text(encoding="utf-8"), save_small)
        path.write_text(page, encoding="utf-8")
