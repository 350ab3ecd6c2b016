"""Writes the two reference files with `transformers`. Run it in the benchmarks' venv."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel, SiglipTokenizer

here = Path(__file__).parent
model = AutoModel.from_pretrained("facebook/dinov2-small", revision="ed25f3a31f01632728cabb09d1542f84ab7b0056")
pixels = np.array(Image.open(here.parents[1] / "foveate/demo/photos/cat.jpg").resize((112, 84)))
scaled = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
with torch.no_grad():
    features = model(torch.tensor(scaled.transpose(2, 0, 1)[None], dtype=torch.float32)).last_hidden_state[0]
np.savez_compressed(here / "dinov2-reference.npz", pixels=pixels, features=features.numpy().astype(np.float16))

siglip = "google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
model = AutoModel.from_pretrained(siglip[0], revision=siglip[1])
texts = ["a red bicycle", "  Two DOGS, running!", "Zoë's crème brûlée", "a 3-legged stool (1950s)", "猫 🐈", "x"]
tokenizer = SiglipTokenizer.from_pretrained(siglip[0], revision=siglip[1])
ids = tokenizer(texts, padding="max_length", max_length=64, return_tensors="pt").input_ids
pixels = np.array(Image.open(here.parents[1] / "foveate/demo/photos/cup.jpg").resize((224, 224)))
with torch.no_grad():
    output = model(ids, torch.tensor((pixels / 127.5 - 1).transpose(2, 0, 1)[None], dtype=torch.float32))
vectors = {name: output[f"{name}_embeds"].numpy().astype(np.float16) for name in ("image", "text")}
np.savez_compressed(here / "siglip-reference.npz", pixels=pixels, texts=texts, ids=ids.numpy(), **vectors)
