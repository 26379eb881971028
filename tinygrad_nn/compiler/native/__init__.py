"""From loop nests to machine code, and running it. Only this part needs llvmlite."""
