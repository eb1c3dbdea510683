"""The console in headless Chromium, against `corral serve`. SCREENSHOTS names a folder for pictures."""
