"""Networks, built-in and pretrained, each with the way it is best optimised."""
