"""Grants slots. Nothing here talks to a host: a ticket comes in, a grant goes out, an outcome comes back."""
