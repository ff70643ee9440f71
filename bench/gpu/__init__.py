"""`make gpu-check`: every check and timing that needs a GPU. It needs no network, and no pretrained weights."""
