"""likethese eval"""

from app.cli.main import Commands

command = Commands(
    "eval", packages=[__name__], help="Measure search and classification on labelled pictures."
)
