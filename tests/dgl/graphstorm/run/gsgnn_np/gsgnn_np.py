"""Stands where GraphStorm has its script for training on nodes."""

import sys

import train

if __name__ == "__main__":
    print("training with", *sys.argv[1:])
    train.main()
