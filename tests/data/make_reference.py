"""Writes dinov2-reference.npz with `transformers`. Run it in the benchmarks' venv."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel

here = Path(__file__).parent
model = AutoModel.from_pretrained("facebook/dinov2-small", revision="ed25f3a31f01632728cabb09d1542f84ab7b0056")
pixels = np.array(Image.open(here.parents[1] / "foveate/demo/photos/cat.jpg").resize((112, 84)))
scaled = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
with torch.no_grad():
    features = model(torch.tensor(scaled.transpose(2, 0, 1)[None], dtype=torch.float32)).last_hidden_state[0]
np.savez_compressed(here / "dinov2-reference.npz", pixels=pixels, features=features.numpy().astype(np.float16))
