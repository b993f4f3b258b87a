"""Records what transformers' SAM gives for a test photo, in tests/reference/masks.npz.

Run it with a Python that has `torch transformers pillow scikit-image`:

    OTHER/bin/python -m tests.reference.record_masks
"""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

MASKS = Path(__file__).with_name("masks.npz")
SIDE = 448
POINTS = np.array([[0.43, 0.25], [0.75, 0.85]], np.float32)
BOXES = np.array([[0.04, 0.03, 0.72, 0.99], [0.69, 0.0, 0.92, 0.56]], np.float32)


def photo():
    return Image.fromarray(data.astronaut()).resize((SIDE, SIDE), Image.Resampling.BILINEAR)


def record():
    import torch
    from transformers import Sam2Config, Sam2Model

    name = "facebook/sam2.1-hiera-tiny"
    config = Sam2Config.from_pretrained(name)
    config.prompt_encoder_config.image_size = SIDE
    config.vision_config.backbone_feature_sizes = [[SIDE // step] * 2 for step in (4, 8, 16)]
    model = Sam2Model.from_pretrained(name, config=config).eval()
    pixels = (np.asarray(photo()) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    pixels = torch.tensor(pixels.transpose(2, 0, 1)[None], dtype=torch.float32)
    # It takes the numbers of pixels, and adds a half to find their middles.
    points, boxes = (torch.tensor(each * SIDE - 0.5)[None] for each in (POINTS[:, None], BOXES))
    with torch.no_grad():
        found = model(pixels, input_points=points), model(pixels, input_boxes=boxes)
    masks = np.concatenate([each.pred_masks[0] > 0 for each in found])
    quality = np.concatenate([each.iou_scores[0] for each in found])
    np.savez_compressed(MASKS, masks=masks, quality=quality)


if __name__ == "__main__":
    record()
