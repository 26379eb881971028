"""From a traced graph to tiled loop nests: lower.py, then fuse.py, then tile.py."""
