"""`make bench`: each step beside its peers, in a process of its own so that its memory shows."""

from benchmarks.interfaces import python
from benchmarks.timing import print_figure

STEPS = ["supercell", "shapes", "snake", "phase_features", "phase_segmentation", "interfaces"]

if __name__ == "__main__":
    for step in STEPS:
        print(f"\n{step}", flush=True)
        cost = python("-c", f"from benchmarks.{step} import speed; speed()", quiet=False)
        print_figure("All of this, peers included", str(cost))
