"""Scans a pickle for what would crash or hang `pickle`, even with no function to call."""

import io
import pickletools

_HEAVIEST = 1 << 26
_KEEP_THEIR_OBJECT = "APPEND", "SETITEM", "ADDITEMS", "BUILD", "DUP", "MEMOIZE"


def next_pickle(stream: io.BytesIO) -> bytes:
    """The bytes of the next pickle, or a ValueError if it is unsound.

    `pickle` allocates a memo of any size that is claimed, and hashes nested tuples with no limit.
    So each object gets a weight, which counts its items and doubles at each level of nesting.
    """
    start, stack, marks, memo = stream.tell(), list[int](), list[int](), dict[object, int]()
    for count, (opcode, argument, _) in enumerate(pickletools.genops(stream)):
        name, takes = opcode.name, opcode.stack_before
        if pickletools.markobject in takes:
            first = marks.pop() - takes.index(pickletools.markobject)
        else:
            first = len(stack) - len(takes)
        items, stack[first:] = stack[first:], []
        weight = items[0] if name.startswith(_KEEP_THEIR_OBJECT) else 1 + 2 * sum(items)
        if name == "MARK":
            marks.append(len(stack))
        else:
            stack += [memo[argument] if "GET" in name else weight] * len(opcode.stack_after)
        if "PUT" in name or name == "MEMOIZE":
            memo[len(memo) if argument is None else argument] = stack[-1]
        too_far = "PUT" in name and int(argument or 0) > count + 1
        if too_far or weight > _HEAVIEST or name.startswith("EXT"):
            raise ValueError("its pickle is unsound")
    length = stream.tell() - start
    stream.seek(start)
    return stream.read(length)
