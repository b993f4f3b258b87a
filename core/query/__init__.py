"""From examples and words to an answer: train a classifier, scan once, rescore the best."""
