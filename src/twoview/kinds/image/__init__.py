"""Images: decoding, the cache of decoded pixels, and views."""
