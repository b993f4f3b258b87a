"""Features to bits: descriptors, their learners and their local encodings."""
