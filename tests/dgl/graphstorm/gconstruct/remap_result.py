"""Stands where GraphStorm has its script for remapping ids."""

import argparse
import os

parser = argparse.ArgumentParser()
for flag in ("--rank", "--world-size", "--num-processes", "--epochs", "--part-config"):
    parser.add_argument(flag, required=True)
args, _ = parser.parse_known_args()
assert "DGL_ROLE" not in os.environ
if args.rank == os.environ.get("FAILING_RANK"):
    raise FileNotFoundError("no mapping")
print(f"remapping {args.rank} of {args.world_size} after {args.epochs} epochs")
