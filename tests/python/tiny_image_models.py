"""Small seeded image models of each family, and images to give them."""

import io

import numpy as np
import torch
import transformers
from PIL import Image
from sklearn.datasets import load_sample_image
from transformers.image_utils import load_image

LAYERS = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
SWIN = {"embed_dim": 16, "depths": [2, 2], "num_heads": [1, 2], "window_size": 4, "patch_size": 4}
SQUARE = ("ViTImageProcessorPil", {"size": {"height": 32, "width": 32}})
CROPPED = ("ConvNextImageProcessorPil", {"size": {"shortest_edge": 64}})
OBLONG = ("BitImageProcessorPil", {"size": 60, "crop_size": {"height": 42, "width": 57}})
# The name of each family's classes, its config and its processor.
FAMILIES = {
    "resnet": (
        "ResNet",
        {"embedding_size": 16, "hidden_sizes": [192, 64], "depths": [2, 1]},
        CROPPED,
    ),
    "resnet, basic": (
        "ResNet",
        {"embedding_size": 8, "hidden_sizes": [8, 24], "depths": [1, 2], "layer_type": "basic"}
        | {"downsample_in_first_stage": True, "hidden_act": "silu"},
        OBLONG,
    ),
    "convnext": ("ConvNext", {"num_stages": 2, "hidden_sizes": [24, 40], "depths": [2, 1]}, OBLONG),
    "vit": ("ViT", LAYERS | {"intermediate_size": 48, "image_size": 32, "patch_size": 8}, SQUARE),
    "dinov2": ("Dinov2", LAYERS | {"image_size": 70}, OBLONG),
    "dinov2, swiglu": (
        "Dinov2",
        LAYERS | {"image_size": 32, "patch_size": 8, "use_swiglu_ffn": True, "qkv_bias": False},
        SQUARE,
    ),
    "swin": ("Swin", SWIN | {"image_size": 32, "use_absolute_embeddings": True}, SQUARE),
    "swin, padded": ("Swin", SWIN, OBLONG),
}


def save(family, head, folder):
    """`head` is "Model" or "ForImageClassification". Returns the model and its processor."""
    name, settings, (processor_class, processor_settings) = FAMILIES[family]
    torch.manual_seed(0)
    config = getattr(transformers, f"{name}Config")(num_labels=7, **settings)
    model = getattr(transformers, name + head)(config).eval()
    # Many weights start as zeros or ones, which would hide their misuse.
    for key, tensor in model.state_dict().items():
        if key.endswith("running_var"):
            tensor.uniform_(0.5, 2)
        elif tensor.is_floating_point():
            tensor += torch.randn_like(tensor) * (0.2 if tensor.ndim == 1 else 0.05)
    processor = getattr(transformers, processor_class)(**processor_settings)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


def photograph(name="china"):
    return Image.fromarray(load_sample_image(f"{name}.jpg"))


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def photographs():
    tall = photograph("flower").crop((200, 0, 433, 427))
    return [encoded(photograph(), "JPEG"), encoded(tall, "PNG"), encoded(tall.rotate(30), "WEBP")]


def pixel_values(processor, files):
    images = [load_image(Image.open(io.BytesIO(file))) for file in files]
    return torch.from_numpy(np.stack(processor(images)["pixel_values"]))
