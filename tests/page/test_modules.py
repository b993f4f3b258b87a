"""The shape of the page's source."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

SCRIPTS = Path(__file__).parents[2] / "app" / "web" / "js"
SOURCES = {path: path.read_text() for path in SCRIPTS.resolve().rglob("*.js")}
IMPORTS = {
    path: {
        (path.parent / name).resolve()
        for name in re.findall(r'(?:\bfrom|\bimport)[ (]*"(\.[^"]+)"', source)
    }
    for path, source in SOURCES.items()
}


def test_every_module_is_used_and_none_is_in_a_circle_of_imports():
    imported = set().union(*IMPORTS.values())
    assert imported == {path for path in SOURCES if path.name != "main.js"}
    TopologicalSorter(IMPORTS).prepare()  # Raises CycleError, which names the circle.


def test_folders_depend_one_way():
    allowed = {"ui": {"ui"}, "state": {"state", "js"}, "views": {"views", "state", "ui", "js"}}
    for path, imported in IMPORTS.items():
        if path.name != "main.js":
            folders = {each.parent.name for each in imported}
            assert folders <= allowed.get(path.parent.name, set()), path


def test_requests_go_through_one_module_and_no_text_becomes_markup():
    def using(pattern):
        return {path.name for path, source in SOURCES.items() if re.search(pattern, source)}

    assert using(r"await fetch\(|= fetch\(|XMLHttpRequest") == {"api.js"}
    assert using(r"\bhistory\.\w") == {"navigation.js"}
    assert not using(r"innerHTML|outerHTML|insertAdjacentHTML|document\.write")
