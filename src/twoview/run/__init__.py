"""The fitted thing: making it, using it, and its folder."""
