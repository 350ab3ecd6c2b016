"""Writes the reference files with `transformers`. Run it in the benchmarks' venv."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel, AutoTokenizer, CLIPTokenizer, OwlViTForObjectDetection

here = Path(__file__).parent
model = AutoModel.from_pretrained("facebook/dinov2-small", revision="ed25f3a31f01632728cabb09d1542f84ab7b0056")
pixels = np.array(Image.open(here.parents[1] / "foveate/demo/photos/cat.jpg").resize((112, 84)))
scaled = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
with torch.no_grad():
    features = model(torch.tensor(scaled.transpose(2, 0, 1)[None], dtype=torch.float32)).last_hidden_state[0]
np.savez_compressed(here / "dinov2-reference.npz", pixels=pixels, features=features.numpy().astype(np.float16))

texts = ["a red bicycle", "  Two DOGS, running!", "Zoë's crème brûlée", "a 3-legged stool (1950s)", "猫 🐈", "x"]
pixels = np.array(Image.open(here.parents[1] / "foveate/demo/photos/cup.jpg").resize((224, 224)))
for name, repository, revision in (
    ("siglip", "google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"),
    ("siglip2", "google/siglip2-base-patch16-224", "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"),
):
    model, tokenizer = (each.from_pretrained(repository, revision=revision) for each in (AutoModel, AutoTokenizer))
    # SigLIP 2 was trained on lower case, and its tokenizer leaves that to the caller.
    plain = texts if name == "siglip" else [text.strip().lower() for text in texts]
    ids = tokenizer(plain, padding="max_length", max_length=64, return_tensors="pt").input_ids
    with torch.no_grad():
        output = model(ids, torch.tensor((pixels / 127.5 - 1).transpose(2, 0, 1)[None], dtype=torch.float32))
    vectors = {tower: output[f"{tower}_embeds"].numpy().astype(np.float16) for tower in ("image", "text")}
    np.savez_compressed(here / f"{name}-reference.npz", pixels=pixels, texts=texts, ids=ids.numpy(), **vectors)

owlvit = "google/owlvit-base-patch32", "cbc355fb364588351c5d51c7f74465e8e7ec6f72"
model = OwlViTForObjectDetection.from_pretrained(owlvit[0], revision=owlvit[1])
texts = ["a photo of a cup", "a photo of a spoon", "Zoë's 2 hard-hats?", "猫 🐈", "word " * 30]
tokenizer = CLIPTokenizer.from_pretrained(owlvit[0], revision=owlvit[1])
ids = tokenizer(texts, padding="max_length", max_length=16, truncation=True, return_tensors="pt")
# Enlarged by repeating its pixels, so that the file stays small.
pixels = np.array(Image.open(here.parents[1] / "foveate/demo/photos/cup.jpg").resize((192, 192)))
scaled = (pixels.repeat(4, 0).repeat(4, 1) / 255 - [0.48145466, 0.4578275, 0.40821073]) / [
    0.26862954,
    0.26130258,
    0.27577711,
]
with torch.no_grad():
    output = model(pixel_values=torch.tensor(scaled.transpose(2, 0, 1)[None], dtype=torch.float32), **ids)
found = {name: output[name][0].numpy().astype(np.float16) for name in ("pred_boxes", "logits", "text_embeds")}
np.savez_compressed(here / "owlvit-reference.npz", pixels=pixels, texts=texts, ids=ids.input_ids.numpy(), **found)
