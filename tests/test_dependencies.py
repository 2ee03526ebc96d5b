import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_licence_of_every_direct_dependency_is_stated():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [own for extra, own in project["optional-dependencies"].items() if extra != "dev"]
    shipped = {
        re.match(r"[\w-]+", requirement)[0]
        for requirements in [project["dependencies"], *extras]
        for requirement in requirements
    }
    page = (ROOT / "docs/dependencies.md").read_text()
    licences = page.partition("## Licences")[2].partition("\n## ")[0]
    rows = "".join(re.findall(r"^\|.*", licences, re.MULTILINE))

    assert set(re.findall(r"`([\w-]+)`", rows)) - {*project["optional-dependencies"]} == shipped
