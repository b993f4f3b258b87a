"""Learning from the labels that pictures have: classes, mistakes, and what to label next."""
