"""From examples and words to an answer: train, scan once, rerank the best, and calibrate."""
