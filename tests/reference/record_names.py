"""Records the vectors of the words in core/features/names.txt, under the default model."""

import numpy as np

from core.descriptors.encoder import Encoder
from core.features.names import RECORDED, encode_words, listed_words

if __name__ == "__main__":
    encoder = Encoder.default("siglip2").text_encoder
    words = listed_words()
    vectors = encode_words(encoder, words)
    rounded = np.rint(127 * vectors / abs(vectors).max(axis=1, keepdims=True)).astype(np.int8)
    np.savez_compressed(RECORDED, words=words, **{encoder.sha256: rounded})
