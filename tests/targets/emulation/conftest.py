import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[3] / "targets/emulation"))  # scripts, not a package
