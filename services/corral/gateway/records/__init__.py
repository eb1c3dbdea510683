"""The record of each model call and refusal: making, storing, finding and erasing it."""
