"""`compile`: runs a function on the tape, and skips its Python where that is provably safe.

allowlist.py  which code and objects can be trusted
walk.py       finds all that a call can reach, and writes a guard for each value
replay.py     writes the function that checks the guards and runs the native code
compiled.py   chooses between replaying, recording and just running
"""
