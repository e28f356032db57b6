import re
import runpy
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "iris_walkthrough.py"


def test_walkthrough_finds_the_petals_and_the_turn_of_setosa(tmp_path, capsys):
    runpy.run_path(str(EXAMPLE))["main"](tmp_path)
    text = " ".join(capsys.readouterr().out.split())
    turn = re.search(r"falls from (\S+) to (\S+) between (\S+) and (\S+) cm", text)
    high, low, start, end = map(float, turn.groups())
    assert high - low > 0.3 and 1.8 <= start < end <= 3
    assert re.search(r"only as a group: petal \w+ \(cm\) \+ petal \w+ \(cm\)", text)
    assert len(list(tmp_path.glob("*.png"))) == 10 and (tmp_path / "report.html").exists()
