"""Text, as bags of subwords or through a pretrained transformer."""
