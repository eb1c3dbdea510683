"""The files of a batch: reading what people save, and writing the output."""
