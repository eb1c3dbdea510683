"""The APIs that clients speak. Each has a `read`, which makes a `ClientRequest` of a body."""
