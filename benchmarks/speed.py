"""`make bench`: each step beside its peers, then through each interface, then whole workflows."""

from benchmarks.commands import python

PARTS = [
    *("supercell", "shapes", "snake", "phase_features", "phase_segmentation"),
    *("stains", "tables", "interfaces", "workflows"),
]

if __name__ == "__main__":
    for part in PARTS:
        print(f"\n{part}", flush=True)
        python("-c", f"from benchmarks.{part} import speed; speed()", quiet=False)
