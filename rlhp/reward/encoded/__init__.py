"""The linear reward, on what a pretrained encoder sees in camera footage."""
