"""Takes a change apart into pieces, and makes the variants of each that tests should notice.

Nothing here runs project code. `splitting.Splitter` is the way in.
"""
