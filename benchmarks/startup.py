"""What the runtime and its bundle add to a process that has imported the three libraries."""

import argparse
import json
import os
import subprocess
import sys

import numpy as np

from harness import ROOT
from palm_compiler.evaluation.table import text_table

RUNS = 15
STEPS = ("numpy, cv2, onnxruntime", "+ runtime and bundle", "+ first array", "+ first file")
PROCESS = """
import sys, time
def mark():
    resident = int(open("/proc/self/status").read().split("VmRSS:")[1].split()[0])
    print([1000 * time.perf_counter(), 1000 * time.process_time(), resident / 1024])
mark()
import numpy, cv2, onnxruntime
mark()
from palm_runtime import PalmFinder
finder = PalmFinder(*sys.argv[2:])
mark()
finder.find(cv2.imread(sys.argv[1]))
mark()
finder.find(sys.argv[1])
mark()
"""


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--bundle", help="default: the built-in one")
    bundle = options.parse_args().bundle
    command = [sys.executable, "-c", PROCESS, f"{ROOT}/examples/hand.jpg"]
    command += [bundle] if bundle else []
    env = {**os.environ, "ORT_DISABLE_TELEMETRY": "1", "PYTHONDONTWRITEBYTECODE": ""}
    outputs = [subprocess.check_output(command, env=env) for _ in range(RUNS)]
    marks = [[json.loads(line) for line in output.splitlines()] for output in outputs]
    costs = np.median(np.diff(marks, axis=1), axis=0)
    rows = [[step, *(f"{x:.1f}" for x in cost)] for step, cost in zip(STEPS, costs, strict=True)]
    print(text_table([[f"Median of {RUNS}", "ms", "CPU ms", "Resident MB"], *rows]))


if __name__ == "__main__":
    main()
