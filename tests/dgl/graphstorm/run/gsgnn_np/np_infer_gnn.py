"""Stands where GraphStorm has its script for inference on nodes."""

import train

if __name__ == "__main__":
    print("inferring")
    train.main()
