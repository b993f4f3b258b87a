"""exiftool, the judge of what other programs will find in a file."""

import json
import shutil
import subprocess

from tests.app.backends import unavailable


def exiftool(*arguments):
    if not shutil.which("exiftool"):
        unavailable("this needs exiftool")
    command = ["exiftool", "-q", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, check=True, text=True).stdout


def tags_in(*paths):
    """For each file. A list of one comes as a list too."""
    found = json.loads(exiftool("-json", "-struct", "-n", "-validate", "-warning", "-all", *paths))
    return found if len(paths) > 1 else found[0]
