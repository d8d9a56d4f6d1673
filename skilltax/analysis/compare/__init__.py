"""How a lift changed between two stacks, two studies or two versions of a library."""
