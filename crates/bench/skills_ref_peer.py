"""Validates every skill under a folder with skills-ref's library, and prints how many there are."""

import sys
from pathlib import Path

from skills_ref import validate

print(len([validate(file.parent) for file in Path(sys.argv[1]).rglob("SKILL.md")]))
