"""Print the oldest version that pyproject.toml allows of each package that users install."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
requirements = project["dependencies"] + project["optional-dependencies"]["viz"]
floors = {"==".join(re.match(r"([\w-]+)>=([\d.]+)", text).groups()) for text in requirements}
print(*sorted(floors), sep="\n")
