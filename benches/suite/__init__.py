"""The asv suite. It shares its servers with the tests, and its workloads with the races."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2]))
