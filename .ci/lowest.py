"""Print the requirements of the tests, each pinned to its lowest allowed release."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = [lines for name, lines in project["optional-dependencies"].items() if name != "dev"]
for lines in (project["dependencies"], *extras):
    print(*(line.replace(">=", "==") for line in lines if ">=" in line), sep="\n")
