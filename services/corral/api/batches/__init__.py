"""What both ends of a batch must agree on."""
