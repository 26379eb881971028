"""Turns a traced graph into tiled loop nests, ready to be written as machine code.

lower.py makes stages (defined in ir.py), fuse.py merges them into kernels, and tile.py arranges
each kernel's loops. docs/architecture.md follows an example through all three.
"""
