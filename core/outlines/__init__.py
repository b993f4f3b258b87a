"""Where in a picture a thing is.

`extent` puts a box round it from what a collection stores. `objects` outlines each one from the
picture itself: a `heat` map says where, and of the `candidates` that SAM draws there, the best are
kept. Each choice is a small network's, and reads nothing that is particular to one kind of thing.
"""
